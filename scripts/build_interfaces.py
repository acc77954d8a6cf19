"""Writes the files that follow from the code: dashboards, JSON schemas and the list of metrics."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from flowgauge.service.api.metric_names import METRICS, RATES, WORKER_METRICS
from flowgauge.service.log.kafka.formats import DeadLetter, JsonLabel, JsonRecord
from flowgauge.service.store.incidents import TriagedIncident
from scripts.grafana.hosts import hosts
from scripts.grafana.operations import operations
from scripts.grafana.parts import GRAFANA
from scripts.grafana.quality import quality

ROOT = Path(__file__).parent.parent
_SCHEMAS: dict[str, Any] = {
    "record": JsonRecord,
    "label": JsonLabel,
    "incident": TriagedIncident,
    "dead-letter": DeadLetter,
}
_TABLE = "| Metric | Labels | Meaning |\n"


def _dashboard(builder: Dashboard) -> Any:
    built = json.loads(JSONEncoder().encode(builder.build()))
    for number, panel in enumerate(built["panels"], 1):
        # Without a version, Grafana takes an XY chart's options for an older kind, and drops them.
        panel |= {"id": number, "pluginVersion": GRAFANA}
    for control in built["links"] + built["annotations"]["list"]:
        del control["placement"]  # the SDK's default hides it in a menu
    return built


def _metrics_page(present: str) -> str:
    rows = [
        f"| `{name}` | {', '.join(['sensor', *labels])} | {meaning} |\n"
        for name, (labels, meaning) in METRICS.items()
        if name.removeprefix("recent_") not in RATES or name in RATES
    ]
    rows += [
        f"| `{name}` | {', '.join(labels)} | {meaning} |\n"
        for name, (labels, meaning) in WORKER_METRICS.items()
    ]
    return present.partition(_TABLE)[0] + _TABLE + "|---|---|---|\n" + "".join(rows)


def generated() -> dict[Path, str]:
    """The text of each file, by its path."""
    documents = {
        f"docs/schemas/{name}.json": kind.model_json_schema() for name, kind in _SCHEMAS.items()
    }
    documents |= {
        f"deploy/grafana/dashboards/{make.__name__}.json": _dashboard(make())
        for make in (hosts, operations, quality)
    }
    files = {
        ROOT / name: json.dumps(content, indent=1) + "\n" for name, content in documents.items()
    }
    return files | {(page := ROOT / "docs/metrics.md"): _metrics_page(page.read_text())}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
