"""Synthetic messages of the protocols that give events. Each has `SECRET` where one would be."""

import struct
import uuid
from datetime import UTC, datetime

from asn1crypto import keys, x509
from scapy.layers.inet import UDP

from tests.traffic import CLIENT, ETHERNET, SERVER, Conversation, events_of, ip, records_of

SECRET = b"hunter2xyzzy"
PROGRAM = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0" + SECRET.ljust(232, b".")
SERVICES = uuid.UUID("367abb81-9844-35f1-ad32-98f038001003")
_ENDS = {"row", "ts", "src_high", "src_low", "dst_high", "dst_low", "src_port", "dst_port"}


def talk(*turns, port=4444, size=1460, opens=True, **ends):
    """The client's turns and the server's alternate. A later segment of a turn has `size` bytes."""
    conversation = Conversation(port, **ends)
    opening, packets = conversation.open(), []
    for number, turn in enumerate(turns):
        first = max(size, 24)  # a protocol is told by its first segment
        pieces = [turn[:first], *(turn[at : at + size] for at in range(first, len(turn), size))]
        packets += [conversation.send(number % 2, payload=piece) for piece in pieces if piece]
    return opening * opens + packets


def datagram(payload, sport, dport, src=CLIENT, dst=SERVER):
    return ETHERNET / ip(src, dst) / UDP(sport=sport, dport=dport) / payload


def said(packets, *kinds, **options):
    """The details of the events, of these kinds or of all but exchanges."""
    return [
        {name: value for name, value in event.items() if name not in {*_ENDS, "ip_protocol"}}
        for event in events_of(records_of(packets, **options))
        if (event["kind"] in kinds if kinds else event["kind"] != "exchange")
    ]


def sized(width, content):
    return len(content).to_bytes(width) + content


def request(target=b"/", method=b"GET", headers=b"Host: a.example\r\n", body=b""):
    length = b"Content-Length: %d\r\n" % len(body) if body else b""
    return b"%b %b HTTP/1.1\r\n%bCookie: %b\r\n%b\r\n%b" % (
        method, target, headers, SECRET, length, body
    )  # fmt: skip


def response(status=200, body=b"", headers=None):
    headers = b"Content-Length: %d\r\n" % len(body) if headers is None else headers
    return b"HTTP/1.1 %d X\r\nSet-Cookie: %b\r\n%b\r\n%b" % (status, SECRET, headers, body)


def certificate(subject="a.example", issuer="Some CA", names=(), serial=1):
    algorithm = {"algorithm": "sha256_rsa"}
    times = [x509.Time(name="utc_time", value=datetime(y, 1, 1, tzinfo=UTC)) for y in (2020, 2021)]
    alternatives = [x509.GeneralName(name="dns_name", value=name) for name in names]
    content = {
        "version": "v3",
        "serial_number": serial,
        "signature": algorithm,
        "issuer": x509.Name.build({"common_name": issuer, "organization_name": "A, B"}),
        "validity": dict(zip(("not_before", "not_after"), times, strict=True)),
        "subject": x509.Name.build({"common_name": subject, "organization_name": "A, B"}),
        "subject_public_key_info": keys.PublicKeyInfo.wrap(
            keys.RSAPublicKey({"modulus": 77, "public_exponent": 3}), "rsa"
        ),
        "extensions": [{"extn_id": "subject_alt_name", "extn_value": alternatives}] * bool(names),
    }
    parts = {"tbs_certificate": content, "signature_algorithm": algorithm, "signature_value": b"x"}
    return x509.Certificate(parts).dump()


def _handshake(kind, body):
    return b"\x16\x03\x03" + sized(2, bytes([kind]) + sized(3, body))


def _extensions(pairs):
    return sized(2, b"".join(kind.to_bytes(2) + sized(2, content) for kind, content in pairs))


def client_hello(name=b"a.example", ciphers="c02f", extensions=((35, SECRET),)):
    named = [(0, sized(2, b"\0" + sized(2, name)))] if name else []
    start = b"\x03\x03" + bytes(32) + sized(1, SECRET) + sized(2, bytes.fromhex(ciphers))
    return _handshake(1, start + sized(1, b"\0") + _extensions([*extensions, *named]))


def server_hello(der=None, extensions=()):
    hello = _handshake(2, b"\x03\x03" + bytes(33) + b"\xc0\x2f\0" + _extensions(extensions))
    return hello + (_handshake(11, sized(3, sized(3, der))) if der else b"") + _handshake(14, b"")


def ntlm(account="Ann", machine="DESK7"):
    parts = [SECRET, SECRET, *(text.encode("utf-16le") for text in ("SITE", account, machine)), b""]
    layout, at = b"", 64
    for part in parts:
        layout, at = layout + struct.pack("<HHI", len(part), len(part), at), at + len(part)
    return b"NTLMSSP\0\3\0\0\0" + layout + struct.pack("<I", 1) + b"".join(parts)


def _rpc(kind, body, token=b""):
    body += bytes(8) + token if token else b""
    return struct.pack("<BBBBIHHI", 5, 0, kind, 3, 16, 16 + len(body), len(token), 1) + body


def rpc_bind(interface=SERVICES, context=0):
    return _rpc(11, bytes(8) + struct.pack("<IHH", 1, context, 1) + interface.bytes_le + bytes(24))


def rpc_call(number, context=0):
    return _rpc(0, struct.pack("<IHH", 0, context, number) + SECRET)


def rpc_logon():
    return _rpc(16, bytes(4), ntlm())


class Smb2:
    """Each method gives a request and its response. Tree 1 is a disk, and any other has pipes."""

    def __init__(self):
        self.id = 0

    def pair(self, command, body, answer=bytes(16), status=0, tree=1):
        self.id += 1
        header = struct.Struct("<4sHHIHHIIQIIQ16x")
        return [
            sized(
                4, header.pack(b"\xfeSMB", 64, 0, s, command, 0, side, 0, self.id, 0, tree, 1) + b
            )
            for side, (s, b) in enumerate([(0, body), (status, answer)])
        ]

    def log_on(self, status=0):
        token = b"\xa1\x07\x30\x05\xa2\x03\x04\x01" + ntlm()
        return self.pair(1, struct.pack("<12xHH8x", 88, len(token)) + token, status=status)

    def connect(self, share, tree=1, status=0):
        path = f"\\\\files\\{share}".encode("utf-16le")
        return self.pair(3, struct.pack("<4xHH", 72, len(path)) + path, status=status, tree=tree)

    def open(self, name, file, tree=1, size=0):
        body = struct.pack("<44xHH8x", 120, 2 * len(name)) + name.encode("utf-16le")
        return self.pair(5, body, struct.pack("<8xQ32xQ8xQ16x", tree == 1, size, file), tree=tree)

    def write(self, file, content, offset=0):
        return self.pair(9, struct.pack("<2xHIQQ24x", 112, len(content), offset, file) + content)

    def read(self, file, content):
        answer = struct.pack("<2xHI8x", 80, len(content)) + content
        return self.pair(8, struct.pack("<16xQ25x", file), answer)

    def transact(self, file, content):
        return self.pair(11, struct.pack("<4xIQ8xII24x", 0x11C017, file, 120, 0) + content)

    def close(self, file):
        return self.pair(6, struct.pack("<8xQ8x", file))


class Smb1(Smb2):
    def pair(self, command, words, content=b"", answer=b"", status=0, tree=1, data=b""):
        self.id += 1
        header = struct.Struct("<4sBIBH12xHHHH")
        sides = [(0, 0, words, content), (0x80, status, answer, data)]
        return [
            sized(4, header.pack(b"\xffSMB", command, s, flags, 0x8000, tree, 1, 1, self.id)
                  + bytes([len(w) // 2]) + w + struct.pack("<H", len(c)) + c)
            for flags, s, w, c in sides
        ]  # fmt: skip

    def log_on(self, status=0):
        return self.pair(0x73, bytes(24), ntlm(), status=status)

    def connect(self, share, tree=1, status=0):
        content = SECRET + b"\0" + f"\\\\files\\{share}\0".encode("utf-16le") + b"?????\0"
        return self.pair(0x75, struct.pack("<6xH", len(SECRET)), content, status=status, tree=tree)

    def open(self, name, file, tree=1, size=0):
        answer = struct.pack("<5xH48xQH3x", file, size, tree != 1)
        return self.pair(
            0xA2, bytes(48), b"\0" + f"\\{name}\0".encode("utf-16le"), answer, tree=tree
        )

    def write(self, file, content, offset=0):
        return self.pair(0x2F, struct.pack("<4xHI10xHH", file, offset, len(content), 59), content)

    def read(self, file, content):
        answer = struct.pack("<10xHH10x", len(content), 59)
        return self.pair(0x2E, struct.pack("<4xH14x", file), answer=answer, data=content)

    def transact(self, file, content):
        return self.pair(0x25, struct.pack("<24xHHHH", 67, 2, 0x26, file), content)

    def close(self, file):
        return self.pair(0x04, struct.pack("<H4x", file))


def remote_service(smb):
    """The turns in which a program is copied to a machine, and started as a service."""
    return [
        *smb.log_on(),
        *smb.connect("admin$"),
        *smb.open("Temp\\a.exe", 7),
        *smb.write(7, PROGRAM),
        *smb.write(7, bytes(100), len(PROGRAM)),
        *smb.close(7),
        *smb.connect("IPC$", 2),
        *smb.open("svcctl", 8, tree=2),
        *smb.write(8, rpc_bind()),
        *smb.transact(8, rpc_call(12)),
    ]


def element(tag, *parts):
    content = b"".join(parts)
    length = bytes([len(content)]) if len(content) < 128 else b"\x82" + len(content).to_bytes(2)
    return bytes([tag]) + length + content


def _fields(**parts):
    return element(0x30, *(element(0xA0 + int(name[1:]), part) for name, part in parts.items()))


def _number(value):
    return element(2, bytes([value]))


def _principal(*parts):
    return _fields(_0=_number(1), _1=element(0x30, *(element(0x1B, part) for part in parts)))


def _sealed(cipher):
    return _fields(_0=_number(cipher), _2=element(4, SECRET * 20))


def kerberos_request(service=(b"krbtgt", b"SITE"), account=b"Ann"):
    """Without an account it is for a service's ticket."""
    address = _fields(_0=_number(20), _1=element(4, b"DESK7".ljust(16)))
    body = {"_1": _principal(account)} if account else {}
    body |= {"_2": element(0x1B, b"SITE"), "_3": _principal(*service)}
    body |= {"_9": element(0x30, address)} if account else {}
    proof = element(0x30, _fields(_1=_number(2), _2=element(4, _sealed(18))))
    return element(0x6A if account else 0x6C, _fields(_1=_number(5), _3=proof, _4=_fields(**body)))


def kerberos_reply(service=(b"krbtgt", b"SITE"), cipher=18, tag=0x6B):
    ticket = element(0x61, _fields(_0=_number(5), _2=_principal(*service), _3=_sealed(cipher)))
    return element(tag, _fields(_0=_number(5), _4=_principal(b"Ann"), _5=ticket, _6=_sealed(17)))


def kerberos_error(code):
    return element(0x7E, _fields(_0=_number(5), _6=_number(code), _10=_principal(b"krbtgt")))


def ldap(number, tag, *parts):
    return element(0x30, _number(number), element(tag, *parts))


def ldap_bind(number=1):
    return ldap(number, 0x60, _number(3), element(4, b"CN=Ann,DC=site"), element(0x80, SECRET))


def ldap_result(code, number=1):
    return ldap(number, 0x61, element(10, bytes([code])), element(4), element(4))


def ldap_search(number=2):
    def equal(attribute, value):
        return element(0xA3, element(4, attribute), element(4, value))

    unwanted = element(0xA2, equal(b"objectClass", b"group"))
    condition = element(
        0xA0, equal(b"pin", SECRET), unwanted, equal(b"objectCategory", b"Computer")
    )
    options = element(10, b"\2") + element(10, b"\0") + _number(0) + _number(0)
    return ldap(number, 0x63, element(4, b"DC=site"), options, condition, element(0x30))


def conversations(size=1460):
    """One of each protocol over TCP, each from a port of its own."""
    upload = request(b"/in;s=%b?q=%b" % (SECRET, SECRET), b"POST", body=b"pw=" + SECRET)
    chunks = b"12c\r\n%b\r\n3\r\nabc\r\n0\r\n\r\n" % PROGRAM
    download = response(200, chunks, b"Transfer-Encoding: chunked\r\nContent-Type: a/b\r\n")
    proxied = request(b"http://ann:%b@a.example/b" % SECRET)
    turns = {
        80: [upload, response(404, SECRET), request(b"/a.exe"), download, proxied, response(204)],
        443: [client_hello(), server_hello(certificate())],
        445: remote_service(Smb2()),
        139: remote_service(Smb1()),
        135: [rpc_bind(), b"ack", rpc_logon() + rpc_call(19)],
        88: [sized(4, kerberos_request()), sized(4, kerberos_reply())],
        389: [ldap_bind(), ldap_result(49), ldap_search()],
        21: [b"", b"220 hi\r\n", b"PASS %b\r\n" % SECRET, b"230 in\r\n", b"STOR a.txt\r\n"],
    }
    return [
        talk(*own, port=port, size=size, client_port=40000 + port) for port, own in turns.items()
    ]
