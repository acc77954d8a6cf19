"""DNS messages: the question, the response code, and the addresses among the answers.

Compression pointers are stepped over and never followed, so a message is read once, forwards.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.compiled import I32, I64, NONE, Bytes, Flag, Struct, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16, u32
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.content.names import Name, append
from flowgauge.feature_extractor.decode.packet import Packet

DNS_PORT = 53
MAX_ADDRESSES = 32  # kept of one response
_HEADER = 12
_RESPONSE, _OPCODE = 0x8000, 0x7800
_LONGEST_LABEL, _POINTER = 63, 0xC0
_A, _AAAA = 1, 28
_CLASSES = (1, 3, 255)  # Internet, Chaos, any


class DnsMessage(Struct):
    """What is read of a query or a response."""

    id: I32
    type: I32
    rcode: I32
    address_count: I32
    is_response: Flag
    name: Name
    addresses: Annotated[list[I64], 2 * MAX_ADDRESSES]  # the high and the low half of each


@inner
def may_be_dns(packet: Packet) -> bool:
    """By its ports."""
    return DNS_PORT in (packet.src.port, packet.dst.port) and packet.protocol in (TCP, UDP)


@inner
def _read_labels(name: Name, data: Bytes, at: int, end: int) -> int:
    """Returns where the name ends, or NONE if it is unsound or cut off."""
    name.length = 0
    while at < end and u8(data, at):
        after = at + 1 + u8(data, at)
        if u8(data, at) > _LONGEST_LABEL or after > end:
            return NONE
        if name.length:
            append(name, ord("."))
        for position in range(at + 1, after):
            if not append(name, u8(data, position)):
                return NONE
        at = after
    return at + 1


@inner
def _after_name(data: Bytes, at: int, end: int) -> int:
    while at < end and 0 < u8(data, at) < _POINTER:
        at += 1 + u8(data, at)
    return at + (2 if at < end and u8(data, at) else 1)


@inner
def _add_address(message: DnsMessage, high: int, low: int) -> None:
    message.addresses[2 * message.address_count] = high
    message.addresses[2 * message.address_count + 1] = low
    message.address_count += 1


@inner
def _read_answers(message: DnsMessage, answers: int, data: Bytes, at: int, end: int) -> None:
    for _ in range(answers):
        at = _after_name(data, at, end) + 10  # its type, class, time to live and length
        if at > end or message.address_count == MAX_ADDRESSES:
            return
        kind, length = u16(data, at - 10), u16(data, at - 2)
        if at + length > end:
            return
        if kind == _A and length == 4:
            _add_address(message, 0, IPV4_PREFIX | u32(data, at))
        elif kind == _AAAA and length == 16:
            _add_address(message, i64(data, at), i64(data, at + 8))
        at += length


@inner
def read_message(message: DnsMessage, data: Bytes, start: int, end: int) -> bool:
    """False unless these bytes begin with a standard query or response of one question."""
    if start + _HEADER > end or u16(data, start + 2) & _OPCODE or u16(data, start + 4) != 1:
        return False
    at = _read_labels(message.name, data, start + _HEADER, end)
    if at == NONE or at + 4 > end or u16(data, at + 2) not in _CLASSES:
        return False
    flags = u16(data, start + 2)
    message.id, message.type = u16(data, start), u16(data, at)
    message.is_response, message.rcode = flags & _RESPONSE != 0, flags & 0xF
    message.address_count = 0
    if message.is_response:
        _read_answers(message, u16(data, start + 6), data, at + 4, end)
    return True
