"""After a change of verdicts, has the sensor look again at the incidents that it touches."""

from collections.abc import Sequence

from flowgauge.service.api.context import Service
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.store import explained
from flowgauge.service.store.sensors import sensor_called

AT_ONCE = 100  # incidents that a request waits for; `tasks/settler.py` sees to any more


def settle(service: Service, verdict: Verdict, most: int | None = None) -> int:
    """Returns how many it opened again. With `most`, it looks at only so many incidents."""
    store = service.store
    touched = explained.touched_by(store, verdict) if verdict.learned else []
    before = explained.among(store, touched[:most])
    _review(service, verdict.sensor, verdict.id, touched[:most])
    if most is not None and len(touched) <= most:
        service.settled[verdict.id] = verdict.time
    return len(before) - len(explained.among(store, before))


def settle_all(service: Service, sensor: str) -> None:
    """After many verdicts have changed together."""
    _review(service, sensor, "", explained.all_unjudged(service.store, sensor))


def _review(service: Service, sensor: str, subject: str, incidents: Sequence[str]) -> None:
    status = sensor_called(service.store, sensor)
    service.apply_all(explained.reviews(service.store, status, subject, incidents))
