"""The JSON that other programs write and read. docs/schemas is generated from these."""

import ipaddress
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    create_model,
    model_validator,
)

from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX, halves
from flowgauge.feature_extractor.base.records import Records, name_code
from flowgauge.feature_extractor.base.schema import DURATION, FEATURES, VOCABULARY, Column
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, IP_PROTOCOLS
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME, LabelNames
from flowgauge.feature_extractor.text.label_words import meaning_of, spelled
from flowgauge.service.state.counts import Count, Moment
from flowgauge.service.state.messages.base import Id, SensorName

LARGEST_JSON = 64 << 10

_FIELDS_OF_LOGS = {"id.orig_h", "id_orig_h", "conn_state", "conn", "event_type"}

Word = Annotated[str, AfterValidator(spelled)]
Port = Annotated[int, Field(ge=0, le=0xFFFF)]


class _Incoming(BaseModel):
    model_config = ConfigDict(extra="allow")  # kept only so that their names can be logged

    version: Literal[1] = 1
    sensor: SensorName | None = Field(default=None, description="Otherwise the message's key")


class _Identified(_Incoming):
    id: Count | None = None
    ts: Moment | None = Field(default=None, description="Seconds since 1970; otherwise now")
    src_ip: IPvAnyAddress | None = None
    src_port: Port | None = None
    dst_ip: IPvAnyAddress | None = None
    dst_port: Port | None = None
    community_id: str | None = Field(default=None, description="Ignored, and computed anew")
    label: Word | None = Field(default=None, description="Counts in the rates, but is not learned")

    @model_validator(mode="after")
    def _has_a_feature(self) -> Self:
        # Such a row has a `duration` too, and would pass as a record with nothing else.
        if not _FIELDS_OF_LOGS.isdisjoint(self.model_extra or ()):
            raise ValueError(
                "this is a row of a log; read its topic with `flowgauge follow --topic`"
            )
        if all(getattr(self, column.name) is None for column in FEATURES):
            unknown = ", ".join(self.model_extra or ())
            raise ValueError(f"a record needs at least one feature, and has only: {unknown}")
        return self


def _field(column: Column) -> Any:
    kinds: dict[str, Any] = {
        "category": Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)],
        "rate": Annotated[float, Field(ge=0, le=1)],
        "seconds": Annotated[float, Field(ge=0, le=1e9)],
        "count": Count,
    }
    return kinds[column.kind] | None, Field(default=None, description=column.meaning)


_FEATURE_FIELDS: dict[str, Any] = {column.name: _field(column) for column in FEATURES}
JsonRecord = create_model(
    "JsonRecord",
    __base__=_Identified,
    __doc__="One connection, as a line of `flowgauge extract -o records.jsonl`.",
    **_FEATURE_FIELDS,
)


class JsonLabel(_Incoming):
    """A verdict on an incident, on a stored connection, or on the record that it carries."""

    label: Word = Field(
        description="`normal`, `attack`, a known attack or `attack:NAME`; empty withdraws"
    )
    source: Annotated[str, Field(min_length=1, max_length=200, description="Who or what judged")]
    incident: Id | None = None
    flow_id: Count | None = None
    run: Id | None = Field(default=None, description="Of the flow or record; otherwise the current")
    record: JsonRecord | None = None  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if sum(subject is not None for subject in (self.incident, self.flow_id, self.record)) != 1:
            raise ValueError("give one of incident, flow_id and record")
        return self


class DeadLetter(BaseModel):
    """A message that could not be used."""

    version: Literal[1] = 1
    topic: str
    partition: int
    offset: int
    reason: str
    value: str | None = Field(description="The start of it, if it was meant as JSON")


def records_from(rows: list[Any]) -> Records:
    """A missing id is -1."""
    blank, labels = Records.blank(len(rows)), LabelNames()
    keys, features = blank.keys, blank.features
    for number, column in enumerate(FEATURES):
        values = [getattr(row, column.name) for row in rows]
        if column.kind == "category":
            codes = {text: _code(column.name, text, blank) for text in set(values) if text}
            values = [codes.get(text) for text in values]
        features[number] = np.array(values, float)
    for key, row in zip(keys, rows, strict=True):
        key["id"], key["ts"] = (
            -1 if row.id is None else row.id,
            np.nan if row.ts is None else row.ts,
        )
        key["label"] = labels.code(_label_of(row))
        protocol = IP_PROTOCOLS.get((row.protocol_type or "").lower(), 0)
        is_v6 = isinstance(row.src_ip, ipaddress.IPv6Address)
        key["ip_protocol"] = ICMPV6 if protocol == ICMP and is_v6 else protocol
        for side in ("src", "dst"):
            if (address := getattr(row, f"{side}_ip")) is not None:
                number = int(address) | (IPV4_PREFIX if address.version == 4 else 0)
                key[f"{side}_high"], key[f"{side}_low"] = halves(number)
            if (port := getattr(row, f"{side}_port")) is not None:
                key[f"{side}_port"] = port
    keys["completed"] = keys["ts"] + np.nan_to_num(features[DURATION])
    return Records(keys, features, labels.names, blank.category_names)


def _code(feature: str, text: str, records: Records) -> int:
    known = [name.lower() for name in VOCABULARY[feature]]
    if (text := text.lower()[:LONGEST_NAME]) in known:
        return known.index(text)
    records.category_names[name_code(text)] = text
    return name_code(text)


def _label_of(row: Any) -> str:
    """A word that could mean either costs the label, not the record."""
    meaning = meaning_of(row.label or "")
    return "" if meaning.certainty == "doubtful" else meaning.name
