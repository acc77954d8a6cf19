"""How the service stores and sends everything: versioned MessagePack, with compressed arrays.

A stored class whose fields changed meaning after version N has a class method
`from_versionN(stored)`, which turns the plain fields of that version into those of the next. The
methods run in order from the version that was stored, and outer classes before those in their
fields.
"""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

import msgpack
import numpy as np
import pyarrow as pa
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FEATURES, ROW
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.service.state import version1
from flowgauge.service.state.arrays import ExtensionReader, TooLargeError, pack_extension
from flowgauge.service.state.soundness import sound_frames, sound_records

FORMAT_VERSION = 3

Kind = TypeVar("Kind", bound=BaseModel)


class Packable(BaseModel):
    """Anything that is stored or sent. Its fields' names are the format."""

    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any, info: ValidationInfo) -> Any:
        return _migrated(cls, stored, info) if info.context else stored


class Sealable(Packable):
    """One that is both stored and sent, and so would be packed twice."""

    _packed: bytes | None = None

    def seal(self, packed: bytes | None = None) -> bytes:
        """From here on `pack` gives these same bytes, so it must be neither changed nor copied."""
        self._packed = packed or pack(self)
        return self._packed


class UnreadableError(ValueError):
    """Bytes that are not what they should be. The message says why."""


class LaterVersionError(UnreadableError):
    """Sound bytes, written by a later flowgauge."""


class Unpacked(NamedTuple):
    """A plain value, and the format version in which it was written."""

    version: int
    value: Any

    def validated(self, validate: Callable[..., Kind]) -> Kind:
        """Migrate and check it with one of pydantic's `validate` functions."""
        return validate(self.value, context=self.version if self.version < FORMAT_VERSION else None)


def pack(value: object) -> bytes:
    """A model or a plain value, in today's format."""
    if isinstance(value, Sealable) and value._packed:
        return value._packed
    plain = value.model_dump() if isinstance(value, BaseModel) else value
    return bytes(msgpack.packb([FORMAT_VERSION, plain], default=pack_extension))


def is_binary(value: bytes | None) -> bool:
    """All that we pack begins with a byte that no UTF-8 does."""
    return bool(value and value[0] == 0x92)


def unpack_versioned(packed: bytes, most_bytes: float = math.inf) -> Unpacked:
    """`most_bytes` bounds what the arrays in it may grow to."""
    try:
        version, value = msgpack.unpackb(
            packed, ext_hook=ExtensionReader(most_bytes), strict_map_key=False
        )
    except TooLargeError as error:
        raise UnreadableError(str(error)) from error
    except (ValueError, TypeError, KeyError, OSError, OverflowError, pa.ArrowException) as error:
        raise UnreadableError("it is not in flowgauge's binary format, or is damaged") from error
    if not isinstance(version, int) or version < 1:
        raise UnreadableError("it is not in flowgauge's binary format, or is damaged")
    if version > FORMAT_VERSION:
        raise LaterVersionError(f"its format is version {version}; upgrade flowgauge to read it")
    return Unpacked(version, value)


def unpack(packed: bytes) -> Any:
    """The plain value as it was written, without any migration."""
    return unpack_versioned(packed).value


def unpack_as(kind: type[Kind], packed: bytes) -> Kind:
    """Read a model of any format version."""
    return unpack_versioned(packed).validated(kind.model_validate)


def first_fault(error: ValidationError) -> str:
    """The first of its faults, as one line."""
    return describe_fault(error.errors(include_input=False, include_url=False)[0])


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One line, without the input, which may be huge or secret."""
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{place:.200}: {message:.300}" if place else message


def _migrated(kind: type, stored: Any, info: ValidationInfo) -> Any:
    if not info.context or not isinstance(stored, dict):
        return stored
    try:
        for version in range(info.context, FORMAT_VERSION):
            if migrate := getattr(kind, f"from_version{version}", None):
                stored = migrate(stored)
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"unsound {kind.__name__.lower()} of version {info.context}") from error
    return stored


def _checked(kind: type, make: Any) -> PlainValidator:
    def validate(value: Any, info: ValidationInfo) -> Any:
        try:
            return value if isinstance(value, kind) else make(_migrated(kind, value, info))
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
