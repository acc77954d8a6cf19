"""The asset file and the indicator lists together, read again whenever one changes."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.assets import ROLES, read_assets
from flowgauge.service.context.indicators import MOST_INDICATORS, IndicatorList, read_indicators
from flowgauge.service.context.stamps import stamp
from flowgauge.service.detector.behaviour.context import Context, Role
from flowgauge.service.detector.identities import Asset

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileReport:
    """How the reading of one file went."""

    path: str
    entries: int
    problems: list[str]


@dataclass(frozen=True, eq=False)
class Known:
    """What the files say."""

    assets: list[Asset] = field(default_factory=list)
    bad_networks: dict[str, str] = field(default_factory=dict)  # each with its list's name
    bad_domains: dict[str, str] = field(default_factory=dict)
    files: list[FileReport] = field(default_factory=list)

    def assets_at(self, sensor: str | None) -> list[Asset]:
        """The rows for every site, and then those for this one alone."""
        own = [asset for asset in self.assets if asset.sensor in (None, sensor and sensor.lower())]
        return sorted(own, key=lambda asset: asset.sensor is not None)

    def context_for(self, sensor: str | None = None) -> Context:
        """As the detector takes it."""
        roles: dict[str, list[Role]] = {}
        for asset in self.assets_at(sensor):
            if judged := [role for role in ROLES if role in asset.roles]:
                roles[asset.address] = sorted({*roles.get(asset.address, []), *judged})
        return Context(roles, self.bad_networks, self.bad_domains)


class ContextFiles:
    """Any thread may ask. A file that turns bad keeps what it last said, and is reported."""

    def __init__(self) -> None:
        self._known, self._reading = Known(), threading.Lock()
        self._stamps: list[tuple[Path, object]] = []
        self._last_good: dict[Path, Any] = {}

    def read(self, assets: Path | None, indicators: Sequence[Path], strict: bool = False) -> Known:
        """The same object until a file changes. If `strict`, a bad file raises `InputError`."""
        with self._reading:
            stamps = [(path, stamp(path)) for path in filter(None, [assets, *indicators])]
            if stamps != self._stamps:
                self._known, self._stamps = self._read_all(assets, indicators, strict), stamps
            return self._known

    def _read_all(self, assets: Path | None, indicators: Sequence[Path], strict: bool) -> Known:
        known = Known()

        def read_one(path: Path, reader: Callable[[Path], Any], empty: Any) -> Any:
            try:
                if self._last_good.get(path) and path.is_file() and not path.stat().st_size:
                    raise InputError(path, "it has no bytes, as after a failed download")
                content = self._last_good[path] = reader(path)
                problems = getattr(content, "problems", [])
            except InputError as error:
                if strict:
                    raise
                content = self._last_good.get(path, empty)
                problems = [f"{str(error).removeprefix(f'{path}: ')}; its earlier entries stand"]
            known.files.append(FileReport(str(path), len(content), problems))
            for problem in problems:
                logger.warning("%s: %s", path, problem)
            return content

        def read_within_limit(path: Path) -> IndicatorList:
            listed = read_indicators(path)
            if len(listed) + len(known.bad_networks) + len(known.bad_domains) > MOST_INDICATORS:
                raise InputError(path, f"the lists have over {MOST_INDICATORS:,} indicators in all")
            return listed

        if assets:
            known.assets.extend(read_one(assets, read_assets, []))
        for path in indicators:
            listed = read_one(path, read_within_limit, IndicatorList())
            known.bad_networks.update(dict.fromkeys(sorted(listed.networks), path.name))
            known.bad_domains.update(dict.fromkeys(sorted(listed.domains), path.name))
        return known
