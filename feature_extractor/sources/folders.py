"""Which files of a folder are read: a folder as Zeek, Suricata or tcpdump leaves it."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.source import Source

# Where Zeek and Suricata put files out of the traffic. Anyone could send one that looks like a log.
CARVED_FILES = ("extract_files", "filestore")


class Kind(IntEnum):
    """Of input. In a folder that has several, the earlier is preferred."""

    CAPTURE, LOG, TABLE = range(3)


@dataclass(frozen=True)
class Folder:
    """The files to read, all of one kind, and what was left out."""

    kind: Kind
    files: list[Path]
    left_out: Counter[str]  # by what they are called, without dates and numbers
    warnings: list[str]


def survey(folder: Path, kind_of: Callable[[Source], Kind | None]) -> Folder:
    """Only one kind is read, since a sensor's captures and its logs show the same traffic.

    It is the kind nearest the top, and tables count only where there is nothing else.
    """
    kinds: dict[Path, Kind] = {}
    left_out: Counter[str] = Counter()
    warnings: list[str] = []
    unknown: list[Path] = []
    first_with: dict[bytes, Path] = {}
    for file in _files_under(folder, set(), warnings):
        try:
            with Source(file) as source:
                kind, head = kind_of(source), source.head
        except InputError as error:
            warnings.append(f"{error}; left out")
            continue
        if kind is None:
            left_out[_family(file) if head else "empty"] += 1
            unknown += [file] * bool(head)
            warnings += [f"{file}: {source.damage}; left out"] * bool(source.damage)
        elif _is_copy(file, first_with.setdefault(hashlib.sha256(head).digest(), file)):
            left_out["compressed copy"] += 1
        else:
            kinds[file] = kind
    if not kinds:
        found = warnings[0] if warnings else ", ".join(left_out) or "no files"
        raise InputError(
            folder, f"the folder has no capture, flow log or table (found: {found:.300})"
        )
    best = kinds[min(kinds, key=lambda f: (kinds[f] == Kind.TABLE, len(f.parts), kinds[f]))]
    others = [file for file, kind in kinds.items() if kind != best]
    left_out.update(map(_family, others))
    # Zeek leaves many other logs beside ours. Elsewhere an unknown file is worth a warning.
    if others := others + unknown * (best != Kind.LOG):
        more = f" with {len(others) - 1:,} more like it" * (len(others) > 1)
        warnings.append(f"{others[0]}: not a {best.name.lower()}; left out{more}")
    return Folder(best, [file for file, kind in kinds.items() if kind == best], left_out, warnings)


def _files_under(folder: Path, seen: set[Path], warnings: list[str]) -> Iterator[Path]:
    """In order of name. Links are followed, as Zeek's `current` is one, but nothing comes twice."""
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: _in_number_order(entry.name))
    except OSError as error:
        warnings.append(f"{folder}: {(error.strerror or 'cannot be read').lower()}; left out")
        return
    seen.add(Path(os.path.realpath(folder)))
    for entry in entries:
        if entry.name.startswith(".") or (real := Path(os.path.realpath(entry))) in seen:
            continue
        seen.add(real)
        if entry.is_dir() and entry.name not in CARVED_FILES:
            yield from _files_under(entry, seen, warnings)
        elif entry.is_file():
            yield entry


def _in_number_order(name: str) -> str:
    """So that tcpdump's cap2 comes before cap10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _is_copy(file: Path, earlier: Path) -> bool:
    """Of a file that begins the same, as when one is being compressed or was unpacked beside it."""
    return file != earlier and file.with_suffix("") == earlier


def _family(file: Path) -> str:
    return re.sub(r"[-_]?\d[\d:_-]{3,}.*", "", file.name.split(".")[0])[:40] or "other"
