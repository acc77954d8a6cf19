"""How well is it detecting, and what would another threshold do?"""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import CustomVariable, Dashboard, Row
from grafana_foundation_sdk.models.dashboard import VariableOption

from flowgauge.service.api.metric_names import CURVE_THRESHOLDS
from scripts.grafana.parts import (
    SHARE,
    board,
    curve,
    figure,
    gauge,
    listing,
    over_time,
    riskiest_hosts,
)


def _with_interval(title: str, name: str) -> Any:
    queries = {
        "lately": gauge(f"recent_{name}"),
        "{{bound}} 95%": gauge(f"recent_{name}_bound", "bound"),
    }
    return over_time(title, queries | {"whole run": gauge(name)}, SHARE)


def _what_if(title: str, name: str, unit: str = SHARE) -> Any:
    return figure(title, gauge(f"curve_{name}", only='threshold="$what_if"'), unit)


def _by(label: str, **columns: str) -> dict[str, str]:
    return {title.replace("_", " "): gauge(name, label) for title, name in columns.items()}


def _outcome(title: str, outcome: str) -> Any:
    return figure(title, gauge("confusion_connections", only=f'outcome="{outcome}"'), "locale", 6)


def _host_what_if(title: str, name: str, unit: str = SHARE) -> Any:
    return figure(title, gauge(f"host_curve_{name}", only='threshold="$finding_what_if"'), unit)


def _bounded(title: str, name: str, unit: str = SHARE) -> Any:
    queries = {"estimate": gauge(name), "{{bound}} 95%": gauge(f"{name}_bound", "bound")}
    return over_time(title, queries, unit)


def _hosts(title: str, outcome: str) -> Any:
    return figure(title, gauge("host_confusion", only=f'outcome="{outcome}"'), "locale")


def _by_host() -> dict[str, list[Any]]:
    precision = {"Precision": gauge("incident_precision", "priority")} | {
        title: gauge("incident_precision_bound", "priority", f'bound="{bound}"')
        for title, bound in (("At least", "lower"), ("At most", "upper"))
    }
    attacks = _by(
        "attack",
        Attacks="host_label_attacks",
        Caught="host_label_tp_rate",
        After="host_label_detection_seconds",
    )
    return {
        "By host: incidents above low, at the finding threshold in force": [
            figure("Host TP rate", gauge("host_tp_rate"), SHARE),
            figure("Host FP rate", gauge("host_fp_rate"), SHARE),
            figure("Host lift", gauge("host_lift")),
            figure("Host AUC", gauge("host_auc"), "none").decimals(3),
            figure("False incidents a day", gauge("host_false_incidents_a_day")),
            figure("Time to detection", gauge("host_detection_seconds"), "s"),
            _hosts("Hosts caught", "tp"),
            _hosts("Hosts missed", "fn"),
            _hosts("Clean hosts accused", "fp"),
            _hosts("Clean hosts left alone", "tn"),
            figure("False per 1,000 host-days", gauge("host_false_incidents_a_day_per_1000_hosts")),
            figure("Calibration error", gauge("finding_calibration_error"), "none").decimals(3),
            _bounded("Host TP rate", "host_tp_rate"),
            _bounded("Host FP rate", "host_fp_rate"),
            _bounded("False incidents a day", "host_false_incidents_a_day", "short"),
            riskiest_hosts(8),
            listing("Precision of incidents", precision, dict.fromkeys(precision, SHARE), 7),
            listing("Attacks by label", attacks, {"Caught": SHARE, "After": "s"}, 9),
        ],
        "By host: if the finding threshold were $finding_what_if": [
            _host_what_if("Host TP rate", "tp_rate"),
            _host_what_if("Host FP rate", "fp_rate"),
            _host_what_if("Host precision", "precision"),
            _host_what_if("Host lift", "lift", "short"),
            _host_what_if("Share of attacks caught", "attack_tp_rate"),
            _host_what_if("False incidents a day", "false_incidents_a_day", "short"),
            curve(
                "ROC of hosts",
                _by("threshold", FP_rate="host_curve_fp_rate", TP_rate="host_curve_tp_rate"),
            ),
            curve(
                "Lift of hosts",
                _by("threshold", Share_of_hosts="host_curve_alert_ratio", Lift="host_curve_lift"),
            ),
            curve(
                "Catches and cost",
                _by(
                    "threshold",
                    False_incidents_a_day="host_curve_false_incidents_a_day",
                    Attacks_caught="host_curve_attack_tp_rate",
                ),
            ),
        ],
    }


def quality() -> Dashboard:
    page = board("flowgauge-quality", "flowgauge: detection quality", many_sensors=False)
    for name, which in (("finding_what_if", "findings"), ("what_if", "connections")):
        what_if = CustomVariable(name).label(f"What-if threshold of {which}")
        what_if.values(",".join(CURVE_THRESHOLDS)).current(VariableOption(True, "0.7", "0.7"))
        page.with_variable(what_if)
    runs = _by(
        "run",
        Connections="run_connections",
        TP_rate="run_tp_rate",
        FP_rate="run_fp_rate",
        Lift="run_lift",
        AUC="run_auc",
    )
    began = {"Began": f"1000 * {gauge('run_start_timestamp_seconds', 'run')}"}
    sections = _by_host() | {
        "By connection: at the threshold in force": [
            figure("Threshold", gauge("threshold"), "none"),
            figure("TP rate", gauge("tp_rate"), SHARE),
            figure("FP rate", gauge("fp_rate"), SHARE),
            figure("Lift", gauge("lift")),
            figure("AUC", gauge("auc"), "none").decimals(4),
            figure("Labels behind these", f"sum({gauge('labels', 'class')})", "locale"),
            _outcome("Attacks caught", "tp"),
            _outcome("Attacks missed", "fn"),
            _outcome("False alarms", "fp"),
            _outcome("Normal, left alone", "tn"),
            _with_interval("TP rate", "tp_rate"),
            _with_interval("FP rate", "fp_rate"),
            over_time(
                "Lift", {"lately": gauge("recent_lift"), "ceiling": gauge("recent_lift_ceiling")}
            ),
        ],
        "By connection: if the threshold were $what_if": [
            _what_if("TP rate", "tp_rate"),
            _what_if("FP rate", "fp_rate"),
            _what_if("Precision", "precision"),
            _what_if("Lift", "lift", "short"),
            _what_if("Connections alerting", "alert_ratio"),
            _what_if("Incidents an hour, about", "incident_rate", "short"),
            curve("ROC", _by("threshold", FP_rate="curve_fp_rate", TP_rate="curve_tp_rate")),
            curve(
                "Lift curve",
                _by("threshold", Share_alerting="curve_alert_ratio", Lift="curve_lift"),
            ),
            over_time(
                "Threshold",
                {"connections": gauge("threshold"), "findings": gauge("finding_threshold")},
                "none",
            ).max(1),
        ],
        "By connection: attacks and runs": [
            listing(
                "Each attack",
                _by(
                    "attack",
                    Connections="attack_connections",
                    Caught="attack_tp_rate",
                    AUC="attack_auc",
                ),
                {"Caught": SHARE},
                10,
            ),
            listing(
                "Each run",
                began | runs,
                {"Began": "dateTimeAsIso", "TP rate": SHARE, "FP rate": SHARE},
                14,
            ),
        ],
    }
    for title, panels in sections.items():
        page.with_row(Row(title))
        for panel in panels:
            page.with_panel(panel)
    return page
