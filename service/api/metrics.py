"""Prometheus metrics of the sensors that this worker owns. An unknown figure has no sample."""

import re
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from flowgauge.eval.metrics.sweep import Prices
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.service.api.context import Service
from flowgauge.service.api.host_metrics import host_samples
from flowgauge.service.api.metric_names import CURVE_THRESHOLDS, METRICS, WORKER_METRICS, Sample
from flowgauge.service.log.interface import Health
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.documents.sensors import Breakdown, RunReport, Status
from flowgauge.service.state.names import is_drill
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.store.coverage import history_sizes
from flowgauge.service.store.history import Period
from flowgauge.service.store.incidents import open_counts
from flowgauge.service.store.quality import (
    Quality,
    overall_quality,
    quality_by_attack,
    recent_quality,
)
from flowgauge.service.store.ranking import standings
from flowgauge.service.store.sensors import latest_runs
from flowgauge.service.store.store import Store

RUNS_SHOWN, ATTACKS_SHOWN = 10, 20


_CAP_REACHED = re.compile("a full|for want of")  # how the extractor words such an event


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._latest: dict[str, tuple[object, list[Sample]]] = {}  # by sensor

    def collect(self) -> Iterable[Metric]:
        families = {
            name: _family(name, text, "sensor", *labels) for name, (labels, text) in METRICS.items()
        }
        families |= {
            name: _family(name, text, *labels) for name, (labels, text) in WORKER_METRICS.items()
        }
        health = self._service.log.health()
        for name, value, labels in chain(self._of_sensors(health), self._of_worker(health)):
            if value is not None:
                families[name].add_metric(labels, value)
        return families.values()

    def _of_sensors(self, health: Health) -> Iterator[Sample]:
        if not health.is_view_current:  # while it is being rebuilt, counters would seem to leap
            return
        service, counts = self._service, open_counts(self._service.store)
        self._latest = {
            s: own for s, own in self._latest.copy().items() if s in service.worker.sensors
        }
        for sensor, size, start, evicted in history_sizes(service.store):
            if sensor in service.worker.sensors:
                yield "history_bytes", size, (sensor,)
                yield "history_start_timestamp_seconds", start, (sensor,)
                yield "evicted_summaries_total", evicted, (sensor,)
        for sensor, shard in service.worker.sensors.items():
            if not (status := service.store.find(Status, sensor, sensor)):
                continue
            yield "backlog_messages", health.backlog.get(shard), (sensor,)
            yield "dropped_alert_lines_total", health.dropped_lines.get(sensor, 0), (sensor,)
            for priority in () if is_drill(status.run) else PRIORITIES:  # these page people
                yield "open_incidents", counts.get((sensor, priority), 0), (sensor, priority)
            for name, value, labels in self._from_the_view(status):
                yield name, value, (sensor, *labels)

    def _from_the_view(self, status: Status) -> list[Sample]:
        """Worked out again only if the sensor has had a message, or a minute has begun."""
        service, sensor = self._service, status.sensor
        basis = status, service.known(), service.config.metric_hosts, time.time() // 60
        earlier_basis, samples = self._latest.get(sensor, (None, []))
        if earlier_basis != basis:
            hosts = () if is_drill(status.run) else _hosts(service, sensor)
            samples = [*hosts, *_samples(service.store, status)]
            self._latest[sensor] = basis, samples
        return samples

    def _of_worker(self, health: Health) -> Iterator[Sample]:
        yield "ready", not self._service.trouble(), ()
        yield "damage_reports", len(self._service.folder.damage()), ()
        yield "expired_messages_total", health.expired, ()
        yield "dead_letters_total", health.dead_letters, ()
        for recipient, deliveries in self._service.deliveries.copy().items():
            yield "notifications_sent_total", deliveries.sent, (recipient,)
            yield "notifications_failed_total", deliveries.failed, (recipient,)
            yield "notifications_waiting", deliveries.waiting, (recipient,)
            yield "notifications_failing", deliveries.is_failing, (recipient,)


class WithoutAddresses(Collector):
    """What anyone on the machine may see of a registry."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterable[Metric]:
        for family in self._registry.collect():
            if not any("host" in sample.labels for sample in family.samples):
                yield family


def _family(name: str, meaning: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"flowgauge_{name}", meaning, labels=labels)


def registry_for(service: Service) -> CollectorRegistry:
    """Its figures are read from the view when it is scraped."""
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(service))
    ProcessCollector(namespace="flowgauge", registry=registry)
    return registry


def _samples(store: Store, status: Status) -> Iterator[Sample]:
    yield from _operation(status)
    yield from _feed(status.totals.counts)
    for run in latest_runs(store, status.sensor, RUNS_SHOWN):
        quality = overall_quality(store, run)
        yield from _result(run, quality)
        if run.id == status.run:
            yield "drift_ratio", run.drift, ()
            yield from host_samples(run.by_host) if run.by_host else ()
            yield from _rates("", quality)
            yield from _rates("recent_", recent_quality(store, run))
            yield from _curves(store, run)
            yield from _attacks(store, run)


def _operation(status: Status) -> Iterator[Sample]:
    totals, counts = status.totals, status.totals.counts
    values = {
        "packets_total": counts.packets,
        "dropped_packets_total": counts.dropped,
        "evictions_total": sum(
            n for event, n in counts.events.items() if _CAP_REACHED.search(event)
        ),
        "connections_total": totals.connections,
        "one_sided_connections_total": totals.one_sided,
        "alerts_total": totals.alerts,
        "findings_total": totals.findings,
        "suppressed_alerts_total": totals.suppressed,
        "incidents_total": totals.incidents,
        "verdicts_total": totals.verdicts,
        "labels_learned_total": totals.labels_learned,
        "refits_total": totals.refits,
        "threshold_changes_total": totals.threshold_changes,
        "refused_messages_total": totals.refused,
        "lost_messages_total": totals.lost,
        "lost_records_total": counts.lost_records,
        "threshold": status.threshold,
        "finding_threshold": status.findings.threshold,
        "policy_holding": bool(status.policy_holds) if status.policy else None,
        "live": status.live,
        "last_traffic_timestamp_seconds": status.last_traffic,
        "last_label_timestamp_seconds": status.last_label or 0,
    }
    yield from ((name, value, ()) for name, value in values.items())
    for reason in SKIP_REASONS:
        yield "skipped_packets_total", counts.skipped.get(reason, 0), (reason,)


def _feed(counts: Counts) -> Iterator[Sample]:
    if counts.last_read_at is not None:
        yield "feed_rows_total", counts.rows, ()
        yield "feed_late_rows_total", counts.late_rows, ()
        yield "feed_lag_seconds", counts.lag_seconds, ()
        yield "feed_last_read_timestamp_seconds", counts.last_read_at, ()
    for reason, count in counts.skipped_rows.items():
        yield "feed_skipped_rows_total", count, (reason,)
    for stream, count in counts.left_out_rows.items():
        yield "feed_left_out_rows_total", count, (stream,)
    for reason, count in counts.skipped_bytes.items():
        yield "feed_skipped_bytes_total", count, (reason,)


def _hosts(service: Service, sensor: str) -> Iterator[Sample]:
    with standings(service.store, service.known(), sensor) as ranked:
        counts = ranked.by_priority()
        shown = min(service.config.metric_hosts, len(ranked) - counts["low"])
        urgent = list(islice((host for host in ranked if host.priority != "low"), shown))
    for priority in PRIORITIES:
        yield "hosts", counts[priority], (priority,)
    for host in urgent:
        yield "host_risk", host.risk, (host.identity.addresses[0], str(host.priority))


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
