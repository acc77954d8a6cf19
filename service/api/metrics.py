"""Prometheus metrics of the sensors that this worker owns. An unknown figure has no sample."""

from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from flowgauge.eval.metrics.sweep import Prices
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.feature_extractor.flows.extractor import CLOCK_STEPS
from flowgauge.service.api.context import Service
from flowgauge.service.api.metric_names import CURVE_THRESHOLDS, METRICS, WORKER_METRICS
from flowgauge.service.state.documents.sensors import Breakdown, RunReport, Status
from flowgauge.service.store.history import Period
from flowgauge.service.store.quality import (
    Quality,
    overall_quality,
    quality_by_attack,
    recent_quality,
)
from flowgauge.service.store.sensors import latest_runs
from flowgauge.service.store.store import Store

RUNS_SHOWN, ATTACKS_SHOWN = 10, 20

Sample = tuple[str, float | None, tuple[str, ...]]  # name, value, labels after the sensor's


class _Sensors(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterable[Metric]:
        service, families = self._service, {}
        for name, (labels, meaning) in METRICS.items():
            families[name] = _family_for(name)(
                f"flowgauge_{name}", meaning, labels=["sensor", *labels]
            )
        health = service.log.health()
        # While the view is being rebuilt, its counters would seem to leap.
        for sensor, shard in service.worker.sensors.items() if health.is_view_current else ():
            if status := service.store.find(Status, sensor, sensor):
                waiting: Sample = "backlog_messages", health.backlog.get(shard), ()
                for name, value, labels in [waiting, *_samples(service.store, status)]:
                    if value is not None:
                        families[name].add_metric([sensor, *labels], value)
        yield from families.values()
        own = (not service.trouble(), health.expired, health.dead_letters)
        for (name, meaning), figure in zip(WORKER_METRICS.items(), own, strict=True):
            yield _family_for(name)(f"flowgauge_{name}", meaning, figure)


def _family_for(name: str) -> type[CounterMetricFamily | GaugeMetricFamily]:
    return CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily


def registry_for(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Sensors(service))
    ProcessCollector(namespace="flowgauge", registry=registry)
    return registry


def _samples(store: Store, status: Status) -> Iterator[Sample]:
    yield from _operation(status)
    for run in latest_runs(store, status.sensor, RUNS_SHOWN):
        quality = overall_quality(store, run)
        yield from _result(run, quality)
        if run.id == status.run:
            yield "drift_ratio", run.drift, ()
            yield from _rates("", quality)
            yield from _rates("recent_", recent_quality(store, run))
            yield from _curves(store, run)
            yield from _attacks(store, run)


def _operation(status: Status) -> Iterator[Sample]:
    totals, counts = status.totals, status.totals.counts
    values = {
        "packets_total": counts.packets,
        "dropped_packets_total": counts.dropped,
        "evictions_total": sum(counts.events.values()) - counts.events.get(CLOCK_STEPS, 0),
        "connections_total": totals.connections,
        "alerts_total": totals.alerts,
        "suppressed_alerts_total": totals.suppressed,
        "incidents_total": totals.incidents,
        "verdicts_total": totals.verdicts,
        "labels_learned_total": totals.labels_learned,
        "refits_total": totals.refits,
        "threshold_changes_total": totals.threshold_changes,
        "refused_messages_total": totals.refused,
        "lost_messages_total": totals.lost,
        "threshold": status.threshold,
        "policy_holding": bool(status.policy_holds) if status.policy else None,
        "live": status.live,
        "last_traffic_timestamp_seconds": status.last_traffic,
        "last_label_timestamp_seconds": status.last_label or 0,
    }
    yield from ((name, value, ()) for name, value in values.items())
    for reason in SKIP_REASONS:
        yield "skipped_packets_total", counts.skipped.get(reason, 0), (reason,)


def _rates(prefix: str, quality: Quality) -> Iterator[Sample]:
    rates = quality.rates
    yield f"{prefix}auc", quality.auc, ()
    for name in ("tp_rate", "fp_rate", "precision", "f1", "lift", "lift_ceiling"):
        yield f"{prefix}{name}", getattr(rates, name), ()
    for name, interval in (("tp_rate", rates.tp_interval), ("fp_rate", rates.fp_interval)):
        for bound, value in zip(("lower", "upper"), interval or (), strict=False):
            yield f"{prefix}{name}_bound", value, (bound,)
    for outcome in ("tp", "fp", "fn", "tn"):
        yield f"{prefix}confusion_connections", getattr(rates, outcome), (outcome,)
    yield f"{prefix}labels", rates.normal_labels, ("normal",)
    yield f"{prefix}labels", rates.attack_labels, ("attack",)


def _curves(store: Store, run: RunReport) -> Iterator[Sample]:
    sweep = Period(store, run).sweep()
    for threshold in CURVE_THRESHOLDS:
        outlook = sweep.at(float(threshold), Prices())
        share = outlook.alerts / outlook.connections if outlook.connections else None
        yield "curve_alert_ratio", share, (threshold,)
        yield "curve_incident_rate", outlook.incidents_an_hour, (threshold,)
        for name in ("tp_rate", "fp_rate", "precision", "lift"):
            yield f"curve_{name}", getattr(outlook.rates, name), (threshold,)


def _attacks(store: Store, run: RunReport) -> Iterator[Sample]:
    for activity, count in list(run.alerts_by_activity.items())[:ATTACKS_SHOWN]:
        yield "activity_alerts", count, (activity,)
    breakdown = store.find(Breakdown, run.sensor, run.id)
    for attack in quality_by_attack(breakdown)[:ATTACKS_SHOWN] if breakdown else ():
        yield "attack_connections", attack.connections, (attack.attack,)
        yield "attack_tp_rate", attack.caught / attack.connections, (attack.attack,)
        yield "attack_auc", attack.auc, (attack.attack,)


def _result(run: RunReport, quality: Quality) -> Iterator[Sample]:
    values = {
        "start_timestamp_seconds": run.began,
        "finished": run.state == "finished",
        "connections": run.connections,
        "alerts": run.alerts,
        "auc": quality.auc,
        **{name: getattr(quality.rates, name) for name in ("tp_rate", "fp_rate", "f1", "lift")},
    }
    yield from ((f"run_{name}", value, (run.id,)) for name, value in values.items())
