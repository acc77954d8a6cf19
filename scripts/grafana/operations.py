"""Is it keeping up, and is anything being lost?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from scripts.grafana.parts import SHARE, board, figure, gauge, over_time, rate

_NO_FEED = "no feed is followed"
_SENSOR = "{{sensor}}"


def operations() -> Dashboard:
    page = board("flowgauge-operations", "flowgauge: operations", many_sensors=True)
    panels = [
        figure("Workers ready", "sum(flowgauge_ready)"),
        figure("Sensors", f"count({gauge('threshold')})"),
        figure("Connections", f"sum({gauge('connections_total')})"),
        figure("Alerts", f"sum({gauge('alerts_total')})"),
        figure("Incidents", f"sum({gauge('incidents_total')})"),
        figure("Messages lost", f"sum({gauge('lost_messages_total')})", alarming=True),
        over_time("Packets", {_SENSOR: rate("packets")}, "pps"),
        over_time("Connections", {_SENSOR: rate("connections")}, "cps"),
        over_time("Lag, in messages", {_SENSOR: gauge("backlog_messages")}),
        over_time(
            "Alerts",
            {_SENSOR: rate("alerts"), f"{_SENSOR} suppressed": rate("suppressed_alerts")},
            "cps",
        ),
        over_time("Incidents an hour", {_SENSOR: f"3600 * {rate('incidents')}"}),
        over_time("Drift from the training data", {_SENSOR: gauge("drift_ratio")}, SHARE),
        over_time(
            "Drops and evictions",
            {
                f"{_SENSOR} dropped": rate("dropped_packets"),
                f"{_SENSOR} evicted": rate("evictions"),
            },
            "cps",
        ),
        over_time("Skipped packets", {"{{reason}}": rate("skipped_packets", "reason")}, "pps"),
        over_time("Feed lag", {_SENSOR: gauge("feed_lag_seconds")}, "s").no_value(_NO_FEED),
        over_time(
            "Feed rows",
            {
                f"{_SENSOR} read": rate("feed_rows"),
                f"{_SENSOR} skipped": rate("feed_skipped_rows"),
                f"{_SENSOR} late": rate("feed_late_rows"),
            },
            "cps",
        ).no_value(_NO_FEED),
        over_time(
            "Connections seen in one direction only",
            {_SENSOR: f"{rate('one_sided_connections')} / {rate('connections')}"},
            SHARE,
        ),
        over_time(
            "Lost or deleted",
            {
                f"{_SENSOR} records": gauge("lost_records_total"),
                f"{_SENSOR} alert lines": gauge("dropped_alert_lines_total"),
                "damage reports": "sum(flowgauge_damage_reports)",
            },
        ),
        over_time(
            "Unusable messages",
            {
                "dead letters": "sum(flowgauge_dead_letters_total)",
                "expired": "sum(flowgauge_expired_messages_total)",
            },
            span=12,
        ),
        over_time(
            "Silence", {_SENSOR: f"time() - {gauge('last_traffic_timestamp_seconds')}"}, "s", 12
        ),
        over_time(
            "Processor",
            {"{{instance}}": "rate(flowgauge_process_cpu_seconds_total[$__rate_interval])"},
            SHARE,
            12,
        ),
        over_time(
            "Memory", {"{{instance}}": "flowgauge_process_resident_memory_bytes"}, "bytes", 12
        ),
    ]
    for panel in panels:
        page.with_panel(panel)
    return page
