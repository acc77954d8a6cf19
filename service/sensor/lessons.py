"""A verdict as the two learners take it."""

import contextlib
import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.classifier.verdicts import Judged
from flowgauge.service.detector.home import PRIVATE, Networks
from flowgauge.service.detector.origins import row_hashes
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.names import ANY_SITE

ANY_HOST = "*"

# Each site has its own machines at these addresses.
_LOCAL = Networks([*PRIVATE, "100.64.0.0/10", "169.254.0.0/16", "fe80::/10"])
_NOWHERE = 0x0100 << 48  # the high half of an address in 100::/8, which is not in use


@dataclass(frozen=True, eq=False)
class Lesson:
    """A verdict from another site teaches all that it would there, but about no host here."""

    verdict: Verdict
    judged: Judged
    example: Example | None
    hashes: Array  # of its records

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        records = verdict.records
        example = Example(**verdict.example.model_dump()) if verdict.example else None
        if (site := verdict.origin) and site != ANY_SITE:
            records, example = _moved_records(records, site), example and _moved(example, site)
        if example and example.peer and verdict.everywhere:
            example = replace(example, host=ANY_HOST)
        judged = Judged.of(verdict.id, verdict.label, records, verdict.everywhere)
        return cls(verdict, judged, example, row_hashes(verdict.records))


def verdict_of(command: Judge, now: float, is_learned: bool = True) -> Verdict:
    """The document that the command makes."""
    moment = float(np.nan_to_num(command.records.keys["completed"]).max(initial=0))
    facts = {"id": command.subject, "time": now, "given": command.given or now, "moment": moment}
    return Verdict.model_validate(vars(command) | facts | {"learned": is_learned})


def _moved_records(records: Records, site: str) -> Records:
    keys = records.keys.copy()
    for side in ("src", "dst"):
        high = keys[f"{side}_high"]
        is_local = _LOCAL.hold(high, keys[f"{side}_low"])
        high[is_local] = _NOWHERE | (high[is_local] ^ zlib.crc32(site.encode())) % _NOWHERE
    return replace(records, keys=keys)


def _moved(example: Example, site: str) -> Example:
    def named(host: str) -> str:
        with contextlib.suppress(ValueError):  # a peer may be a domain
            return f"{site}/{host}" if host in _LOCAL else host
        return host

    return replace(example, host=named(example.host), peer=named(example.peer))
