"""Numba, set up for kernels. It is imported only when one has to be compiled."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from flowgauge.feature_extractor.base.machine_code import MachineCode

__all__ = ["callee", "compile_kernel", "intrinsic", "trailing_zeros", "type_of"]

_OPTIONS = {"_nrt": False, "boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...]) -> MachineCode:
    """For arguments of these types. It releases the GIL."""
    dispatcher, types = (
        numba.njit(nogil=True, **_OPTIONS)(function),
        tuple(map(numba.typeof, arguments)),
    )
    dispatcher.compile(types)
    result = dispatcher.overloads[types]
    if result.library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} uses a global array of over a megabyte; pass it in")
    return MachineCode(
        result.library._get_compiled_object(),
        result.fndesc.llvm_cpython_wrapper_name,
        result.fndesc.env_name,
        result.environment.consts,
    )


def callee(function: Callable[..., Any], **options: bool) -> Any:
    """A function that only kernels call."""
    jit = numba.njit(no_cpython_wrapper=True, pipeline_class=_CalleeCompiler, **_OPTIONS | options)
    dispatcher = jit(function)
    # Left alone, Numba compiles again for every integer width and constant it is called with.
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template_for(tuple(map(_widen, args)), kws)
    return dispatcher


def type_of(function: Any) -> Any:
    """Numba's type for a callee or an intrinsic."""
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(function)


def _widen(argument: Any) -> Any:
    argument = numba.types.unliteral(argument)
    is_signed = isinstance(argument, numba.types.Integer) and argument.signed
    return numba.int64 if is_signed else argument


class _CalleeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Its code is linked into its callers', so it needs no machine code of its own."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # nor a place for that

    def _optimize_final_module(self) -> None:
        """The kernel is optimised as a whole. Numba would do it again at every depth of calls."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)
