"""Spares Numba work on functions that only kernels call, and so shortens a first run.

It overrides methods that Numba does not document, so it applies only to versions that were tried.
With any other, the same kernels compile the ordinary way.
"""

import functools
from types import SimpleNamespace
from typing import Any

import numba

_TRIED = ("0.68.",)


def callee_options() -> dict[str, Any]:
    """For `numba.njit`."""
    return {"pipeline_class": _compiler()} if numba.__version__.startswith(_TRIED) else {}


@functools.cache
def _compiler() -> type:
    from numba.core import codegen, compiler

    class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
        """Its code is linked into its callers', so it needs no machine code of its own."""

        codegen = SimpleNamespace(set_env=lambda name, environment: None)  # nor a place for that

        def _optimize_final_module(self) -> None:
            """The kernel is optimised as a whole, and need not be at every depth of calls."""

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class Compiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = Library(self.state.targetctx.codegen(), function.__name__)
            return super().compile_extra(function)

    return Compiler
