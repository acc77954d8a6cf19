"""What a change in the user's asset file or indicator lists does to a sensor."""

from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.context import ContextInUse
from flowgauge.service.state.messages.context import SetContext
from flowgauge.service.state.outbox import Outbox


def set_context(sensor: Sensor, command: SetContext, out: Outbox) -> None:
    """A past match opens an incident only if the sensor was not already watching for it."""
    before, name = Context(**sensor.context.fields()), sensor.name
    rules = [active.rule for active in sensor.silencer.rules.values()]
    for match in command.matches:
        is_known = match.indicator in before.bad_networks or match.indicator in before.bad_domains
        if not is_known and not any(map(match.incident.is_covered_by, rules)):
            out.put(match.incident.model_copy(update={"sensor": name, "time": sensor.now}))
    sensor.set_context(command.context)
    out.put(ContextInUse(sensor=name, id=name, time=sensor.now, context=command.context))
