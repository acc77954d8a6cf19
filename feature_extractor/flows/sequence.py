"""Counts the bytes of one direction of TCP: each once, and none that were not sent.

Bytes that the capture missed count only once the peer has acknowledged them, so a stray
sequence number adds nothing.
"""

from flowgauge.feature_extractor.base.compiled import I64, Flag, Struct, inner

LARGEST_WINDOW = 1 << 24  # a segment further off than this belongs to another stream


class Sequence(Struct):
    """Positions are relative to `origin`, the sequence number of the first byte."""

    origin: I64
    low: I64
    whole: I64  # all from `low` to here is accounted for
    high: I64
    total: I64
    unseen: I64  # between `whole` and `high`
    known: Flag
    from_syn: Flag


@inner
def distance(number: int, base: int) -> int:
    """How far a 32-bit sequence number lies ahead of another."""
    return ((number - base + 2**31) & 0xFFFFFFFF) - 2**31


@inner
def position_of(sequence: Sequence, number: int) -> int:
    """Unwrap a 32-bit sequence number."""
    return sequence.whole + distance(number, sequence.origin + sequence.whole)


@inner
def start_at(sequence: Sequence, number: int, from_syn: bool) -> None:
    """Count positions from this sequence number. The total so far stays."""
    sequence.origin = number & 0xFFFFFFFF
    sequence.low = sequence.whole = sequence.high = sequence.unseen = 0
    sequence.known, sequence.from_syn = True, from_syn


@inner
def add_segment(sequence: Sequence, number: int, length: int) -> int:
    """Count a segment, and return its position in the stream."""
    start = position_of(sequence, number)
    in_window = sequence.whole - LARGEST_WINDOW < start < sequence.high + LARGEST_WINDOW
    if not sequence.known or not in_window:
        if sequence.known and not length:
            return start
        start_at(sequence, number, False)
        start = 0
    end = start + length
    if start < sequence.low and not sequence.from_syn:  # the first packets came out of order
        sequence.total += min(end, sequence.low) - start
        if end < sequence.low:
            sequence.unseen += sequence.low - end
            sequence.whole = end
        sequence.low = start
    filled = min(min(end, sequence.high) - max(start, sequence.whole), sequence.unseen)
    sequence.total += max(filled, 0) + max(end - max(start, sequence.high), 0)
    sequence.unseen += max(start - sequence.high, 0) - max(filled, 0)
    sequence.high = max(sequence.high, end)
    if sequence.unseen == 0:
        sequence.whole = sequence.high
    elif start <= sequence.whole:
        sequence.whole = max(sequence.whole, end)
    return start


@inner
def acknowledge(sequence: Sequence, number: int) -> None:
    """Count the bytes that the capture missed, if the peer has had them all."""
    if sequence.unseen and 0 <= position_of(sequence, number) - sequence.high <= 1:  # 1 for a FIN
        sequence.total += sequence.unseen
        sequence.unseen, sequence.whole = 0, sequence.high
