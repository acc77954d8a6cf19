"""The metrics of a run's quality by host, attack and incident."""

from collections.abc import Iterator

from flowgauge.eval.metrics.confusion import ratio
from flowgauge.eval.metrics.hosts import Bounds, HostQuality
from flowgauge.service.api.metric_names import CURVE_THRESHOLDS, HOST_BOUNDS, HOST_RATES, Sample

LABELS_SHOWN = 40  # enough for a drill's
# Prometheus takes `days` in a name for a unit.
_FIELDS = {name: name.removeprefix("host_") for name in HOST_RATES} | {
    "host_false_incidents_a_day_per_1000_hosts": "false_incidents_per_1000_host_days"
}


def host_samples(hosts: HostQuality) -> Iterator[Sample]:
    """Those that are unknown have the value None."""
    for name, field in _FIELDS.items():
        yield name, getattr(hosts, field), ()
    for name, interval in HOST_BOUNDS.items():
        yield from _bounds(name, getattr(hosts, interval))
    yield "host_auc", hosts.auc, ()
    yield "host_from_verdicts", hosts.basis == "verdicts", ()
    yield "host_detection_seconds", hosts.median_seconds_to_detect, ()
    yield "finding_calibration_error", hosts.calibration_error, ()
    outcomes = {"tp": hosts.caught, "fn": hosts.compromised - hosts.caught}
    outcomes |= {"fp": hosts.accused, "tn": hosts.clean - hosts.accused}
    yield from (("host_confusion", count, (outcome,)) for outcome, count in outcomes.items())
    for priority, judged in hosts.by_priority.items():
        yield "incident_precision", judged.precision, (priority,)
        yield from _bounds("incident_precision", judged.precision_interval, priority)
    for one in hosts.by_attack[:LABELS_SHOWN]:
        yield "host_label_attacks", one.attacks, (one.attack,)
        yield "host_label_tp_rate", one.tp_rate, (one.attack,)
        yield "host_label_detection_seconds", one.median_seconds_to_detect, (one.attack,)
    yield from _curves(hosts)


def _bounds(name: str, interval: Bounds | None, *labels: str) -> Iterator[Sample]:
    for bound, value in zip(("lower", "upper"), interval or (), strict=False):
        yield f"{name}_bound", value, (*labels, bound)


def _curves(hosts: HostQuality) -> Iterator[Sample]:
    for threshold in CURVE_THRESHOLDS:
        rates = hosts.at(float(threshold))
        for name, field in _FIELDS.items():
            yield name.replace("host", "host_curve", 1), getattr(rates, field), (threshold,)
        share = ratio(rates.caught + rates.accused, rates.compromised + rates.clean)
        yield "host_curve_alert_ratio", share, (threshold,)
