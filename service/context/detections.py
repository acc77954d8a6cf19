"""The files and folders of Sigma rules, read again whenever one changes."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.stamps import stamp
from flowgauge.service.state.detections import Detection, RuleProblem

_SUFFIXES = (".yml", ".yaml")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RuleSet:
    """What the files say."""

    rules: list[Detection] = field(default_factory=list)
    problems: list[RuleProblem] = field(default_factory=list)


class RuleFiles:
    """Any thread may ask. A file that turns bad keeps the rules that it last had."""

    def __init__(self) -> None:
        self._rules, self._reading = RuleSet(), threading.Lock()
        self._stamps: dict[Path, object] = {}
        self._last_good: dict[Path, list[Any]] = {}

    def read(self, paths: Sequence[Path], strict: bool = False) -> RuleSet:
        """The same object until a file changes. If `strict`, a bad file raises `InputError`."""
        with self._reading:
            stamps = {file: stamp(file) for path in paths for file in self._files_in(path)}
            if stamps != self._stamps:
                self._rules, self._stamps = self._read_all(list(stamps), strict), stamps
                for problem in [] if strict else self._rules.problems:
                    logger.warning("%s", problem)
            return self._rules

    def _files_in(self, path: Path) -> list[Path]:
        """Hidden folders are left out: a checkout's `.github` holds YAML too."""
        if not path.is_dir():
            return [file for file in self._last_good if path in file.parents] or [path]
        found = (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
        shown = (f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts))
        return sorted(shown) or [path]

    def _read_all(self, files: list[Path], strict: bool) -> RuleSet:
        from flowgauge.service.context.sigma import read_documents, translate  # slow to import

        documents, unread = {}, []
        for file in files:
            try:
                if file.is_dir():
                    raise InputError(file, "it has no .yml file")
                documents[file] = read_documents(file)
            except InputError as error:
                if strict:
                    raise
                text = str(error).removeprefix(f"{file}: ")
                if is_used := file in self._last_good:
                    documents[file] = self._last_good[file]
                    text += "; its earlier rules stand"
                unread.append(RuleProblem(path=str(file), title="", text=text, is_used=is_used))
        self._last_good = documents
        rules, problems = translate(documents)
        return RuleSet(rules, [*unread, *problems])
