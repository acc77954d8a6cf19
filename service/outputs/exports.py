"""The forms in which intrusions leave: for a ticket, a firewall, or another program."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from flowgauge.service.detector.intrusions.intrusion import IntrusionInFull
from flowgauge.service.outputs.markdown import markdown
from flowgauge.service.outputs.stix import stix_bundle
from flowgauge.service.state.names import ExportFormat

# A name comes from the network, and a firewall must not read a wildcard or a rule into it.
_PLAIN = re.compile(r"[0-9a-z_:][0-9a-z_.:-]*")


class Export(NamedTuple):
    """One form."""

    write: Callable[[Sequence[IntrusionInFull]], str]
    media_type: str
    suffix: str


def _listing(*kinds: str) -> Callable[[Sequence[IntrusionInFull]], str]:
    def write(intrusions: Sequence[IntrusionInFull]) -> str:
        found = [one for intrusion in intrusions for one in intrusion.observables]
        values = dict.fromkeys(one.value for kind in kinds for one in found if one.kind == kind)
        return "".join(f"{value}\n" for value in values if _PLAIN.fullmatch(value))

    return write


EXPORTS: dict[ExportFormat, Export] = {
    "json": Export(
        lambda intrusions: "".join(f"{json.dumps(asdict(one))}\n" for one in intrusions),
        "application/x-ndjson",
        ".jsonl",
    ),
    "markdown": Export(lambda many: "\n".join(map(markdown, many)), "text/markdown", ".md"),
    "list": Export(_listing("address", "domain"), "text/plain", ".txt"),
    "addresses": Export(_listing("address"), "text/plain", ".txt"),
    "stix": Export(
        lambda intrusions: json.dumps(stix_bundle(intrusions), indent=1) + "\n",
        "application/stix+json;version=2.1",
        ".stix.json",
    ),
}


def format_of(path: Path | None) -> ExportFormat:
    """By how a file's name ends."""
    name = path.name.lower() if path else ""
    return next((form for form, export in EXPORTS.items() if name.endswith(export.suffix)), "json")
