"""Numba, set up for kernels. It is imported when the first one is called."""

import contextlib
import os
import pickle
import secrets
import sys
import threading
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event, registry
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from flowgauge.feature_extractor.base.compiler_shortcuts import callee_options
from flowgauge.feature_extractor.base.kernel_cache import Locator, on_compile

__all__ = ["callee", "intrinsic", "kernel", "load_without_scipy", "trailing_zeros", "type_of"]

_OPTIONS = {"_nrt": False, "boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_BLAS = "scipy.linalg.cython_blas"
_CONFIGURING = threading.Lock()


def load_without_scipy() -> None:
    """For a process of our own, before it starts a thread. It saves a fifth of a second.

    Numba imports most of SciPy to see whether kernels could call BLAS, which ours never do.
    """
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]  # so that importing it fails
        registry.cpu_target.target_context.refresh()
        del sys.modules[_BLAS]


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. Without a folder for its cache, every run compiles it."""
    locator = Locator.from_function(function)
    with contextlib.suppress(OSError):
        locator.ensure_cache_path()
    jit = numba.njit(nogil=True, cache=os.access(locator.folder, os.R_OK), **_OPTIONS)
    with _CONFIGURING:  # the setting is shared with any program that imports us
        theirs = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
        dispatcher = jit(function)
        numba.config.CACHE_LOCATOR_CLASSES = theirs
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with locator.locked():
            try:
                return load_or_compile(signature)
            except (EOFError, pickle.UnpicklingError):  # a power cut has left a file short
                for path in locator.folder.glob(f"*.{locator.name}-*"):
                    path.unlink()
            except OSError:  # it is compiled, but could not be stored
                pass
            return load_or_compile(signature)

    dispatcher.compile = compile_once
    return dispatcher


def callee(function: Callable[..., Any], **options: bool) -> Any:
    """A function that only kernels call."""
    # Numba's symbols tell structs apart by a serial number, which another process gives to another
    # struct. Two cached kernels could then be linked to the same code.
    function.__qualname__ += f"_{secrets.token_hex(4)}"
    jit = numba.njit(no_cpython_wrapper=True, **_OPTIONS | callee_options() | options)
    dispatcher = jit(function)
    # Left alone, Numba compiles again for every integer width and constant it is called with.
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template_for(tuple(map(_widen, args)), kws)
    return dispatcher


def type_of(function: Any) -> Any:
    """Numba's type for a callee or an intrinsic."""
    context = registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(function)


def _widen(argument: Any) -> Any:
    argument = numba.types.unliteral(argument)
    is_signed = isinstance(argument, numba.types.Integer) and argument.signed
    return numba.int64 if is_signed else argument


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        for listener in on_compile:
            listener()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
