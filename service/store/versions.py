"""Which version of a sensor's model a rollback goes to."""

from flowgauge.service.state.documents.sensors import Change
from flowgauge.service.store.sensors import changes
from flowgauge.service.store.store import NotFoundError, Store

_MOST_CHANGES = 10_000


def version_to_roll_back_to(store: Store, sensor: str, moment: float | None) -> int:
    """The one in force at that time, or else the one before the last promotion that stands."""
    history = changes(store, sensor, _MOST_CHANGES, "model")[::-1]
    if moment is None:
        if len(versions := _promotions(history)) < 2:
            raise NotFoundError("no promotion is left to take back; give a time to roll back to")
        return versions[-2]
    if not (versions := _promotions([change for change in history if change.time <= moment])):
        raise NotFoundError(f"no model of {sensor} is kept from that long ago")
    return versions[-1]


def _promotions(history: list[Change]) -> list[int]:
    """The versions that came into force and were not rolled back, oldest first."""
    versions: list[int] = []
    for change in history:
        if change.version is None:
            continue
        if change.action == "checkpoint":  # a later state of the version in force
            versions[-1:] = []
        elif change.action == "rollback" and change.version in versions[:-1]:
            versions.pop()
            while versions.pop() != change.version:
                pass
        versions.append(change.version)
    return versions
