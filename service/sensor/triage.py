"""What triage does to a sensor: it is recorded, and teaches nothing."""

from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.triage import Action, Notice
from flowgauge.service.state.messages.triage import Notified, Triage
from flowgauge.service.state.outbox import Outbox


def triage(sensor: Sensor, command: Triage, out: Outbox) -> None:
    """If a closed incident's subject acts again, that opens a new incident."""
    if command.action == "close":
        for run in sensor.runs.values():
            for incident in command.incidents:
                run.incidents.close(incident)
    out.put(Action.model_validate(vars(command) | {"time": sensor.now}))


def notified(sensor: Sensor, command: Notified, out: Outbox) -> None:
    """Tells every worker's store of the delivery."""
    out.put(Notice.model_validate(vars(command) | {"time": sensor.now}))
