"""How the service stores and sends everything: versioned MessagePack, with compressed arrays."""

import functools
import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgpack
import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from flowgauge.feature_extractor.base.compiled import Array, Struct, with_zeroed_padding
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.service.state.soundness import sound_frames, sound_records

FORMAT_VERSION = 1
_ARRAY = 1  # our MessagePack extension type
_PLAIN_TYPES = {"|b1", "|u1", "|i1", "<i2", "<i4", "<u4", "<i8", "<f4", "<f8"}

Kind = TypeVar("Kind", bound=BaseModel)


class Packable(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)


class UnreadableError(ValueError):
    """Bytes that are not what they should be. The message says why."""


def pack(value: object) -> bytes:
    plain = value.model_dump() if isinstance(value, BaseModel) else value
    return bytes(msgpack.packb([FORMAT_VERSION, plain], default=_pack_array))


def is_binary(value: bytes | None) -> bool:
    """All that we pack begins with a byte that no UTF-8 does."""
    return bool(value and value[0] == 0x92)


def unpack(packed: bytes, most_bytes: float = math.inf) -> Any:
    """`most_bytes` bounds what the arrays in it may grow to."""

    def unpack_array(_: int, content: bytes) -> Array:
        nonlocal most_bytes
        kind, shape, compressed = msgpack.unpackb(content)
        dtype = _dtype_called(kind)
        size = dtype.itemsize * math.prod(map(abs, shape))
        if (most_bytes := most_bytes - size) < 0:
            raise UnreadableError("it unpacks to more than the limit")
        return np.frombuffer(pa.decompress(compressed, size, "zstd"), dtype).reshape(shape)

    try:
        version, value = msgpack.unpackb(packed, ext_hook=unpack_array, strict_map_key=False)
    except UnreadableError:
        raise
    except (ValueError, TypeError, KeyError, OSError, OverflowError) as error:
        raise UnreadableError("it is not in flowgauge's binary format, or is damaged") from error
    if version != FORMAT_VERSION:
        raise UnreadableError(
            f"its format is version {version!s:.20}; upgrade flowgauge to read it"
        )
    return value


def unpack_as(kind: type[Kind], packed: bytes) -> Kind:
    return kind.model_validate(unpack(packed))


def first_fault(error: ValidationError) -> str:
    return describe_fault(error.errors(include_input=False, include_url=False)[0])


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One line, without the input, which may be huge or secret."""
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{place:.200}: {message:.300}" if place else message


def _pack_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"cannot pack {type(value)}")
    content = with_zeroed_padding(value).reshape(-1).view(np.uint8)
    compressed = memoryview(pa.compress(content, "zstd"))
    return msgpack.ExtType(_ARRAY, msgpack.packb([_name_of(value.dtype), value.shape, compressed]))


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    structs = (kind.__name__ for kind in Struct.__subclasses__() if kind.dtype == dtype)
    return next(structs) if dtype.names else dtype.str


def _dtype_called(name: str) -> np.dtype[Any]:
    if name in _PLAIN_TYPES:
        return np.dtype(name)
    return {kind.__name__: kind.dtype for kind in Struct.__subclasses__()}[name]


def _checked(kind: type, make: Any) -> PlainValidator:
    def validate(value: Any) -> Any:
        try:
            return value if isinstance(value, kind) else make(value)
        except (TypeError, KeyError, AttributeError, IndexError) as error:
            raise ValueError(f"unsound {kind.__name__.lower()}") from error

    return PlainValidator(validate)


class ByState:
    """In `Annotated`: packs a class through its own `state` and `restored`."""

    @staticmethod
    def __get_pydantic_core_schema__(kind: Any, handler: Any) -> Any:
        serializer = PlainSerializer(lambda value: value.state())
        return handler.generate_schema(Annotated[Any, _checked(kind, kind.restored), serializer])


_FIELDS = PlainSerializer(lambda batch: vars(batch))
PackedRecords = Annotated[
    Records, _checked(Records, lambda v: sound_records(Records(**v))), _FIELDS
]
PackedFrames = Annotated[Frames, _checked(Frames, lambda v: sound_frames(Frames(**v))), _FIELDS]
