"""What the texts and numbers of each kind of row mean, as the columns of an event."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.names import spelling
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.protocols import codes, drafts, files, http_bodies, ntlm, tls
from flowgauge.feature_extractor.protocols.drafts import ATTACHMENT, KIND_NAMES, ROW_TEXTS
from flowgauge.feature_extractor.protocols.handshakes import (
    Certificate,
    certificate,
    ja4,
    version_name,
)
from flowgauge.feature_extractor.protocols.kerberos import KERBEROS_OPERATIONS
from flowgauge.feature_extractor.protocols.ldap import LDAP_OPERATIONS
from flowgauge.feature_extractor.protocols.pings import PAYLOAD_BYTES
from flowgauge.feature_extractor.protocols.rpc import OPERATION_NUMBER, UUID
from flowgauge.feature_extractor.protocols.shares import SHARE_NAME, SMB_OPERATION, SMB_OPERATIONS
from flowgauge.feature_extractor.protocols.transfers import BARE
from flowgauge.feature_extractor.protocols.turns import SERVER_SPOKE_FIRST, TURN_COUNT, Turn
from flowgauge.feature_extractor.text.rpc_names import interface_name, operation_name

Columns = dict[str, Any]


@dataclass(frozen=True)
class Fields:
    """Those of the rows of one kind."""

    rows: Array
    known: Array
    numbers: Array
    texts: pa.Array  # of all rows

    def raw(self, number: int) -> pa.Array:
        """Bytes, or null if they were not seen whole."""
        is_missing = self.known >> number & 1 == 0
        return self.texts.take(pa.array(self.rows * ROW_TEXTS + number, mask=is_missing))

    def text(self, number: int) -> pa.Array:
        """Printable, and null if it is empty."""
        return clean_text(self.raw(number))

    def text_or_absent(self, number: int) -> pa.Array:
        """Empty if the message was seen not to have it."""
        return pc.coalesce(self.text(number), pc.if_else(self.known >> number & 1 == 1, "", None))

    def number(self, number: int) -> pa.Array:
        """Null if it is not known."""
        return pa.array(self.numbers[:, number], mask=self.numbers[:, number] == NONE)

    def chosen(self, number: int, choices: Sequence[str | None]) -> pa.Array:
        """For a number that is a position among these."""
        return pa.array(choices, pa.string()).take(self.number(number))

    def named(self, number: int, names: Mapping[int, str | None]) -> pa.Array:
        """For a protocol's own number."""
        return _once_each(lambda code: names.get(code, str(code)), self.number(number))


def _distinct(*columns: pa.Array) -> tuple[list[tuple[Any, ...]], pa.Array]:
    """The distinct rows, and each row's place among them: null where its first column is."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        places = column.dictionary_encode("encode").indices.to_numpy()
        keys = pa.array(keys * len(keys) + places).dictionary_encode().indices.to_numpy()
        keys = keys.astype(np.int64)
    is_missing = np.asarray(columns[0].is_null())
    examples = np.full(keys.max() + 1, NONE)
    examples[keys[~is_missing]] = np.flatnonzero(~is_missing)
    is_used = examples != NONE
    values = (column.take(examples[is_used]).to_pylist() for column in columns)
    return list(zip(*values, strict=True)), pa.array((is_used.cumsum() - 1)[keys], mask=is_missing)


def _once_each(function: Callable[..., str | None], *columns: pa.Array) -> pa.Array:
    rows, places = _distinct(*columns)
    return pa.array([function(*row) for row in rows], pa.string()).take(places)


def _exchange(fields: Fields) -> Columns:
    _, offsets, content = fields.raw(ATTACHMENT).buffers()
    starts = np.frombuffer(offsets, np.int32, len(fields.rows) + 1) // Turn.dtype.itemsize
    turns = np.frombuffer(content, Turn.dtype, starts[-1])
    return {
        "server_spoke_first": fields.number(SERVER_SPOKE_FIRST),
        "turns": fields.number(TURN_COUNT),
        "turn_times": pa.ListArray.from_arrays(starts, turns["seconds"]),
        "turn_bytes": pa.ListArray.from_arrays(starts, turns["size"]),
    }


def _http(fields: Fields) -> Columns:
    return {
        "name": fields.text_or_absent(http_bodies.HOST),
        "name_port": fields.number(http_bodies.HOST_PORT),
        "method": fields.text(http_bodies.METHOD),
        "path": fields.text(http_bodies.PATH),
        "user_agent": fields.text_or_absent(http_bodies.USER_AGENT),
        "has_referrer": fields.number(http_bodies.HAS_REFERRER),
        "status": fields.number(http_bodies.STATUS),
        "content_type": spelling.media_type(fields.text(http_bodies.CONTENT_TYPE)),
        "request_bytes": fields.number(http_bodies.REQUEST_BYTES),
        "response_bytes": fields.number(http_bodies.RESPONSE_BYTES),
    }


def _certificates(ders: pa.Array, server_names: pa.Array) -> Columns:
    distinct, places = _distinct(ders)
    if not distinct:
        return {}
    parsed = zip(*(certificate(der) for (der,) in distinct), strict=True)
    columns = dict(zip(Certificate._fields, parsed, strict=True))
    for name in ("subject", "issuer"):
        columns[name] = clean_text(pa.array(columns[name], pa.string()))
    covered = pa.array(columns.pop("names"), pa.string())
    # A certificate may cover hundreds of names, so each pair is compared only once.
    pairs, pair_places = _distinct(places, server_names)
    numbers, names = zip(*pairs, strict=True)
    fits = spelling.covers(covered.take(list(numbers)), pa.array(names, pa.string()))
    described = {name: pa.array(column).take(places) for name, column in columns.items()}
    return described | {"fits_name": fits.take(pair_places)}


def _tls(fields: Fields) -> Columns:
    hello = map(fields.raw, (tls.OFFER, tls.CIPHERS, tls.EXTENSIONS, tls.ALGORITHMS))
    return {
        "name": fields.text_or_absent(tls.NAME),
        "version": _once_each(version_name, fields.number(tls.VERSION)),
        "alpn": fields.text(tls.ALPN),
        "ja4": _once_each(ja4, *hello),
        **_certificates(fields.raw(ATTACHMENT), fields.text(tls.NAME)),
    }


def _file(fields: Fields) -> Columns:
    name = spelling.rewritten(fields.text(files.FILE_NAME), (".*/", ""))
    return {
        "file_type": fields.chosen(files.FILE_TYPE, files.FILE_TYPES),
        "file_name": spelling.file_name(name),
        "file_bytes": fields.number(files.FILE_BYTES),
        "is_upload": fields.number(files.IS_UPLOAD),
        "via": fields.named(files.VIA, dict(enumerate(KIND_NAMES)) | {BARE: "tcp"}),
    }


def _smb(fields: Fields) -> Columns:
    return {
        "operation": fields.chosen(SMB_OPERATION, SMB_OPERATIONS),
        "share": spelling.share(fields.text(SHARE_NAME)),
        "file_name": spelling.file_name(fields.text(files.FILE_NAME)),
    }


def _rpc(fields: Fields) -> Columns:
    names = _once_each(lambda raw: interface_name(str(uuid.UUID(bytes_le=raw))), fields.raw(UUID))
    operations = _once_each(operation_name, names.fill_null(""), fields.number(OPERATION_NUMBER))
    return {"interface": names, "operation": operations}


def _machine(fields: Fields) -> pa.Array:
    return spelling.machine(pc.ascii_rtrim(fields.text(ntlm.MACHINE), " "))


def _logon(fields: Fields, errors: Mapping[int, str]) -> Columns:
    return {
        "account": spelling.account(fields.text(ntlm.ACCOUNT)),
        "is_success": pc.equal(fields.number(ntlm.RESULT), 0),
        "error": fields.named(ntlm.RESULT, {**errors, 0: None}),
    }


def _kerberos(fields: Fields) -> Columns:
    return _logon(fields, codes.KERBEROS_ERRORS) | {
        "operation": fields.chosen(ntlm.OPERATION, KERBEROS_OPERATIONS),
        "machine": _machine(fields),
        "service": pc.ascii_lower(fields.text(ntlm.SERVICE)),
        "cipher": fields.named(ntlm.CIPHER, codes.KERBEROS_CIPHERS),
    }


def _ntlm(fields: Fields) -> Columns:
    return _logon(fields, codes.NTLM_ERRORS) | {"machine": _machine(fields)}


def _ldap(fields: Fields) -> Columns:
    return _logon(fields, codes.LDAP_ERRORS) | {
        "operation": fields.chosen(ntlm.OPERATION, LDAP_OPERATIONS),
        "service": spelling.account(fields.text(ntlm.SERVICE)),  # a category can be a whole DN
    }


def _announcement(via: str) -> Callable[[Fields], Columns]:
    return lambda fields: {"machine": _machine(fields), "via": pa.repeat(via, len(fields.rows))}


def _ftp(fields: Fields) -> Columns:
    name = spelling.rewritten(fields.text(files.FILE_NAME), (".*/", ""))
    return {"method": pa.repeat("STOR", len(name)), "file_name": name}


DESCRIBERS: dict[int, Callable[[Fields], Columns]] = {
    drafts.EXCHANGE: _exchange,
    drafts.HTTP: _http,
    drafts.TLS: _tls,
    drafts.FILE: _file,
    drafts.SMB: _smb,
    drafts.RPC: _rpc,
    drafts.KERBEROS: _kerberos,
    drafts.NTLM: _ntlm,
    drafts.LDAP: _ldap,
    drafts.DHCP: _announcement("dhcp"),
    drafts.NETBIOS: _announcement("netbios"),
    drafts.MDNS: _announcement("mdns"),
    drafts.MAIL: lambda fields: {},
    drafts.FTP: _ftp,
    drafts.ICMP: lambda fields: {"request_bytes": fields.number(PAYLOAD_BYTES)},
}
