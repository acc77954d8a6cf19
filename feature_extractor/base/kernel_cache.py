"""Keeps compiled kernels on disk, under a hash of all the source that went into them.

Numba's own key is the date of the kernel's file, which misses a change in what the kernel calls.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching

_ROOT = Path(__file__).parents[3]  # the folder that holds `flowgauge`
_OWN_IMPORT = re.compile(r"^from (flowgauge[\w.]*) import (\([^)]*\)|.*)", re.M)


def cached(dispatcher: Any) -> Any:
    """The dispatcher, which caches its code if there is a folder that it may write to."""
    folder = _folder(dispatcher.py_func.__module__)
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        dispatcher._cache = _Cache(dispatcher.py_func)
        dispatcher.compile = _one_process_at_a_time(dispatcher.compile, folder)
    return dispatcher


def _one_process_at_a_time(compile_or_load: Callable[[Any], Any], folder: Path) -> Any:
    """A second process then loads what the first compiled."""

    def locked(signature: Any) -> Any:
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return compile_or_load(signature)

    return locked


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Any, file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder(self._function.__module__))

    def get_source_stamp(self) -> int:
        return 0  # the folder's name already stands for the source

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles


@functools.cache
def _folder(module: str) -> Path:
    source = numba.__version__ + "".join(map(_text, sorted(_sources(module))))
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "flowgauge" / digest


@functools.cache
def _sources(module: str) -> frozenset[Path]:
    """The file of a module and of all our modules that it imports."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        return frozenset()
    imported = (
        _sources(package) | _sources(f"{package}.{name}")
        for package, names in _OWN_IMPORT.findall(_text(path))
        for name in re.findall(r"\w+", names)
    )
    return frozenset([path]).union(*imported)


@functools.cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
