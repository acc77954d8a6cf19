"""What is worked out from a TLS handshake, once for each distinct one: JA4, and the certificate."""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from flowgauge.feature_extractor.protocols.certificates import REMEMBERED

_VERSIONS = {0x0300: "SSL 3", 0x0301: "1.0", 0x0302: "1.1", 0x0303: "1.2", 0x0304: "1.3"}
_FIRST_DRAFT = 0x7F00  # of 1.3
_JA4_VERSIONS = {0x0002: "s2", 0x0300: "s3", 0x0301: "10", 0x0302: "11", 0x0303: "12", 0x0304: "13"}
_SERVER_NAME, _PROTOCOLS = "0000", "0010"
_ATTRIBUTES = {
    "common_name": "CN", "country_name": "C", "locality_name": "L", "state_or_province_name": "ST",
    "organization_name": "O", "organizational_unit_name": "OU", "domain_component": "DC",
    "street_address": "STREET", "user_id": "UID", "email_address": "emailAddress",
    "serial_number": "serialNumber",
}  # fmt: skip
_ESCAPES = str.maketrans({letter: "\\" + letter for letter in '\\,+"<>;'})


class Certificate(NamedTuple):
    """One that cannot be parsed has only its fingerprint."""

    fingerprint: str
    subject: str | None = None
    issuer: str | None = None
    not_before: float | None = None
    not_after: float | None = None
    is_self_signed: bool | None = None  # by its names; the signature is not checked
    names: str | None = None  # that it covers, with commas between


def version_name(code: int) -> str | None:
    """Of the version that a server chose."""
    return "1.3" if code >= _FIRST_DRAFT else _VERSIONS.get(code)


def _codes(packed: bytes) -> list[str]:
    return packed.hex(",", 2).split(",") if packed else []


def _digest(*lists: list[str]) -> str:
    text = "_".join(",".join(codes) for codes in lists if codes)
    return hashlib.sha256(text.encode()).hexdigest()[:12] if lists[0] else "0" * 12


@functools.lru_cache(REMEMBERED)
def ja4(offer: bytes, ciphers: bytes, extensions: bytes, algorithms: bytes) -> str:
    """FoxIO's fingerprint of a client, from lists that are sorted as it needs and lack GREASE."""
    suites, kinds, ends = _codes(ciphers), _codes(extensions), offer[2:]
    protocol = ends.decode() if ends.isalnum() else ends.hex()[0] + ends.hex()[-1]
    version = _JA4_VERSIONS.get(int.from_bytes(offer[:2]), "00")
    counts = f"{min(len(suites), 99):02}{min(len(kinds), 99):02}"
    summary = f"t{version}{'d' if _SERVER_NAME in kinds else 'i'}{counts}{protocol}"
    others = [kind for kind in kinds if kind not in (_SERVER_NAME, _PROTOCOLS)]
    return f"{summary}_{_digest(suites)}_{_digest(others, _codes(algorithms))}"


def _written(name: Any) -> str:
    """As RFC 4514 has it."""
    pairs = [(pair["type"].native, pair["value"].native) for part in name.chosen for pair in part]
    return ",".join(
        f"{_ATTRIBUTES.get(kind, kind)}={str(value).translate(_ESCAPES)}"
        for kind, value in reversed(pairs)
    )


def _covered(parsed: Any) -> Iterator[str]:
    """As they are written, since a server name is not decoded either."""
    for name in parsed.subject_alt_name_value or ():
        if name.name in ("dns_name", "ip_address"):
            yield name.chosen.contents.decode("latin-1") if name.name == "dns_name" else name.native
    if not parsed.subject_alt_name_value:
        yield str(parsed.subject.native.get("common_name", ""))


def _parsed(der: bytes, fingerprint: str) -> Certificate:
    # Malware's certificates often break the rules, and stricter libraries refuse them.
    from asn1crypto import x509

    parsed = x509.Certificate.load(der)
    subject, issuer = _written(parsed.subject), _written(parsed.issuer)
    validity = parsed.not_valid_before.timestamp(), parsed.not_valid_after.timestamp()
    names = ",".join(_covered(parsed))
    return Certificate(fingerprint, subject, issuer, *validity, subject == issuer, names)


@functools.lru_cache(REMEMBERED)
def certificate(der: bytes) -> Certificate:
    """Whatever the bytes."""
    fingerprint = hashlib.sha1(der, usedforsecurity=False).hexdigest()
    try:
        return _parsed(der, fingerprint)
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
    ):
        return Certificate(fingerprint)
