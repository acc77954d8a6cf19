"""Sends a live interface to a sensor, as records: no payload leaves this process."""

import socket
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import count

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.sources.live import Interface
from flowgauge.feature_extractor.sources.pacing import DELIVERY_SECONDS
from flowgauge.service.config import Config
from flowgauge.service.ingest.destination import Destination
from flowgauge.service.ingest.pieces import pieces
from flowgauge.service.ingest.send_buffer import SendBuffer
from flowgauge.service.ingest.sender import Sender
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.messages.base import new_id
from flowgauge.service.state.messages.traffic import RECORDS_A_MESSAGE

_INTERVAL_SECONDS = 1  # between messages
_IN_FLIGHT_SECONDS = 0.5  # by which a packet may be stamped before it can be read


def filter_without(peers: Iterable[tuple[str, int]], wanted: str | None = None) -> str | None:
    """A BPF filter that leaves out our own traffic to these hosts and ports."""
    own = {
        f"not (host {str(found[4][0]).partition('%')[0]} and tcp port {port})"
        for host, port in peers
        for found in socket.getaddrinfo(host, port, proto=socket.IPPROTO_TCP)
    }
    return " and ".join([*([f"({wanted})"] if wanted else []), *sorted(own)]) or None


def forward(
    interface: Interface,
    sender: Sender,
    destination: Destination,
    config: Config,
    stop: threading.Event,
) -> None:
    """Until `stop` is set; then the connections that are still open are sent too."""
    extractor = Extractor(config.max_flows, RECORDS_A_MESSAGE, config.names)
    run, sequence = new_id(), count()
    first_id, dropped = time.time_ns() // 1000, 0  # so that a restart gives no id twice
    with SendBuffer(destination) as buffer:
        for records in _records(interface, extractor, stop):
            if records.is_empty and not (buffer.is_empty or stop.is_set()):
                continue  # an empty message only says that the link is watched
            records.keys["id"] += first_id
            dropped += interface.drops()
            for piece in pieces(records):
                counts = Counts(
                    packets=extractor.packets,
                    dropped=dropped,
                    skipped=extractor.skipped,
                    events=extractor.events,
                    lost_records=buffer.lost_records,
                    shows=extractor.shows,
                )
                buffer.put(sender.message(run, next(sequence), counts, records=piece))


def _records(
    interface: Interface, extractor: Extractor, stop: threading.Event
) -> Iterator[Records]:
    """A batch every second, even an empty one, and an empty one last for the final counts."""
    sent_at = 0.0
    while not stop.is_set():
        began = time.time()
        frames, is_idle = interface.read(DELIVERY_SECONDS)
        yield from extractor.feed(frames)
        if time.monotonic() - sent_at >= _INTERVAL_SECONDS:
            rest = extractor.tick(began - _IN_FLIGHT_SECONDS) if is_idle else extractor.flush()
            yield from list(rest) or [Records.blank(0)]
            sent_at = time.monotonic()
    yield from extractor.finish()
    yield Records.blank(0)
