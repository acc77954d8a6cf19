"""What a machine calls itself: in DHCP, NetBIOS and mDNS. Each is read from one datagram."""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16, u32
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.protocols.drafts import (
    DHCP,
    MDNS,
    NETBIOS,
    Draft,
    add_byte,
    begin,
    emit,
    extend,
    keep,
    set_text,
)
from flowgauge.feature_extractor.protocols.notes import LEASE, key_of, new_note, recall
from flowgauge.feature_extractor.protocols.ntlm import MACHINE
from flowgauge.feature_extractor.protocols.segments import (
    DHCP_CLIENT,
    DHCP_SERVER,
    MDNS_PORT,
    NETBIOS_NAMES,
    Segment,
)
from flowgauge.feature_extractor.protocols.state import Parsers

_MAPPED = 0xFFFF << 32  # IPv4 within IPv6
_OPTIONS, _COOKIE = 240, 0x63825363
_HOST_NAME, _REQUESTED_ADDRESS, _MESSAGE_TYPE, _SERVER_ID, _END = 12, 50, 53, 54, 255
_REQUEST, _ACK, _INFORM = 3, 5, 8
_REGISTRATIONS = (5, 8, 9, 15)
_WORKSTATION, _FILE_SERVER, _IS_GROUP = 0x00, 0x20, 0x8000
_A, _AAAA, _POINTER, _MOST_RECORDS = 1, 28, 0xC0, 64
_RANDOM_LABEL = 36  # browsers hide an address behind a UUID


@inner
def _option(data: Bytes, segment: Segment, wanted: int) -> tuple[int, int]:
    """Where its value starts and ends. It is empty if the option is absent."""
    at = segment.at + _OPTIONS
    while at + 2 <= segment.end and u8(data, at) != _END:
        after = at + 2 + u8(data, at + 1) if u8(data, at) else at + 1
        if u8(data, at) == wanted and after <= segment.end:
            return at + 2, after
        at = after
    return at, at


@inner
def _option_number(data: Bytes, segment: Segment, wanted: int) -> int:
    start, end = _option(data, segment, wanted)
    return u32(data, start) if end - start == 4 else u8(data, start) if end > start else 0


@inner
def _set_end(end: Endpoint, address: int, port: int) -> None:
    if address:
        end.high, end.low = 0, _MAPPED | address
    end.port = port


@inner
def _read_dhcp(parsers: Parsers, draft: Draft, data: Bytes, segment: Segment) -> None:
    """The source is the leased address. One that is only wished for waits for the server's word."""
    if segment.at + _OPTIONS > segment.end or u32(data, segment.at + _OPTIONS - 4) != _COOKIE:
        return
    kind, server = (
        _option_number(data, segment, _MESSAGE_TYPE),
        _option_number(data, segment, _SERVER_ID),
    )
    address = u32(data, segment.at + (16 if kind == _ACK else 12))
    begin(draft, DHCP, segment, kind != _ACK)
    client = draft.heading.client
    client.high, client.low = 0, i64(data, segment.at + 28)  # known by its hardware address so far
    key = key_of(client, 0, LEASE, u32(data, segment.at + 4))
    if kind == _ACK:
        request = recall(parsers.notes, key, segment.now_ns)
        set_text(draft, MACHINE, request.name)
        request.expires_ns = 0
    elif kind in (_REQUEST, _INFORM):
        start, end = _option(data, segment, _HOST_NAME)
        extend(draft.texts[MACHINE], data, start, end)
        keep(draft, MACHINE)
        address = address or (_option_number(data, segment, _REQUESTED_ADDRESS) if server else 0)
        if not address:
            copy(draft.texts[MACHINE], new_note(parsers.notes, key, segment.now_ns).name)
    if address and draft.texts[MACHINE].length:
        _set_end(client, address, DHCP_CLIENT)
        _set_end(draft.heading.server, server, DHCP_SERVER)
        emit(parsers.rows, draft, segment)


@inner
def _read_netbios(parsers: Parsers, draft: Draft, data: Bytes, segment: Segment) -> None:
    """A registration, or the sender's name in a datagram. It must give the sender's address."""
    at = segment.at
    if segment.dst.port == NETBIOS_NAMES:
        if at + 68 > segment.end or u8(data, at + 2) >> 3 not in _REGISTRATIONS:
            return
        name_at, address = at + 12, NONE if u16(data, at + 62) & _IS_GROUP else u32(data, at + 64)
    elif at + 48 <= segment.end:
        name_at, address = at + 14, u32(data, at + 4)
    else:
        return
    if u8(data, name_at) != 32 or segment.src.low != _MAPPED | address:
        return
    begin(draft, NETBIOS, segment, True)
    name = draft.texts[MACHINE]
    for pair in range(name_at + 1, name_at + 33, 2):
        add_byte(name, ((u8(data, pair) - ord("A")) << 4 | (u8(data, pair + 1) - ord("A"))) & 0xFF)
    name.length -= 1
    if u8(name.text[:], name.length) in (_WORKSTATION, _FILE_SERVER):
        keep(draft, MACHINE)
        emit(parsers.rows, draft, segment)


@inner
def _after_name(data: Bytes, at: int, end: int) -> int:
    while at < end and 0 < u8(data, at) < _POINTER:
        at += 1 + u8(data, at)
    return at + (2 if at < end and u8(data, at) else 1)


@inner
def _is_own_address(data: Bytes, record: int, sender: Endpoint) -> bool:
    kind, length, at = u16(data, record), u16(data, record + 8), record + 10
    if kind == _A and length == 4:
        return sender.high == 0 and sender.low == _MAPPED | u32(data, at)
    is_ipv6 = kind == _AAAA and length == 16
    return is_ipv6 and sender.high == i64(data, at) and sender.low == i64(data, at + 8)


@inner
def _read_mdns(parsers: Parsers, draft: Draft, data: Bytes, segment: Segment) -> None:
    """The first label of the name that a response gives for the sender's own address."""
    start, end, at = segment.at, segment.end, segment.at + 12
    if at > end or not u8(data, start + 2) & 0x80 or u16(data, start + 4):
        return
    for _ in range(_MOST_RECORDS):
        name, record = at, _after_name(data, at, end)
        if record + 10 > end:
            return
        at = record + 10 + u16(data, record + 8)
        if at > end:
            return
        if _is_own_address(data, record, segment.src):
            name = start + (u16(data, name) & 0x3FFF) if u8(data, name) >= _POINTER else name
            length = u8(data, name) if name < end else 0
            if 0 < length < min(64, end - name) and length != _RANDOM_LABEL:
                begin(draft, MDNS, segment, True)
                extend(draft.texts[MACHINE], data, name + 1, name + 1 + length)
                keep(draft, MACHINE)
                emit(parsers.rows, draft, segment)
            return


@inner
def read_announcement(parsers: Parsers, data: Bytes, segment: Segment) -> None:
    """Take a datagram to one of the `NAMING_PORTS`."""
    if segment.dst.port in (DHCP_SERVER, DHCP_CLIENT):
        _read_dhcp(parsers, parsers.draft, data, segment)
    elif segment.dst.port == MDNS_PORT:
        _read_mdns(parsers, parsers.draft, data, segment)
    else:
        _read_netbios(parsers, parsers.draft, data, segment)
