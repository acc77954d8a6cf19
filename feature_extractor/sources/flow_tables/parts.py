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
from flowgauge.feature_extractor.sources.flow_tables.guesses import (
    blank_guesses,
    is_from_the_responder,
    trusted_flags,
)
from flowgauge.feature_extractor.sources.logs.flags import (
    fill_from_flags,
)
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.cells import Cells

_TCP_IDLE_SECONDS, _UDP_IDLE_SECONDS = 300, 60  # as for packets
_CLOSING_SECONDS = 5  # after a FIN or a reset, within which late packets still belong
_SHORTEST_REPORT_SECONDS = 4  # by default Argus writes a row every 5 s
_PARTS_AT_ONCE = 400_000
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
    shown_until: F64  # its end when a follower last showed it as open


class Parts(NamedTuple):
    """Rows of a meter. The chunk has their keys, and flows that are still empty."""

    chunk: LogChunk
    parts: Array

    @classmethod
    def concat(cls, batches: list["Parts"]) -> "Parts":
        """One of several."""
        parts = np.concatenate([batch.parts for batch in batches], dtype=Part.dtype)
        return cls(LogChunk.concat([batch.chunk for batch in batches]), parts)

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
            done, carried = join(held, _PARTS_AT_ONCE // 4, _PARTS_AT_ONCE // 2)
            held = [carried]
            yield done.chunk
    if held:
        yield join(held, 0, 0)[0].chunk


def may_go_on(done: Parts, now: float) -> Array:
    """Marks the joined connections that a meter may have cut off only because they lasted."""
    keys, (sent, received) = done.chunk.keys, done.parts["flags"].T
    is_closed = ((sent | received) & RST != 0) | (sent & received & FIN != 0)
    protocols = [keys["ip_protocol"] == TCP, keys["ip_protocol"] == UDP]
    idle = np.select(protocols, [_TCP_IDLE_SECONDS, _UDP_IDLE_SECONDS], -1)
    is_long = done.parts["end"] - keys["ts"] >= _SHORTEST_REPORT_SECONDS
    return np.asarray(is_long & ~is_closed & (now - done.parts["end"] <= idle))


def join(batches: list[Parts], last: int, most_carried: int) -> tuple[Parts, Parts]:
    """The connections, each as one part; and unjoined, those that the `last` parts belong to."""
    if not len((given := Parts.concat(batches)).parts):
        return given, given
    keys, parts, is_turned, order, begins = _grouped(given)
    if _undo_nat(given, order, begins, parts):
        keys, parts, is_turned, order, begins = _grouped(given)
    numbers = begins.cumsum()
    is_carried = np.isin(numbers, numbers[order >= len(order) - last])
    is_carried &= is_carried.sum() <= most_carried
    done, firsts = order[~is_carried], np.flatnonzero(begins[~is_carried])
    turned = Parts(replace(given.chunk, keys=keys), parts).take(done)
    summed = _summed(turned, is_turned[done], firsts) if len(done) else turned
    return summed, given.take(np.sort(order[is_carried]))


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


def _summed(batch: Parts, was_turned: Array, firsts: Array) -> Parts:
    """One connection from each of `firsts` up to the next."""
    chunk, parts = batch.take(firsts)
    keys, flows = chunk.keys, chunk.flows
    keys["label"] = np.maximum.reduceat(batch.chunk.keys["label"], firsts)
    joined = {"end": np.maximum, "packets": np.add, "ip_bytes": np.add, "flags": np.bitwise_or}
    joined |= dict.fromkeys(["has_only_bytes", "has_only_totals", "shown_until"], np.maximum)
    for name, combine in joined.items():
        parts[name] = combine.reduceat(batch.parts[name], firsts)
    starts = np.where(batch.parts["packets"] > 0, batch.chunk.keys["ts"][:, None], np.inf)
    lead = np.minimum.reduceat(starts, firsts)
    _turn(keys, parts, is_from_the_responder(keys, parts, lead, was_turned[firsts]))
    flows["duration"] = (parts["end"] - keys["ts"]).round(6).clip(0)
    flows["src_packets"], flows["dst_packets"] = parts["packets"].T
    sent, received = (trusted_flags(parts) * (keys["ip_protocol"] == TCP)[:, None]).T
    fill_from_flags(chunk, sent.astype(int), received.astype(int), tuple(parts["ip_bytes"].T))
    blank_guesses(flows, parts)
    return Parts(chunk, parts)
