"""The kinds of panel that the dashboards are made of. Queries are given by their legends."""

from typing import Any

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    prometheus,
    stat,
    table,
    timeseries,
    xychart,
)
from grafana_foundation_sdk.models import common as common_models
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

GRAFANA = "12.2.0"
SOURCE = common_models.DataSourceRef("prometheus", "${source}")
SHARE = "percentunit"

Queries = dict[str, str]


def gauge(name: str, by: str = "sensor", only: str = "") -> str:
    """Whichever worker owns the sensor."""
    selector = ", ".join(filter(None, ['sensor=~"$sensor"', only]))
    return f"max by ({by}) (flowgauge_{name}{{{selector}}})"


def rate(name: str, by: str = "sensor") -> str:
    """Of a counter, each second."""
    return f'sum by ({by}) (rate(flowgauge_{name}_total{{sensor=~"$sensor"}}[$__rate_interval]))'


def board(uid: str, title: str, many_sensors: bool) -> dashboard.Dashboard:
    """A dashboard without panels: its variables, its links and the marks of threshold changes."""
    sensors = (
        dashboard.QueryVariable("sensor")
        .datasource(SOURCE)
        .query("label_values(flowgauge_threshold, sensor)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(many_sensors)
        .include_all(many_sensors)
    )
    console = dashboard.TextBoxVariable("console").default_value("http://127.0.0.1:8470")
    changes = (
        'sum by (sensor) (increase(flowgauge_threshold_changes_total{sensor=~"$sensor"}[30s]))'
    )
    marks = (
        dashboard.AnnotationQuery()
        .name("Threshold changes")
        .datasource(SOURCE)
        .enable(True)
        .icon_color("orange")
        .expr(f"{changes} > 0")
        .step("15s")
        .title_format("The threshold of {{sensor}} changed")
    )
    # The console takes one sensor's name, and Grafana would give it a list.
    view = "hosts" if many_sensors else "watch?sensor=${sensor}"
    to_console = dashboard.DashboardLink("Console").type(models.DashboardLinkType.LINK)
    to_others = dashboard.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS)
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["flowgauge"])
        .refresh("10s")
        .time("now-30m", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("source").type("prometheus"))
        .with_variable(sensors)
        .with_variable(console.hide(models.VariableHide.HIDE_VARIABLE))
        .annotation(marks)
        .link(to_console.url("${console:raw}/#/" + view).target_blank(True))
        .link(to_others.tags(["flowgauge"]))
    )


def figure(
    title: str, query: str, unit: str = "short", span: int = 4, alarming: bool = False
) -> Any:
    """One number. An alarming one turns red from 1 on."""
    panel = _panel(stat.Panel(), title, span).height(4).unit(unit).no_value("unknown")
    panel.with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    if not alarming:
        return panel.color_mode(common_models.BigValueColorMode.NONE)
    steps = [models.Threshold(None, "green"), models.Threshold(1, "red")]
    limits = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
    return panel.color_mode(common_models.BigValueColorMode.VALUE).thresholds(limits)


def over_time(title: str, queries: Queries, unit: str = "short", span: int = 8) -> Any:
    """A line for each series of each query."""
    panel = _panel(timeseries.Panel(), title, span).unit(unit).min(0).no_value("unknown")
    for number, (legend, query) in enumerate(queries.items()):
        panel.with_target(
            prometheus.Dataquery().expr(query).legend_format(legend).ref_id(f"Q{number}")
        )
    return panel.legend(common.VizLegendOptions().show_legend(True)).fill_opacity(8)


def listing(
    title: str, queries: Queries, units: dict[str, str], span: int, ranked_by: str = ""
) -> Any:
    """A column for each query, and a row for each set of labels."""
    panel = _merged(_panel(table.Panel(), title, span), queries)
    if ranked_by:
        panel.with_transformation(_step("sortBy", sort=[{"field": ranked_by, "desc": True}]))
    for column, unit in units.items():
        panel.override_by_name(column, [models.DynamicConfigValue("unit", unit)])
    return panel


def riskiest_hosts(span: int) -> Any:
    """Each links to its page in the console."""
    risks = {"Risk": gauge("host_risk", "sensor, host, priority")}
    url = "${console:raw}/#/hosts/${__data.fields.host}?sensor=${__data.fields.sensor}"
    link = {"title": "Open in the console", "url": url, "targetBlank": True}
    panel = listing("The riskiest hosts", risks, {}, span, "Risk").no_value("none above low")
    return panel.override_by_name("host", [models.DynamicConfigValue("links", [link])])


def curve(title: str, queries: Queries) -> Any:
    """The second query over the first, with a point for each threshold.

    An XY chart shows "Err" when it lacks a column, so without labels both give the origin alone.
    """
    others = dict(zip(queries, reversed(queries.values()), strict=True))
    origin = 'label_replace(vector(0), "threshold", "1", "", "")'
    queries = {
        name: f"({query} and {others[name]}) or on () {origin}" for name, query in queries.items()
    }
    x, y = (xychart.MatcherConfig().id("byName").options(name) for name in queries)
    first = xychart.MatcherConfig().id("byIndex").options(0)
    series = (
        xychart.XYSeriesConfig()
        .frame(xychart.XychartXYSeriesConfigFrame().matcher(first))
        .x(xychart.XychartXYSeriesConfigX().matcher(x))
        .y(xychart.XychartXYSeriesConfigY().matcher(y))
    )
    panel = _merged(
        _panel(xychart.Panel(), f"{title} (one dot until there are labels)", 8), queries
    )
    return (
        panel.with_transformation(_step("convertFieldType", conversions=[_AS_NUMBER]))
        .with_transformation(_step("sortBy", sort=[{"field": "threshold"}]))
        .mapping(SeriesMapping.MANUAL)
        .series([series])
        .show(XYShowMode.POINTS_AND_LINES)
        .min(0)
    )


_AS_NUMBER = {"targetField": "threshold", "destinationType": "number"}


def _panel(panel: Any, title: str, span: int) -> Any:
    return panel.title(title).datasource(SOURCE).span(span).height(8)


def _step(name: str, **options: object) -> models.DataTransformerConfig:
    return models.DataTransformerConfig(name, options=options)


def _merged(panel: Any, queries: Queries) -> Any:
    names = {}
    for number, (column, query) in enumerate(queries.items()):
        target = prometheus.Dataquery().expr(query).instant().format(PromQueryFormat.TABLE)
        panel.with_target(target.ref_id(f"Q{number}"))
        names[f"Value #Q{number}" if len(queries) > 1 else "Value"] = column
    tidy = _step("organize", excludeByName={"Time": True}, renameByName=names)
    return panel.with_transformation(_step("merge")).with_transformation(tidy)
