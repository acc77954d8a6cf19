"""The kinds of field that a rule may read, and how each is made from a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.schema import DST_PACKETS, FLAG, ROW
from flowgauge.feature_extractor.base.services import FLAGS, S0, TCP
from flowgauge.service.detector.detections.columns import Column
from flowgauge.service.detector.detections.rows import DIRECTIONS, Reader, Rows

# Under Zeek's names, what a port suggests where a record does not name the protocol.
_BY_PORT = {
    21: "ftp", 22: "ssh", 23: "telnet", 25: "smtp", 53: "dns", 67: "dhcp", 80: "http", 88: "krb",
    110: "pop3", 123: "ntp", 135: "dce_rpc", 139: "smb", 143: "imap", 161: "snmp", 389: "ldap",
    443: "ssl", 445: "smb", 502: "modbus", 514: "syslog", 587: "smtp", 1080: "socks",
    1812: "radius", 1883: "mqtt", 3306: "mysql", 3389: "rdp", 5060: "sip", 5432: "postgresql",
    5900: "rfb", 20000: "dnp3",
}  # fmt: skip
_NAMED = {name: "ssl" if name == "tls" else name for name in APPLICATIONS[3:]}
_SERVICES = tuple(dict.fromkeys([*_NAMED.values(), *_BY_PORT.values()]))


class Field(NamedTuple):
    """What a rule may name."""

    kind: Literal["text", "number", "flag", "address"]
    read: Reader
    vocabulary: Sequence[str] = ()  # all the values that it can have, if they are few
    is_list: bool = False
    is_lower: bool = False  # kept in lower case, however it was sent
    is_final: bool = False  # unknown until its connection has ended
    # Text that looks like the first can never be in it, for the reason that is the second.
    never: tuple[str, str] | None = None


def address(side: str) -> Field:
    """Of `src` or `dst`."""
    return Field("address", lambda rows: Column.of_addresses(*rows.end(side)))


def number(name: str, unknown: int = NONE) -> Field:
    """A column of the keys or the table."""
    return Field("number", lambda rows: Column.of_numbers(n := rows.number(name), n == unknown))


def feature(name: str) -> Field:
    """Of a connection."""
    row = ROW[name]
    return Field("number", lambda r: Column.of_numbers(r.records.features[row]), is_final=True)


def text(name: str) -> Field:
    """A column of the metadata or the table. Zeek leaves out what an event has as empty."""

    def read(rows: Rows) -> Column:
        values = rows.detail(name)
        return Column.of_values(pc.if_else(pc.equal(values, ""), None, values))

    return Field("text", read)


def flag(name: str) -> Field:
    """A column of the table."""

    def read(rows: Rows) -> Column:
        return Column.of_numbers(rows.detail(name).cast(pa.float64()).to_numpy(False))

    return Field("flag", read)


def named(name: str, names: Mapping[int, str]) -> Field:
    """The name of a number."""
    codes = _look_up(names, list(names.values()))

    def read(rows: Rows) -> Column:
        return Column.of_codes(codes(rows.number(name)), list(names.values()))

    return Field("text", read, tuple(names.values()))


def renamed(name: str, names: Mapping[str, str]) -> Field:
    """A column of the table, in other words."""

    def read(rows: Rows) -> Column:
        codes = pc.index_in(rows.detail(name), pa.array(list(names))).fill_null(NONE)
        return Column.of_codes(codes.to_numpy(), list(names.values()))

    return Field("text", read, tuple(names.values()))


def novel(name: str, kind: Literal["number", "flag"]) -> Field:
    """One of `novelty.FIELDS`."""
    return Field(kind, lambda rows: Column.of_numbers(rows.novel[name]))


def role(side: str) -> Field:
    """By the asset file."""

    def read(rows: Rows) -> Column:
        ends = rows.column(f"{side}_ip")
        return Column.of_lists(rows.assets.roles(*ends.halves).take(ends.codes))

    return Field("text", read, is_list=True)


def at_home(*directions: str) -> Field:
    """Of the end that is at home in these directions."""
    wanted = [DIRECTIONS.index(direction) for direction in directions]
    return Field("flag", lambda rows: Column.of_numbers(np.isin(rows.directions(), wanted) * 1.0))


def end_name(side: str) -> Field:
    """By the asset file, or else what the traffic calls the responder."""

    def read(rows: Rows) -> Column:
        ends = rows.column(f"{side}_ip")
        names = rows.assets.names(*ends.halves).take(ends.codes)
        is_called = side == "dst" and rows.kind != "dns"
        return Column.of_values(pc.coalesce(names, rows.detail("name")) if is_called else names)

    return Field("text", read)


def _look_up(names: Mapping[int, str], vocabulary: Sequence[str]) -> Callable[[Array], Array]:
    table = np.full(max(names) + 3, NONE, np.int16)  # with a place for less, and one for more
    table[[number + 1 for number in names]] = list(map(vocabulary.index, names.values()))
    return lambda numbers: table.take(numbers + 1, mode="clip")


_service_of_port = _look_up(_BY_PORT, _SERVICES)
_service_of_application = _look_up({APPLICATIONS.index(a): s for a, s in _NAMED.items()}, _SERVICES)


def _service(rows: Rows) -> Column:
    applications = rows.number("application")
    is_unnamed = (applications == APPLICATIONS.index("other")) | (applications == 0)
    by_port = _service_of_port(rows.number("dst_port"))
    by_name = _service_of_application(applications)
    return Column.of_codes(np.where(is_unnamed, by_port, by_name), _SERVICES)


def _state(rows: Rows) -> Column:
    """KDD gives SF for all that is not TCP, where Zeek gives S0 if no reply came."""
    features = rows.records.features
    is_unanswered = (rows.number("ip_protocol") != TCP) & (features[DST_PACKETS] == 0)
    codes = np.where(is_unanswered, S0, np.nan_to_num(features[FLAG], nan=NONE))
    return Column.of_codes(np.where(codes < len(FLAGS), codes, NONE).astype(np.int8), FLAGS)


def _answers(rows: Rows) -> Column:
    assert rows.table is not None
    return Column.of_lists(rows.table["answers"].combine_chunks())


def _domain(rows: Rows) -> Column:
    assert rows.domains is not None
    return rows.domains


def _uri(rows: Rows) -> tuple[Column, Column]:
    """Proxies log the whole URL and servers the path, and rules are written for both."""
    paths = rows.detail("path")
    urls = pc.binary_join_element_wise("http://", rows.detail("name"), paths, "")
    return Column.of_values(paths), Column.of_values(urls)


def _extension(rows: Rows) -> Column:
    found = pc.extract_regex(rows.detail("path"), r"\.(?P<extension>[^./]+)$")
    return Column.of_values(pc.struct_field(found, 0))


def _share_path(rows: Rows) -> Column:
    """Only the share is kept, so the server is written as its address."""
    is_pipe = pc.equal(rows.detail("operation"), "pipe")
    shares = pc.coalesce(rows.detail("share"), pc.if_else(is_pipe, "IPC$", None))
    ends = rows.column("dst_ip")
    servers = ends.text.take(ends.codes)
    return Column.of_values(pc.binary_join_element_wise("\\", servers, shares, "\\"))


_NO_QUERY = r"[=&]|\\\?", "a URL's query is never read"
_BARE_NAME = r"\.$|://", "a name is kept without a scheme or a closing dot"

NAME = Field("text", lambda rows: rows.names, is_lower=True, never=_BARE_NAME)
DOMAIN = NAME._replace(read=_domain)
DIRECTION = Field("text", lambda rows: Column.of_codes(rows.directions(), DIRECTIONS), DIRECTIONS)
SERVICE = Field("text", _service, _SERVICES)
STATE = Field("text", _state, FLAGS, is_final=True)
ANSWERS = Field("address", _answers, is_list=True)
PATH = text("path")._replace(never=_NO_QUERY)
URI = Field("text", _uri, never=_NO_QUERY)
EXTENSION = Field("text", _extension)
SHARE_PATH = Field("text", _share_path)
