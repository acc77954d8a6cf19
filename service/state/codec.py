"""How the service stores and sends everything: versioned MessagePack, with compressed arrays."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgpack
import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES, ROW
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.service.state import version1
from flowgauge.service.state.arrays import ExtensionReader, TooLargeError, pack_extension
from flowgauge.service.state.soundness import sound_frames, sound_records

FORMAT_VERSION = 2

Kind = TypeVar("Kind", bound=BaseModel)


class Packable(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)


class UnreadableError(ValueError):
    """Bytes that are not what they should be. The message says why."""


def pack(value: object) -> bytes:
    plain = value.model_dump() if isinstance(value, BaseModel) else value
    return bytes(msgpack.packb([FORMAT_VERSION, plain], default=pack_extension))


def is_binary(value: bytes | None) -> bool:
    """All that we pack begins with a byte that no UTF-8 does."""
    return bool(value and value[0] == 0x92)


def unpack(packed: bytes, most_bytes: float = math.inf) -> Any:
    """`most_bytes` bounds what the arrays in it may grow to."""
    try:
        version, value = msgpack.unpackb(
            packed, ext_hook=ExtensionReader(most_bytes), strict_map_key=False
        )
    except TooLargeError as error:
        raise UnreadableError(str(error)) from error
    except (ValueError, TypeError, KeyError, OSError, OverflowError, pa.ArrowException) as error:
        raise UnreadableError("it is not in flowgauge's binary format, or is damaged") from error
    if version not in range(1, FORMAT_VERSION + 1):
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


_FEATURE_NAMES = [column.name for column in FEATURES]


def _records_from(fields: dict[str, Any]) -> Records:
    """A feature that the batch does not name is missing."""
    fields = dict(fields)
    if (names := fields.pop("feature_names", version1.FEATURES)) != _FEATURE_NAMES:
        features = np.full((len(FEATURES), len(fields["keys"])), np.nan)
        features[[ROW[name] for name in names]] = fields["features"]
        fields["features"] = features
    return sound_records(Records(**fields))


PackedRecords = Annotated[
    Records,
    _checked(Records, _records_from),
    PlainSerializer(lambda records: vars(records) | {"feature_names": _FEATURE_NAMES}),
]
_FIELDS = PlainSerializer(lambda batch: vars(batch))
PackedFrames = Annotated[Frames, _checked(Frames, lambda v: sound_frames(Frames(**v))), _FIELDS]
