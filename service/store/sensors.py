"""Sensors, their runs, models and audit record."""

from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.learning import ModelFile
from flowgauge.service.state.documents.sensors import Change, RunReport, Status
from flowgauge.service.store.store import NotFoundError, Store

_SUBJECTS = ("threshold", "suppression", "model")
_LISTED_NAMES = 20


def all_sensors(store: Store) -> list[Status]:
    """By name."""
    rows = store.rows("SELECT body FROM documents WHERE kind = 'status' ORDER BY sensor")
    return [unpack_as(Status, body) for (body,) in rows]


def sensor_called(store: Store, name: str) -> Status:
    """Raises `NotFoundError`, which lists the sensors that there are."""
    if status := store.find(Status, name, name):
        return status
    names = ", ".join(status.sensor for status in all_sensors(store)[:_LISTED_NAMES])
    raise NotFoundError(
        f"there is no sensor {name!r}; " + (f"there are {names}" if names else "none has begun")
    )


def run_of(store: Store, status: Status, run: str | None = None) -> RunReport | None:
    """The current one unless named."""
    report = store.find(RunReport, status.sensor, run or status.run or "")
    if run and not report:
        raise NotFoundError(f"{status.sensor} has no run {run!r}")
    return report


def latest_runs(store: Store, sensor: str, limit: int) -> list[RunReport]:
    """The last to begin first."""
    return sorted(store.latest(RunReport, sensor, limit), key=lambda run: -run.began)


def changes(store: Store, sensor: str, limit: int, subject: str | None = None) -> list[Change]:
    """The latest first."""
    subjects = [subject] if subject else _SUBJECTS
    query = (
        f"SELECT body FROM documents WHERE kind IN ({', '.join('?' * len(subjects))}) "
        "AND sensor = ? ORDER BY time DESC, rowid DESC LIMIT ?"
    )
    rows = store.rows(query, *(f"change:{subject}" for subject in subjects), sensor, limit)
    return [unpack_as(Change, body) for (body,) in rows]


def model_file(store: Store, sensor: str, version: int) -> bytes:
    """Raises `NotFoundError` if that version is no longer kept."""
    if not (file := store.find(ModelFile, sensor, str(version))):
        raise NotFoundError(f"{sensor} has no model version {version}")
    return file.content
