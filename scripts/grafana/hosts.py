"""Which hosts need attention, and how urgently?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from scripts.grafana.parts import board, figure, gauge, over_time, rate, riskiest_hosts


def _open(priority: str) -> str:
    return f"sum({gauge('open_incidents', only=f'priority={priority!r}')})"


def hosts() -> Dashboard:
    page = board("flowgauge-hosts", "flowgauge: hosts", many_sensors=True).time("now-24h", "now")
    at_risk = gauge("hosts", "sensor, priority", only='priority=~"high|medium"')
    panels = [
        figure("Open, high", _open("high"), span=6, alarming=True),
        figure("Open, medium", _open("medium"), span=6),
        figure("Open, low", _open("low"), span=6),
        figure("Hosts above low", f"sum({at_risk})", span=6),
        riskiest_hosts(12),
        over_time(
            "Their risk", {"{{host}} ({{sensor}})": gauge("host_risk", "sensor, host")}, span=12
        ).no_value("none above low"),
        over_time(
            "Open incidents",
            {"{{priority}}": f"sum by (priority) ({gauge('open_incidents', 'sensor, priority')})"},
        ),
        over_time("Findings an hour", {"{{sensor}}": f"3600 * {rate('findings')}"}),
        over_time(
            "Notifications",
            {
                f"{{{{recipient}}}} {outcome}": (
                    f"sum by (recipient) (flowgauge_notifications_{outcome}_total)"
                )
                for outcome in ("sent", "failed")
            },
        ).no_value("none are set up"),
    ]
    for panel in panels:
        page.with_panel(panel)
    return page
