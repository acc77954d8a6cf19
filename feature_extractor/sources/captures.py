"""Capture files as batches of frames."""

from collections.abc import Iterator

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes
from flowgauge.feature_extractor.capture.frames import DamagedCaptureError, Frame, Frames
from flowgauge.feature_extractor.capture.pcap import PcapParser, is_pcap
from flowgauge.feature_extractor.capture.pcapng import PcapngParser, is_pcapng
from flowgauge.feature_extractor.decode.link import LINK_TYPES
from flowgauge.feature_extractor.text.source import HEAD_BYTES, Source

_CHUNK_BYTES = 1 << 22  # small enough to be still in the processor's cache when it is decoded
_CHUNK_FRAMES = 1 << 16


def is_capture(head: bytes) -> bool:
    """Whether a file that starts so is a pcap or pcapng."""
    return is_pcap(head) or is_pcapng(head)


def read_frames(
    source: Source, quiet_seconds: float | None = None, one_of_many: bool = False
) -> Iterator[Frames]:
    """Every frame before the end of the file or the first damage, which is warned of.

    Damage before the first packet is an error, unless the file is `one_of_many`. A pipe that gives
    nothing for `quiet_seconds` yields `Frames.quiet()`, once for each silence.
    """
    link_types: set[int] = set()
    for frames in _sound_frames(source, quiet_seconds, one_of_many):
        in_batch = frames.index["link_type"]
        uniform = (in_batch == in_batch[:1]).all()
        link_types.update(in_batch[:1].tolist() if uniform else np.unique(in_batch).tolist())
        yield frames
    if unsupported := link_types - LINK_TYPES.keys():
        message = f"link type {', '.join(map(_link_name, sorted(unsupported)))} is not supported"
        if unsupported == link_types:
            raise source.error(message)
        source.warn(f"{message}; its packets were skipped")


def _sound_frames(
    source: Source, quiet_seconds: float | None, one_of_many: bool
) -> Iterator[Frames]:
    parser = PcapParser() if is_pcap(source.head) else PcapngParser()
    data, index = np.empty(0, np.uint8), Frame.zeros(_CHUNK_FRAMES)
    at = offset = packets = 0
    try:
        while True:
            count, after = parser.parse(data, at, index)
            if count:
                packets += count
                yield Frames(data, index[:count].view(np.uint8).copy().view(Frame.dtype))
            if after == at:
                if quiet_seconds and packets and source.is_quiet(quiet_seconds):
                    yield Frames.quiet()
                more = _extended(data[at:], source)
                if len(more) == len(data) - at:
                    break
                data, offset, after = more, offset + at, 0
            at = after
        cause = source.damage or ("the file is cut off" if at < len(data) else "")
    except DamagedCaptureError as error:
        cause = f"the file is damaged: {error}"
    place = f"at byte {offset + at:,}" if offset + at else "in its header"
    if cause and not packets and not one_of_many:
        raise source.error(f"{cause} {place}, so no packet could be read")
    if cause:
        source.warn(f"{cause} {place}; the {packets:,} packets before were read")


def _extended(rest: Bytes, source: Source) -> Bytes:
    """With a chunk more, or with as much of it as a pipe has ready."""
    data, filled = np.empty(len(rest) + _CHUNK_BYTES, np.uint8), len(rest)
    data[:filled] = rest
    while count := source.stream.readinto1(data[filled:].data):
        filled += count
        if len(data) - filled <= HEAD_BYTES or source.is_quiet(0):
            break
    return data[:filled]


def _link_name(number: int) -> str:
    from scapy import data  # slow to import, and only this message needs it

    names = [name for name, value in vars(data).items() if name[:4] == "DLT_" and value == number]
    return f"{number} ({names[0].removeprefix('DLT_')})" if names else str(number)
