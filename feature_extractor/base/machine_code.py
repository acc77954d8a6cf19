"""Runs a kernel that Numba has compiled, without importing Numba, which takes half a second.

It needs only LLVM's linker, and the two small C modules in which Numba keeps its run-time helpers.
"""

import builtins
import ctypes
import functools
import importlib.machinery
import importlib.util
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding as llvm

_PREPARING = threading.Lock()


class MachineCode(NamedTuple):
    """A kernel for one set of argument types, with all that it calls."""

    object_file: bytes
    entry: str  # the symbol of a C function that takes Python's arguments
    environment: str  # the symbol through which it finds `constants`
    constants: list[Any]

    def loaded(self) -> Callable[..., Any]:
        """As a Python function. It trusts its arguments to have the right types."""
        functions = prepare_linker()
        machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(self.object_file))
        engine.finalize_object()
        environment = functions.Environment({})
        environment.consts[:] = self.constants
        pointer = ctypes.c_void_p.from_address(engine.get_global_value_address(self.environment))
        pointer.value, entry = id(environment), engine.get_function_address(self.entry)
        module = sys.modules[__name__]
        return functions.make_function(module, "kernel", "", entry, environment, (engine,))  # type: ignore[no-any-return]


@functools.cache
def numba_folder() -> Path:
    """Where Numba is installed."""
    spec = importlib.util.find_spec("numba")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


def platform() -> str:
    """All that machine code depends on, besides its source."""
    numba = (numba_folder() / "_version.py").read_text()
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return str((numba, llvm.llvm_version_info, sys.implementation.cache_tag, processor))


def prepare_linker() -> Any:
    """Tell the linker of the symbols that compiled code uses, and return Numba's function maker.

    Call it before importing Numba too, or another thread might find Numba half imported.
    """
    with _PREPARING:
        return _prepared_linker()


@functools.cache
def _prepared_linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    helpers, functions = _extension("numba._helperlib"), _extension("numba._dynfunc")
    for name, address in (helpers.c_helpers | functions.c_helpers).items():
        llvm.add_symbol(f"numba_{name}", address)
    for name, value in vars(builtins).items():
        if isinstance(value, type) and issubclass(value, BaseException):
            llvm.add_symbol(f"PyExc_{name}", id(value))
    llvm.add_symbol("_Py_NoneStruct", id(None))
    return functions


def _extension(name: str) -> Any:
    """A C module, without the package around it."""
    if "numba" in sys.modules:
        return importlib.import_module(name)
    spec = importlib.machinery.PathFinder.find_spec(name, [str(numba_folder())])
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.pop(name, None)  # or Numba, if it is imported later, would not know of it
    return module
