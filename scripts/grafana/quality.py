"""How well is it detecting, and what would another threshold do?"""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import CustomVariable, Dashboard, Row
from grafana_foundation_sdk.models.dashboard import VariableOption

from flowgauge.service.api.metric_names import CURVE_THRESHOLDS
from scripts.grafana.parts import SHARE, board, curve, figure, gauge, listing, over_time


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


def quality() -> Dashboard:
    page = board("flowgauge-quality", "flowgauge: detection quality", many_sensors=False)
    what_if = (
        CustomVariable("what_if").label("What-if threshold").values(",".join(CURVE_THRESHOLDS))
    )
    page.with_variable(what_if.current(VariableOption(True, "0.7", "0.7")))
    runs = _by(
        "run",
        Connections="run_connections",
        TP_rate="run_tp_rate",
        FP_rate="run_fp_rate",
        Lift="run_lift",
        AUC="run_auc",
    )
    began = {"Began": f"1000 * {gauge('run_start_timestamp_seconds', 'run')}"}
    sections = {
        "At the threshold in force": [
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
        "If the threshold were $what_if": [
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
        "Attacks and runs": [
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
