"""Keeps compiled kernels on disk, under a hash of all the source that went into them."""

import contextlib
import fcntl
import functools
import hashlib
import os
import pickle
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from flowgauge.feature_extractor.base import machine_code
from flowgauge.feature_extractor.base.machine_code import MachineCode

_ROOT = Path(__file__).parents[3]  # the folder that holds `flowgauge`
_OWN_IMPORT = re.compile(r"^from (flowgauge[\w.]*) import (\([^)]*\)|.*)", re.M)
_COMPILER = "flowgauge.feature_extractor.base.compiler"

on_compile: list[Callable[[], None]] = []  # each is called before a kernel is compiled


def cached(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as machine code, found or made at the first call with each set of types."""
    loaded: dict[Hashable, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if (types := _type_of(arguments)) not in loaded:
            loaded[types] = _code_for(function, types, arguments).loaded()
        return loaded[types](*arguments)

    return call


def _type_of(value: Any) -> Any:
    """It tells apart all that Numba's types do, so no code is ever given the wrong layout."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype, value.ndim, order, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_type_of, value)
    if isinstance(value, np.generic):
        return value.dtype
    return np.dtype(np.uint64) if type(value) is int and value >= 2**63 else type(value)


def _code_for(function: Any, types: Hashable, arguments: tuple[Any, ...]) -> MachineCode:
    folder = _folder(function.__module__)
    path = folder / f"{function.__name__}-{_digest(f'{function.__module__} {types}')}"
    if code := _stored(path):
        return code
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # without a folder to write to, every run compiles
            folder.mkdir(parents=True, exist_ok=True)
            # A second process waits here, and then loads what the first compiled.
            fcntl.flock(held.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
        return _stored(path) or _compiled(function, arguments, path)


def _stored(path: Path) -> MachineCode | None:
    """A file that is damaged, or still being written, counts as missing."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, packed = content[:32], content[32:]
    return pickle.loads(packed) if checksum == hashlib.sha256(packed).digest() else None


def _compiled(function: Any, arguments: tuple[Any, ...], path: Path) -> MachineCode:
    for listener in on_compile:
        listener()
    machine_code.prepare_linker()
    from flowgauge.feature_extractor.base.compiler import compile_kernel

    packed = pickle.dumps(code := compile_kernel(function, arguments))
    with contextlib.suppress(OSError):
        path.write_bytes(hashlib.sha256(packed).digest() + packed)
    return code


@functools.cache
def _folder(module: str) -> Path:
    sources = "".join(map(_text, sorted(_sources(module) | _sources(_COMPILER))))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    return Path(root, "flowgauge", _digest(_settings() + sources))


@functools.cache
def _settings() -> str:
    """Numba's own, such as `NUMBA_CPU_NAME`, change the code too."""
    names = sorted(name for name in os.environ if re.match("NUMBA_(?!CACHE_DIR)", name))
    return machine_code.platform() + str([(name, os.environ[name]) for name in names])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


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
