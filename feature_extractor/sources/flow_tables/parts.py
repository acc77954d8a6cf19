"""Joins a flow meter's rows into connections.

NetFlow has a row for each direction, and both it and Argus write a further row every so often for
a connection that lasts. Such a row is a part here.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from flowgauge.feature_extractor.base.compiled import F64, I16, NONE, Array, Flag, Struct, kernel
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.transport import ACK, FIN, PSH, RST, SYN
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables import nat
from flowgauge.feature_extractor.sources.logs.flags import (
    LONGEST_BARE_SEGMENT,
    fill_from_flags,
    has_data,
)
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.cells import Cells

_TCP_IDLE_SECONDS, _UDP_IDLE_SECONDS = 300, 60  # as for packets
_CLOSING_SECONDS = 5  # after a FIN or a reset, within which late packets still belong
_PARTS_AT_ONCE = 400_000
_FTP_DATA_PORT = 20  # the one low port that opens connections
_FIRST_CLIENT_PORT = 1024
_MOST_SYNS = 12  # that a system sends for one call
_FLAG_LETTERS = {"S": SYN, "A": ACK, "P": PSH, "F": FIN, "R": RST}
_ENDS = [(f"src_{name}", f"dst_{name}") for name in ("high", "low", "port")]


class Part(Struct):
    """Of each pair, the first is what the source sent. Flags are 0 where the meter gave none."""

    end: F64
    packets: Annotated[list[F64], 2]
    ip_bytes: Annotated[list[F64], 2]
    flags: Annotated[list[I16], 2]
    is_oriented: Flag  # the meter has worked out that the source is the originator
    has_only_bytes: Flag  # they are of payload, and each side's packets are 1 or 0
    has_only_totals: Flag  # how the bytes divide between the sides is a guess


class Parts(NamedTuple):
    """Rows of a meter. The chunk has their keys, and flows that are still empty."""

    chunk: LogChunk
    parts: Array

    def take(self, rows: Array) -> "Parts":
        """These rows, by position."""
        return Parts(self.chunk.connections(rows), self.parts.take(rows))


def parse_flags(letters: str) -> int:
    """From letters such as `FSPA` or `...AP.SF`."""
    return sum(bit for letter, bit in _FLAG_LETTERS.items() if letter in letters.upper())


def sound_parts(
    chunks: Iterable[Cells], convert: Callable[[Cells], Parts], report: LogReport
) -> Iterator[Parts]:
    """Without the rows that cannot be read, which the report counts."""
    converted: list[Parts] = []

    def keep(cells: Cells) -> LogChunk:
        converted.append(convert(cells))
        return converted[-1].chunk

    for cells in chunks:
        report.sound_rows(cells, keep)
        yield from converted
        converted.clear()


def connections(batches: Iterable[Parts]) -> Iterator[LogChunk]:
    """In flat memory: parts of a connection that stand very far apart in the file stay apart."""
    held: list[Parts] = []
    for batch in batches:
        held.append(batch)
        if sum(len(batch.parts) for batch in held) >= _PARTS_AT_ONCE:
            chunk, carried = _join(held, _PARTS_AT_ONCE // 2)
            held = [carried]
            yield chunk
    if held:
        yield _join(held, 0)[0]


def _join(batches: list[Parts], most_carried: int) -> tuple[LogChunk, Parts]:
    """The connections, less those of the last parts, which may go on."""
    given = Parts(
        LogChunk.concat([batch.chunk for batch in batches]),
        np.concatenate([batch.parts for batch in batches], dtype=Part.dtype),
    )
    keys, parts, is_turned, order, begins = _grouped(given)
    if _undo_nat(given, order, begins, parts):
        keys, parts, is_turned, order, begins = _grouped(given)
    numbers = begins.cumsum()
    is_carried = np.isin(numbers, numbers[order >= len(order) - most_carried // 2])
    is_carried &= is_carried.sum() <= most_carried
    done, firsts = order[~is_carried], np.flatnonzero(begins[~is_carried])
    turned = Parts(replace(given.chunk, keys=keys), parts).take(done)
    chunk = _summed(turned, is_turned[done], firsts) if len(done) else LogChunk()
    return chunk, given.take(np.sort(order[is_carried]))


def _grouped(given: Parts) -> tuple[Array, Array, Array, Array, Array]:
    """The keys and parts with the lower end first, and which were turned for that.

    Then their order by connection and time, and the places in it where a connection begins.
    """
    keys, parts = given.chunk.keys.copy(), given.parts.copy()
    is_turned = _has_higher_source(keys) & np.isin(keys["ip_protocol"], (TCP, UDP))
    _turn(keys, parts, is_turned)
    conversation = [keys[name] for name in ("ip_protocol", *(n for pair in _ENDS for n in pair))]
    order = np.lexsort([keys["ts"], *conversation])
    begins = np.zeros(len(order), bool)
    for column in conversation:
        begins[1:] |= np.diff(column[order]) != 0
    _mark_new_connections(keys.take(order), parts.take(order), begins)
    return keys, parts, is_turned, order, begins


def _undo_nat(given: Parts, order: Array, begins: Array, turned: Array) -> bool:
    """Readdress the answers that went to a NAT's public address. Whether there were any."""
    keys, firsts = given.chunk.keys, np.flatnonzero(begins)
    is_lone = ~np.logical_or.reduceat(turned["packets"][order] > 0, firsts).all(axis=1)
    is_lone &= np.isin(keys["ip_protocol"][order[firsts]], (TCP, UDP))
    lone = keys.take(order[firsts[is_lone]])
    calls = np.full(len(firsts), NONE)
    calls[is_lone] = nat.partners(lone)
    calls = calls[begins.cumsum() - 1]
    answers, calls = order[calls != NONE], calls[calls != NONE]
    for src, dst in _ENDS:
        keys[dst][answers] = lone[src][calls]
    return bool(len(answers))


def _has_higher_source(keys: Array) -> Array:
    is_higher = np.zeros(len(keys), bool)
    for src, dst in reversed(_ENDS):
        is_higher = np.where(keys[src] == keys[dst], is_higher, keys[src] > keys[dst])
    return is_higher


def _turn(keys: Array, parts: Array, rows: Array) -> None:
    for src, dst in _ENDS:
        keys[src][rows], keys[dst][rows] = keys[dst][rows], keys[src][rows]
    for name in ("packets", "ip_bytes", "flags"):
        parts[name][rows] = parts[name][rows, ::-1]


@kernel
def _mark_new_connections(keys: Array, parts: Array, begins: Array) -> None:
    """Within a conversation, whose parts are in order of start."""
    end, sent, received = 0.0, 0, 0
    for row in range(len(keys)):
        part, protocol, idle = parts[row], keys[row].ip_protocol, keys[row].ts - end
        is_closed = (sent | received) & RST != 0 or sent & received & FIN != 0
        opens_again = (part.flags[0] & sent | part.flags[1] & received) & SYN != 0
        if protocol == TCP:
            is_unanswered = sent | received == SYN
            begins[row] |= idle > (_CLOSING_SECONDS if is_unanswered else _TCP_IDLE_SECONDS)
            begins[row] |= is_closed and (opens_again or idle > _CLOSING_SECONDS)
        else:  # for packets too, ICMP is never paired
            begins[row] |= protocol != UDP or idle > _UDP_IDLE_SECONDS
        if begins[row] or row == 0:
            begins[row], end, sent, received = True, part.end, 0, 0
        end, sent, received = max(end, part.end), sent | part.flags[0], received | part.flags[1]


def _summed(batch: Parts, was_turned: Array, firsts: Array) -> LogChunk:
    """One connection from each of `firsts` up to the next."""
    chunk, parts = batch.take(firsts)
    keys, flows = chunk.keys, chunk.flows
    keys["label"] = np.maximum.reduceat(batch.chunk.keys["label"], firsts)
    joined = {"end": np.maximum, "packets": np.add, "ip_bytes": np.add, "flags": np.bitwise_or}
    joined |= dict.fromkeys(["has_only_bytes", "has_only_totals"], np.maximum)
    for name, join in joined.items():
        parts[name] = join.reduceat(batch.parts[name], firsts)
    starts = np.where(batch.parts["packets"] > 0, batch.chunk.keys["ts"][:, None], np.inf)
    lead = np.minimum.reduceat(starts, firsts)
    _turn(keys, parts, _is_from_the_responder(keys, parts, lead, was_turned[firsts]))
    flows["duration"] = (parts["end"] - keys["ts"]).round(6).clip(0)
    flows["src_packets"], flows["dst_packets"] = parts["packets"].T
    sent, received = (_trusted_flags(parts) * (keys["ip_protocol"] == TCP)[:, None]).T
    fill_from_flags(chunk, sent.astype(int), received.astype(int), tuple(parts["ip_bytes"].T))
    _blank_guesses(flows, parts)
    return chunk


def _blank_guesses(flows: Array, parts: Array) -> None:
    """What the meter does not give is missing."""
    only_bytes, only_totals = (parts[f"has_only_{what}"] != 0 for what in ("bytes", "totals"))
    for at, side in enumerate(("src", "dst")):
        sizes, packets = flows[f"{side}_bytes"], flows[f"{side}_packets"]
        sizes[only_bytes] = parts["ip_bytes"][only_bytes, at]
        packets[only_bytes & (packets > 0)] = np.nan
        # Flags can still show that a side sent no data.
        sizes[only_totals & (sizes > 0)] = np.nan


def _is_from_the_responder(keys: Array, parts: Array, starts: Array, was_turned: Array) -> Array:
    """By the first of these signs that tells the two ends apart."""
    flags, ports = parts["flags"], np.stack([keys["src_port"], keys["dst_port"]], axis=1)
    is_paired = (parts["packets"] > 0).all(axis=1, keepdims=True)
    has_ports = np.isin(keys["ip_protocol"], (TCP, UDP))
    as_written = np.stack([~was_turned, was_turned], axis=1)
    is_ftp_data = (ports == _FTP_DATA_PORT) & (keys["ip_protocol"] == TCP)[:, None]
    signs_of_the_originator = [
        as_written & (parts["is_oriented"] | ~has_ports)[:, None],
        flags & (SYN | ACK) == SYN,
        _is_unasked_answer(keys, parts, ports)[:, ::-1] & ~is_paired,
        (flags & SYN != 0) & is_paired,
        is_ftp_data & is_paired,
        (ports >= _FIRST_CLIENT_PORT) & is_paired,  # before the times, which meters round or share
        (starts < starts[:, ::-1]) & is_paired,
        (ports > ports[:, ::-1]) & is_paired,
        as_written,
    ]
    decides = [sign[:, 0] != sign[:, 1] for sign in signs_of_the_originator]
    return np.asarray(np.select(decides, [sign[:, 1] for sign in signs_of_the_originator], False))


def _is_unasked_answer(keys: Array, parts: Array, ports: Array) -> Array:
    """For each side: whether it sent what only a server does. Scans send bare ACKs and FINs too."""
    flags, is_tcp = parts["flags"], (keys["ip_protocol"] == TCP)[:, None]
    is_server_port = (ports < _FIRST_CLIENT_PORT) & (ports[:, ::-1] >= _FIRST_CLIENT_PORT)
    serves = ~is_tcp | (flags & (SYN | PSH) != 0) | has_data(parts["packets"], parts["ip_bytes"])
    is_answer = serves & is_server_port & (ports != _FTP_DATA_PORT)
    is_answer |= (flags == RST | ACK) | (flags == SYN | ACK) & (ports < ports[:, ::-1])
    return np.asarray(is_answer & (parts["packets"] > 0))


def _trusted_flags(parts: Array) -> Array:
    """Some meters export no flags, and some only the first packet's. Then the counts decide."""
    flags, packets, ip_bytes = parts["flags"], parts["packets"], parts["ip_bytes"]
    least = np.where(parts["has_only_bytes"][:, None], 0, LONGEST_BARE_SEGMENT * packets)
    is_large = ip_bytes > least
    is_bare = ~is_large.any(axis=1, keepdims=True)
    is_unanswered = is_bare & (packets[:, 1:] == 0)
    is_refused = is_bare & (packets == 1).all(axis=1, keepdims=True)
    # SYNs that are sent again are few, or all of one size.
    is_varied = (packets > _MOST_SYNS) & (ip_bytes % np.maximum(packets, 1) != 0)
    went_on = (has_data(packets, ip_bytes) | is_varied).any(axis=1, keepdims=True)
    are_the_first = ((flags == [SYN, SYN | ACK]) | (packets == 0)).all(axis=1, keepdims=True)
    whole = (SYN | ACK | FIN | PSH * (is_large | is_varied)) * (packets > 0)
    likely = np.select([is_unanswered, is_refused], [[[SYN, 0]], [[SYN, RST | ACK]]], whole)
    is_flagless = ~flags.any(axis=1, keepdims=True)
    return np.asarray(np.select([are_the_first & went_on, is_flagless], [whole, likely], flags))
