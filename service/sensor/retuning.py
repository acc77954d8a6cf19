"""What applying a tuning file does to a sensor."""

from flowgauge.service.sensor import commands, learning
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.sensor.silencer import MOST_RULES
from flowgauge.service.sensor.tuning import record_change
from flowgauge.service.sensor.verdicts import MOST_VERDICTS
from flowgauge.service.state.documents.learning import conflict
from flowgauge.service.state.documents.tuning import AppliedTuning
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.retuning import ApplyTuning, Retuning
from flowgauge.service.state.outbox import Outbox, RefusedError

_MEANWHILE = "its tuning has changed meanwhile; apply the file again"


def apply_tuning(sensor: Sensor, command: ApplyTuning, out: Outbox) -> None:
    """All of it or, if it is refused, none."""
    change, verdicts = command.change, command.change.judgements()
    _check(sensor, change, verdicts)
    for undo in change.taken_back:
        before = sensor.thresholds.in_force(undo.scope).threshold
        if sensor.thresholds.take_back(undo.scope, undo.change):
            record_change(sensor, undo.scope, "undo", before, out, **undo.attribution())
    for setting in change.thresholds:
        commands.set_threshold(sensor, setting, out)
    for removal in change.removed:
        commands.remove_rule(sensor, removal, out)
    for addition in change.added:
        commands.add_rule(sensor, addition, out)
    learning.judge_all(sensor, verdicts, out)
    out.put(AppliedTuning.model_validate(vars(command) | {"time": sensor.now}))


def _check(sensor: Sensor, change: Retuning, verdicts: list[Judge]) -> None:
    removed = {removal.rule for removal in change.removed}
    staying = [active.rule for key, active in sensor.silencer.rules.items() if key not in removed]
    if removed - sensor.silencer.rules.keys() or any(new.rule in staying for new in change.added):
        raise RefusedError(_MEANWHILE)
    if len(staying) + len(change.added) > MOST_RULES:
        raise RefusedError(f"a sensor has at most {MOST_RULES} suppression rules")
    standing = set(sensor.verdicts.standing)
    for verdict in verdicts:
        former = sensor.verdicts.find(verdict.subject)
        if former and conflict(former, verdict.expected):
            raise RefusedError(_MEANWHILE)
        (standing.add if verdict.label else standing.discard)(verdict.subject)
    if len(standing) > MOST_VERDICTS:
        raise RefusedError(f"a sensor has at most {MOST_VERDICTS:,} verdicts")
