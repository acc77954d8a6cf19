import hashlib

import pytest

from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.protocols.certificates import NEW_BYTES_AT_ONCE
from tests.protocols import certificate, client_hello, said, server_hello, sized, talk
from tests.traffic import pick


def test_a_handshake_has_its_certificate():
    der, chosen = certificate(), (16, sized(2, sized(1, b"h2")))
    (event,) = said(talk(client_hello(b"A.example"), server_hello(der, [chosen])))
    assert event.pop("ja4").startswith("t12d010200_")
    assert event == {
        "kind": "tls",
        "name": "a.example",
        "version": "1.2",
        "alpn": "h2",
        "subject": "CN=a.example,O=A\\, B",
        "issuer": "CN=Some CA,O=A\\, B",
        "not_before": 1577836800,
        "not_after": 1609459200,
        "fingerprint": hashlib.sha1(der).hexdigest(),
        "is_self_signed": False,
        "fits_name": True,
    }


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        (b"x.b.example", {"names": ["c.example", "*.b.example"]}, (False, True)),
        (b"x.y.b.example", {"names": ["*.b.example"]}, (False, False)),
        (b"a.example", {"names": ["b.example"]}, (False, False)),
        (b"", {"issuer": "a.example"}, (True, None)),
    ],
)
def test_whether_a_certificate_is_self_signed_and_fits(name, fields, expected):
    (event,) = said(talk(client_hello(name), server_hello(certificate(**fields))))
    assert (event["name"], event["is_self_signed"], event.get("fits_name")) == (
        name.decode(),
        *expected,
    )


def test_ja4_is_that_of_the_example_in_its_specification():
    ciphers = "1a1a130113021303c02bc02fc02cc030cca9cca8c013c014009c009d002f0035"
    contents = {
        13: sized(2, bytes.fromhex("04030804040105030805050108060601")),
        16: sized(2, sized(1, b"h2") + sized(1, b"http/1.1")),
        43: sized(1, bytes.fromhex("2a2a03040303")),
    }
    kinds = [0x3A3A, 27, 51, 16, 0x4469, 23, 45, 13, 5, 35, 18, 43, 0xFF01, 11, 10, 21]
    hello = client_hello(b"a.example", ciphers, [(kind, contents.get(kind, b"")) for kind in kinds])
    events = said(talk(hello, server_hello(extensions=[(43, b"\3\4")])))
    assert pick(events, "ja4 version alpn") == [
        ("t13d1516h2_8daaf6152771_e5627efa2ab1", "1.3", "h2")
    ]


def test_each_side_alone_gives_what_it_shows():
    *opening, hello, answer = talk(client_hello(), server_hello(certificate()))
    assert said([opening[0], opening[2], hello])[0].keys() == {"kind", "name", "ja4"}
    (event,) = said([opening[1], answer])
    assert ("name" in event, event["subject"][:12]) == (False, "CN=a.example")


def test_a_broken_certificate_has_only_a_fingerprint():
    (event,) = said(talk(client_hello(), server_hello(b"\x30\x03abc")))
    assert "fingerprint" in event
    assert "subject" not in event


def test_a_flood_of_new_certificates_costs_only_its_own_client():
    def handshake(number, client):
        flight = server_hello(number.to_bytes(8) * 2000)
        return talk(client_hello(), flight, size=20000, client=client, client_port=2000 + number)

    allowed, extractor = NEW_BYTES_AT_ONCE // 16000, Extractor()
    flood = [(0, packet) for n in range(allowed + 5) for packet in handshake(n, "10.0.0.9")]
    later = [(0, packet) for packet in handshake(999, "10.0.0.8")]
    events = said(flood + later, extractor=extractor)
    assert ["fingerprint" in event for event in events] == [True] * allowed + [False] * 5 + [True]
    assert extractor.events == {"certificates too long or too many to read": 5}
