"""Reads claims about home hosts out of a batch's events and DNS answers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.events import detail
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.claims import Claim
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.spans import merged_spans

_CLAIMING = pa.array(["dhcp", "netbios", "mdns", "kerberos", "ntlm", "mail"])
_LONGEST = 100  # characters
_NOBODY = pa.array(["", "anonymous", "anonymous logon"])
_DNS_PORT = 53


def claims_in(records: Records, home: Home) -> pa.Table | None:
    """As spans of `high`, `low`, `kind`, `value` and `basis`."""
    parts = [
        *(_of_events(records.events) if records.events else []),
        *(_of_answers(records.dns, home) if records.dns else []),
    ]
    if not parts:
        return None
    claims = pa.concat_tables(parts)
    is_home = home.hold(claims["high"].to_numpy(), claims["low"].to_numpy())
    claims = claims.filter(is_home & ~np.isnan(claims["first_seen"].to_numpy()))
    return merged_spans(claims) if len(claims) else None


def spelt_claims(claims: pa.Table | None) -> list[Claim]:
    """With their addresses as text."""
    if claims is None:
        return []
    addresses = format_addresses(claims["high"].to_numpy(), claims["low"].to_numpy())
    columns = (column.to_pylist() for column in [addresses, *claims.columns[2:]])
    return [Claim(*row) for row in zip(*columns, strict=True)]


def _of_events(events: pa.Table) -> Iterator[pa.Table]:
    is_tunnel = pc.and_(
        pc.equal(detail(events, "method"), "CONNECT"), pc.equal(detail(events, "status"), 200)
    )
    yield from _claims(events, is_tunnel, "dst", "role", "proxy", "http")
    if not len(events := events.filter(pc.is_in(events["kind"], _CLAIMING))):
        return
    basis, account = events["kind"].combine_chunks(), detail(events, "account")
    is_success = detail(events, "is_success")
    # Kerberos always says how it went. A feed may not show that of NTLM.
    is_logon = pc.coalesce(is_success, pc.equal(basis, "ntlm"))
    is_machine = pc.ends_with(account, "$")
    is_user = pc.and_(is_logon, pc.invert(is_machine))
    yield from _claims(events, is_user, "src", "user", account, basis)
    gave_a_ticket = pc.and_(pc.equal(basis, "kerberos"), is_success)
    is_own = pc.and_(gave_a_ticket, is_machine)
    yield from _claims(events, is_own, "src", "name", pc.utf8_rtrim(account, "$"), basis)
    machine = detail(events, "machine")
    yield from _claims(events, pc.is_valid(machine), "src", "name", machine, basis)
    yield from _claims(events, gave_a_ticket, "dst", "role", "domain_controller", basis)
    yield from _claims(events, pc.equal(basis, "mail"), "dst", "role", "mail_server", "smtp")


def _of_answers(dns: pa.Table, home: Home) -> Iterator[pa.Table]:
    """Only a home resolver's word is taken for a home address."""
    is_local = home.hold(dns["dst_high"].to_numpy(), dns["dst_low"].to_numpy())
    is_answer = (
        is_local & (dns["dst_port"].to_numpy() == _DNS_PORT) & (dns["rcode"].to_numpy() == 0)
    )
    if not is_answer.any():
        return
    yield from _claims(dns, is_answer, "dst", "role", "resolver", "dns")
    answers = dns["answers"].combine_chunks()
    if not len(packed := answers.flatten()):
        return
    halves = np.frombuffer(packed.buffers()[1], ">i8").reshape(-1, 2)[packed.offset :][
        : len(packed)
    ]
    high, low = np.ascontiguousarray(halves.T, np.int64)
    rows = answers.value_parent_indices().to_numpy()
    if (is_named := is_answer[rows] & home.hold(high, low)).any():
        named = dns.select(["ts", "name"]).take(rows)
        named = named.append_column("dst_high", [high]).append_column("dst_low", [low])
        yield from _claims(named, is_named, "dst", "name", named["name"].combine_chunks(), "dns")


def _claims(
    rows: pa.Table,
    is_claim: pa.Array | Array,
    end: str,
    kind: str,
    value: pa.Array | str,
    basis: pa.Array | str,
) -> Iterator[pa.Table]:
    """`end` is the one that the claim is about. Text stands for all rows alike."""
    if not len(chosen := pc.indices_nonzero(is_claim)):
        return
    kinds, values, bases = (
        pa.repeat(text, len(chosen)) if isinstance(text, str) else text.take(chosen)
        for text in (kind, value, basis)
    )
    high, low, times = (rows[name].take(chosen) for name in (f"{end}_high", f"{end}_low", "ts"))
    columns = {"high": high, "low": low, "kind": kinds}
    columns |= {"value": pc.utf8_slice_codeunits(values, 0, _LONGEST), "basis": bases}
    claims = pa.table(columns | {"first_seen": times, "last_seen": times})
    yield claims.filter(pc.and_(pc.is_valid(values), pc.invert(pc.is_in(values, _NOBODY))))
