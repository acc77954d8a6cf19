"""Reads the labels of a file, gives each name a code, and stops at a word that could be either."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_words import ATTACK as ATTACK
from flowgauge.feature_extractor.text.label_words import (
    ATTACK_PREFIX,
    Meaning,
    meaning_of,
    spelled,
)
from flowgauge.feature_extractor.text.label_words import LONGEST_NAME as LONGEST_NAME

MOST_NAMES = 10_000
NO_LABEL = "unlabelled"
_NORMAL_CODE = 1
_SHOWN_WORDS = 12  # of each meaning, in a summary
_SYNONYMS = {
    **dict.fromkeys(["benign", "0", "0.0", "false"], NORMAL),
    **dict.fromkeys(["1", "1.0", "true"], ATTACK),
    **dict.fromkeys(["background", "unknown", "unlabelled", "unlabeled"], ""),
}


def label_name(text: str) -> str:
    """The stored spelling of a label whose meaning is settled. New ones need `given_label`."""
    name = spelled(text)
    return _SYNONYMS.get(name, name)


def given_label(text: str, attack_names: Collection[str] = ()) -> str:
    """A label that stands alone, such as a verdict. It must be known, or among `attack_names`."""
    meaning = meaning_of(text)
    is_in_use = meaning.certainty == "unfamiliar" and meaning.name in attack_names
    if meaning.certainty != "known" and not is_in_use:
        raise ValueError(
            f"{meaning.name!r} {meaning.doubt or 'is no word that flowgauge knows'}, so it is not "
            f"taken for an attack; write {NORMAL}, {ATTACK} or {ATTACK_PREFIX}{meaning.name}"
        )
    return meaning.name


def written_label(name: str) -> str:
    """A stored label in a form that is read back the same in any file."""
    return name if meaning_of(name) == Meaning("known", name) else ATTACK_PREFIX + name


def parse_mapping(text: str) -> tuple[str, str]:
    """A word and its label, from `WORD=normal`, `WORD=attack` or `WORD=unlabelled`."""
    word, _, meant = text.rpartition("=")
    if not (word := spelled(word)) or not meant.strip():
        raise ValueError(f"write WORD={NORMAL}, WORD={ATTACK} or WORD={NO_LABEL}")
    keeps_its_name = spelled(meant) == ATTACK and word != NORMAL and word[0].isalpha()
    return word, word if keeps_its_name and word not in _SYNONYMS else given_label(meant)


def checked_names(names: Sequence[str]) -> tuple[str, ...]:
    """A table of names that came from elsewhere. The first, and only the first, is empty."""
    sound = all(isinstance(name, str) and 0 < len(name) <= LONGEST_NAME for name in names[1:])
    if not sound or list(names[:1]) != [""]:
        raise ValueError("the names of the labels are damaged")
    return tuple(names)


def describe_words(words: Mapping[str, str]) -> str:
    """`LabelNames.words` on one line, such as `normal: no; attack: yes`."""
    parts = []
    for meaning in (NORMAL, ATTACK, NO_LABEL):
        if found := [word for word, meant in words.items() if meant == meaning]:
            more = f" and {len(found) - _SHOWN_WORDS:,} more" * (len(found) > _SHOWN_WORDS)
            parts.append(f"{meaning}: {', '.join(found[:_SHOWN_WORDS])}{more}")
    return "; ".join(parts)


class LabelNames:
    """Gives each name a code: 0 to no label, 1 to `normal`, and larger ones to attacks.

    An unfamiliar word names an attack only in a file that also has a word for normal. So call
    `settle` at the end of each file, and use no row of it while `is_unsettled`.
    `mapping` has the user's own labels for words, and overrides all else.
    """

    def __init__(self, mapping: Mapping[str, str] | None = None) -> None:
        self.words: dict[str, str] = {}  # each word read, as normal, attack or unlabelled
        self._mapping = mapping or {}
        self._codes = {"": 0, NORMAL: _NORMAL_CODE}
        self._unfamiliar: dict[str, str] = {}  # of this file: each word, and where it first stood
        self._has_normal = False

    @property
    def names(self) -> tuple[str, ...]:
        """By code."""
        return tuple(self._codes)

    @property
    def is_unsettled(self) -> bool:
        """Whether this file has had an unfamiliar word, and no word for normal yet."""
        return bool(self._unfamiliar) and not self._has_normal

    def code(self, name: str) -> int:
        """Of a stored name. A new one gets the next code."""
        if name not in self._codes and len(self._codes) > MOST_NAMES:
            raise ValueError(f"there are over {MOST_NAMES:,} different labels")
        return self._codes.setdefault(name, len(self._codes))

    def note(self, word: str, name: str) -> None:
        """Record for the summary how a word was read."""
        if word and len(self.words) < MOST_NAMES:
            self.words[word] = {"": NO_LABEL, NORMAL: NORMAL}.get(name, ATTACK)

    def read(self, cells: Cells, column: str, translate: Callable[[str], str] = str) -> Array:
        """The codes of a column. `translate` puts a format's own conventions into plain words."""
        texts, positions = cells.distinct(column, str)
        first_rows = np.unique(positions, return_index=True)[1]
        codes = np.empty(len(texts), np.int32)
        for position, (text, row) in enumerate(zip(texts, first_rows, strict=True)):
            place = f"{cells.source.name}: line {cells.lines[row]}"
            try:
                codes[position] = self.code(self._name(text, translate, place))
            except ValueError as error:
                raise InputError(place, str(error)) from error
        return codes.take(positions)

    def read_detailed(self, cells: Cells, verdicts: Array, column: str) -> Array:
        """Name the attacks among the verdicts from another column, where it has a name."""
        codes, is_attack = verdicts.copy(), verdicts > _NORMAL_CODE
        if column in cells and is_attack.any():
            details = cells.where(is_attack).mapped(column, self._code_of_detail)
            codes[is_attack] = np.where(details > _NORMAL_CODE, details, verdicts[is_attack])
        return codes

    def require_known(self, name: str, doubt: str) -> None:
        """Stop if this name is only a guess. `doubt` completes "it ..."."""
        if name in self._unfamiliar:
            raise _could_be_either(self._unfamiliar[name], name, doubt)

    def settle(self) -> None:
        """End a file."""
        if self.is_unsettled:
            self.require_known(next(iter(self._unfamiliar)), "is in a file with no word for normal")
        self._unfamiliar, self._has_normal = {}, False

    def _name(self, text: str, translate: Callable[[str], str], place: str) -> str:
        word = spelled(text)
        if (name := self._mapping.get(word)) is None:
            certainty, name, doubt = meaning_of(translate(text))
            if certainty == "doubtful":
                raise _could_be_either(place, word, doubt)
            if certainty == "unfamiliar":
                self._unfamiliar.setdefault(name, place)
        self._has_normal |= name == NORMAL
        self.note(word, name)
        return name

    def _code_of_detail(self, text: str) -> int:
        return self.code(meaning_of(text[:LONGEST_NAME]).name)


class IgnoredLabels(LabelNames):
    """For an input whose own labels are replaced, and so cannot be misread."""

    def read(self, cells: Cells, column: str, translate: Callable[[str], str] = str) -> Array:
        return np.zeros(len(cells), np.int32)


def _could_be_either(place: str, word: str, doubt: str) -> InputError:
    return InputError(
        place,
        f"the label {word!r} could mean normal or an attack: it {doubt}. Say which with "
        f"--label-map '{word}={NORMAL}' (or ={ATTACK}, or ={NO_LABEL}), or write {NORMAL} or "
        f"'{ATTACK_PREFIX}{word}' in the file",
    )
