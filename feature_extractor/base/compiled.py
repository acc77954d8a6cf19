"""How kernels are compiled, and how their state is declared.

Kernels never allocate: their state is a `Struct`, passed by reference. That spares them
reference counting, and makes every table's cap a part of its type. Kernels are called with
positional arguments. Numba takes half a second to load, so that waits for the first call.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

# Fields are signed, since Numba turns arithmetic that mixes uint64 and int64 into floats.
I8 = Annotated[int, np.int8]
I16 = Annotated[int, np.int16]
I32 = Annotated[int, np.int32]
I64 = Annotated[int, np.int64]
F32 = Annotated[float, np.float32]
F64 = Annotated[float, np.float64]
Flag = Annotated[bool, np.bool_]

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]

NONE = -1  # no slot, no index

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64  # bytes
_LARGE_BYTES = 1 << 16
_INLINED_BYTECODE = 650  # inlining all gains 5%, and takes a third longer to compile


class Struct:
    """A C-like record.

    Arrays inside it are `Annotated[list[T], n]`, `Annotated[Bytes, n]` or, with more dimensions,
    `Annotated[Array, T, n, m]`.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        fields = [(name, _field_type(hint)) for name, hint in cls.__annotations__.items()]
        cls.dtype = np.dtype(fields, align=True)

    @classmethod
    def zeros(cls, count: int) -> Array:
        """Pages take memory only once they are used. A large struct starts on a cache line."""
        if cls.dtype.itemsize < _LARGE_BYTES:
            return np.zeros(count, cls.dtype)
        memory = np.zeros(count * cls.dtype.itemsize + CACHE_LINE, np.uint8)
        return np.frombuffer(memory, cls.dtype, count, -memory.ctypes.data % CACHE_LINE)

    @classmethod
    def within(cls, array: Array) -> Self:
        """Python's view of a lone record. Kernels get the array, which is far quicker to pass."""
        return cast(Self, array.view(np.recarray)[0])


def _field_type(hint: Any) -> np.dtype[Any]:
    if get_origin(hint) is not Annotated:
        return cast(np.dtype[Any], hint.dtype)
    base, *details = get_args(hint)
    if base is int or base is float or base is bool:
        return cast(np.dtype[Any], np.dtype(details[0]))
    if get_origin(base) is list:
        return np.dtype((_field_type(get_args(base)[0]), tuple(details)))
    if base is Bytes:
        return np.dtype((np.uint8, tuple(details)))
    return np.dtype((_field_type(details[0]), tuple(details[1:])))


class _Deferred:
    """Stands in for a function of Numba's, which is made from `compiler` when first needed."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    @functools.cached_property
    def _made(self) -> Any:
        return self._make(_compiler())

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return _compiler().type_of(self._made)

    def __call__(self, *arguments: Any) -> Any:
        return self._made(*arguments)


def _compiler() -> Any:
    from flowgauge.feature_extractor.base import compiler

    return compiler


def inner(function: Function) -> Function:
    """Compile a function that only kernels call."""
    inline = len(function.__code__.co_code) <= _INLINED_BYTECODE
    return cast(Function, _Deferred(lambda numba: numba.callee(function, forceinline=inline)))


def inlined(function: Function) -> Function:
    """As `inner`, but inlined however long it is. For one that is called for every packet."""
    return cast(Function, _Deferred(lambda numba: numba.callee(function, forceinline=True)))


def hot(function: Function) -> Function:
    """As `inner`, but inlined and without bounds checks. Only for indices of our own making."""
    options = {"boundscheck": False, "forceinline": True}
    return cast(Function, _Deferred(lambda numba: numba.callee(function, **options)))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`. The function should import what it needs of Numba itself."""
    return _Deferred(lambda numba: numba.intrinsic(function))


trailing_zeros: Any = _Deferred(lambda numba: numba.trailing_zeros)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, _Deferred(lambda numba: numba.kernel(function)))
