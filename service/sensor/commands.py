"""What an operator's commands, and the passing of time, do to a sensor."""

from itertools import compress

from flowgauge.service.detector.suppressing import covered
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.silencer import active_rule
from flowgauge.service.sensor.traffic import end_abandoned_runs
from flowgauge.service.sensor.tuning import expire_thresholds, record_change
from flowgauge.service.state.documents.incidents import Silence
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress, Undo, Unsuppress
from flowgauge.service.state.outbox import Outbox


def pass_time(sensor: Sensor, out: Outbox) -> None:
    """Expire and restate whatever is due."""
    expire_thresholds(sensor, out)
    for active in sensor.silencer.expire(sensor.now):
        sensor.record(out, subject="suppression", action="expiry", detail=active.description)
    end_abandoned_runs(sensor, out)
    sensor.restate_if_due(out)


def set_threshold(sensor: Sensor, command: SetThreshold, out: Outbox) -> None:
    """Put a threshold or a policy in force, or end the policy."""
    before = sensor.thresholds.in_force(command.scope).threshold
    sensor.thresholds.push(command, sensor.now)
    action = "policy" if command.policy else "end" if command.threshold is None else "set"
    record_change(sensor, command.scope, action, before, out, **command.attribution())


def undo(sensor: Sensor, command: Undo, out: Outbox) -> None:
    """Uncover the setting beneath the one in force."""
    before = sensor.thresholds.in_force(command.scope).threshold
    sensor.thresholds.undo(command.scope, command.change)
    record_change(sensor, command.scope, "undo", before, out, **command.attribution())


def suppress(sensor: Sensor, command: Suppress, out: Outbox) -> None:
    """Add a rule, and record that."""
    add_rule(sensor, command, out)
    facts = {"detail": command.rule.describe(), "expires": command.expires}
    sensor.record(out, subject="suppression", action="add", **facts, **command.attribution())


def unsuppress(sensor: Sensor, command: Unsuppress, out: Outbox) -> None:
    """Remove a rule, and record that."""
    facts = {"detail": remove_rule(sensor, command, out).description, **command.attribution()}
    sensor.record(out, subject="suppression", action="remove", **facts)


def add_rule(sensor: Sensor, command: Suppress, out: Outbox) -> None:
    """It closes the incidents that it covers."""
    rule = command.rule
    sensor.silencer.add(active_rule(command, sensor.now))
    ongoing = [one for run in sensor.runs.values() for one in run.incidents.open_ones(sensor.now)]
    own = {incident.id for incident in compress(ongoing, covered(rule, ongoing))}
    for incident in sorted(own.union(command.incidents)):
        out.put(Silence(sensor=sensor.name, id=incident, time=sensor.now, rule=command.id))
        for run in sensor.runs.values():
            run.incidents.close(incident)


def remove_rule(sensor: Sensor, command: Unsuppress, out: Outbox) -> ActiveRule:
    """The incidents that only it had closed open again."""
    removed = sensor.silencer.remove(command.rule)
    out.put(
        *(Silence(sensor=sensor.name, id=i, time=sensor.now, rule=None) for i in command.incidents)
    )
    return removed
