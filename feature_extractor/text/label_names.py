"""One spelling for each label."""

from collections.abc import Callable, Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.cells import Cells

ATTACK = "attack"  # when no more is known
LONGEST_NAME, MOST_NAMES = 100, 10_000
_SYNONYMS = {
    **dict.fromkeys(["benign", "0", "0.0", "false"], NORMAL),
    **dict.fromkeys(["1", "1.0", "true"], ATTACK),
    **dict.fromkeys(["background", "unknown", "unlabelled", "unlabeled"], ""),
}


def label_name(text: str) -> str:
    name = " ".join(text.lower().split()).rstrip(",;").removesuffix(".")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"a label has at most {LONGEST_NAME} characters")
    return _SYNONYMS.get(name, name)


def checked_names(names: Sequence[str]) -> tuple[str, ...]:
    """A table of names that came from elsewhere. The first, and only the first, is empty."""
    sound = all(isinstance(name, str) and 0 < len(name) <= LONGEST_NAME for name in names[1:])
    if not sound or list(names[:1]) != [""]:
        raise ValueError("the names of the labels are damaged")
    return tuple(names)


class LabelNames:
    """Gives each name a code: 0 to no label, 1 to `normal`, and larger ones to attacks."""

    def __init__(self) -> None:
        self._codes = {"": 0, NORMAL: 1}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._codes)

    def code(self, name: str) -> int:
        if name not in self._codes and len(self._codes) > MOST_NAMES:
            raise ValueError(f"there are over {MOST_NAMES:,} different labels")
        return self._codes.setdefault(name, len(self._codes))

    def read(self, cells: Cells, column: str, spell: Callable[[str], str] = label_name) -> Array:
        return cells.mapped(column, lambda text: self.code(spell(text))).astype(np.int32)

    def read_detailed(self, cells: Cells, verdicts: Array, column: str) -> Array:
        """Name the attacks among the verdicts from another column, where it has a name."""
        details = self.read(cells, column)
        return np.where((verdicts > 1) & (details > 1), details, verdicts)
