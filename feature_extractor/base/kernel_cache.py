"""Where Numba keeps a kernel: in a folder named after all the source that went into it.

Left alone, Numba would notice only changes to the kernel's own file, and would write beside it.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import platformdirs

_ROOT = Path(__file__).parents[3]  # the folder that holds `flowgauge`
_OWN_IMPORT = re.compile(r"^from (flowgauge[\w.]*) import (\([^)]*\)|.*)", re.M)
_COMPILER = "flowgauge.feature_extractor.base.compiler"

on_compile: list[Callable[[], None]] = []  # each is called whenever Numba begins to compile


class Locator(NamedTuple):
    """A cache locator, as Numba's `CACHE_LOCATOR_CLASSES` takes them."""

    folder: Path
    name: str

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str = "") -> Self:
        """Of a kernel."""
        return cls(_folder(function.__module__), function.__name__)

    def get_cache_path(self) -> str:
        """The folder."""
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        """Make the folder."""
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        """It never changes, since other source has another folder."""
        return ""

    def get_disambiguator(self) -> str:
        """No module has two kernels of one name."""
        return ""

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """A second process waits for the first, and then loads what that compiled."""
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # a read-only cache needs no lock
                lock = held.enter_context((self.folder / f"{self.name}.lock").open("w"))
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield


@functools.cache
def _folder(module: str) -> Path:
    """Numba's own settings, such as `NUMBA_OPT`, change the code too."""
    sources = map(_text, sorted(_sources(module) | _sources(_COMPILER)))
    settings = sorted(f"{n}={v}" for n, v in os.environ.items() if re.match("NUMBA_(?!CACHE)", n))
    digest = hashlib.sha256("".join([module, *settings, *sources]).encode()).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    return Path(root, "flowgauge", digest[:16])


@functools.cache
def _sources(module: str) -> frozenset[Path]:
    """The file of a module and of all our modules that it imports."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        return frozenset()
    imported: list[frozenset[Path]] = []
    for package, names in _OWN_IMPORT.findall(_text(path)):
        # The names are modules only if they come from a package.
        modules = (_sources(f"{package}.{name}") for name in re.findall(r"\w+", names))
        imported += [_sources(package)] if _sources(package) else modules
    return frozenset([path]).union(*imported)


@functools.cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
