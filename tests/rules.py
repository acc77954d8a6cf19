"""Sigma rules for tests."""

from pathlib import Path

import yaml

from flowgauge.service.context.sigma import translate

EXAMPLES = Path(__file__).parents[1] / "docs" / "detections"


def rule(selection, source="conn", title="Test", condition="selection", **more):
    logsource = {"product": "zeek", "service": source} if isinstance(source, str) else source
    detection = {"selection": selection, **more.pop("others", {}), "condition": condition}
    return {"title": title, "logsource": logsource, "detection": detection, **more}


def correlation(counted, kind, group_by, timespan="1m", **condition):
    body = {"type": kind, "rules": ["counted"], "group-by": group_by, "timespan": timespan}
    whole = {"title": "Many", "correlation": body | {"condition": condition}}
    return [counted | {"name": "counted"}, whole]


def translated(*documents):
    return translate({Path("rules.yml"): list(documents)})


def write_rules(path, *documents):
    path.write_text(yaml.safe_dump_all(documents))
    return path
