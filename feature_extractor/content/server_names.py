"""The name that a client asks for: in a TLS ClientHello, or in an HTTP request's Host header.

Both are read as a stream, so that a name is found however the segments are cut, and nothing but
the name is kept.
"""

from flowgauge.feature_extractor.base.compiled import I8, I32, Bytes, Struct, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.content.applications import HTTP, TLS
from flowgauge.feature_extractor.content.names import Name, append, lower
from flowgauge.feature_extractor.decode.packet import Packet

NAME_DEPTH = 16384  # bytes of the client's stream in which the name must lie

# What the next byte is part of. From HELLO_TYPE to NAME_LENGTH, these are a ClientHello's fields.
(
    NOT_READING, FOUND, HEADERS, HOST,
    HELLO_TYPE, HELLO_LENGTH, SESSION_ID, CIPHERS, COMPRESSION, EXTENSIONS, EXTENSION_TYPE,
    OTHER_EXTENSION, NAME_LENGTH, SERVER_NAME,
) = range(14)  # fmt: skip
_FIELD_BYTES = (0, 0, 0, 0, 1, 3, 1, 2, 1, 2, 2, 2, 2)
_HANDSHAKE, _CLIENT_HELLO, _RECORD_HEADER = 22, 1, 5
_VERSION_AND_RANDOM = 34
_BEFORE_NAME_LENGTH = 5  # the lengths of the extension and of its list, and the name's type
_HOST_HEADER = tuple(b"\nhost:")
_CR, _LF, _TAB, _SPACE, _DOT, _SLASH, _COLON, _BRACKET = b"\r\n\t ./:["


class NameReader(Struct):
    """The place reached in the client's first message."""

    position: I32  # in the stream
    skip: I32  # bytes to pass over before the next field
    value: I32  # of the field so far; then the bytes of the name that are still to come
    record_left: I32
    hello_left: I32
    header_bytes: I8  # read of a TLS record's header
    matched: I8  # bytes read of the field, or of the Host header's name
    step: I8


@inner
def begin_name(reader: NameReader, application: int, name: Name) -> None:
    """At the client's first byte. Only TLS and HTTP are read on."""
    name.length = 0
    reader.hello_left = 4  # until its length is known
    if application in (TLS, HTTP):
        reader.step = HELLO_TYPE if application == TLS else HEADERS


@inner
def _end_name(reader: NameReader, name: Name) -> None:
    """An address in place of a name says nothing new."""
    if name.length and name.text[name.length - 1] == _DOT:
        name.length -= 1
    reader.step = NOT_READING
    for at in range(name.length):
        if not (name.text[at] == _DOT or ord("0") <= name.text[at] <= _COLON):
            reader.step = FOUND
            return


@inner
def _end_field(reader: NameReader) -> None:
    step, value = reader.step, reader.value
    reader.step, reader.matched, reader.value = step + 1, 0, 0
    if step == HELLO_TYPE and value != _CLIENT_HELLO:
        reader.step = NOT_READING
    elif step == HELLO_LENGTH:
        reader.hello_left, reader.skip = value, _VERSION_AND_RANDOM
    elif step in (SESSION_ID, CIPHERS, COMPRESSION):
        reader.skip = value
    elif step == EXTENSION_TYPE and value == 0:
        reader.step, reader.skip = NAME_LENGTH, _BEFORE_NAME_LENGTH
    elif step == OTHER_EXTENSION:
        reader.step, reader.skip = EXTENSION_TYPE, value
    elif step == NAME_LENGTH:
        reader.step, reader.value = SERVER_NAME if value else NOT_READING, value


@inner
def _read_hello_byte(reader: NameReader, name: Name, byte: int) -> None:
    if reader.step != SERVER_NAME:
        reader.value, reader.matched = reader.value << 8 | byte, reader.matched + 1
        if reader.matched == _FIELD_BYTES[reader.step]:
            _end_field(reader)
    elif not append(name, byte):
        reader.step = NOT_READING
    elif name.length == reader.value:
        _end_name(reader, name)


@inner
def _read_record_header(reader: NameReader, byte: int) -> None:
    if reader.header_bytes == 0 and byte != _HANDSHAKE:
        reader.step = NOT_READING
    reader.record_left = (reader.record_left << 8 | byte) & 0xFFFF  # it ends in the length
    reader.header_bytes += 1


@inner
def _read_tls(reader: NameReader, name: Name, data: Bytes, at: int, end: int) -> None:
    while at < end and reader.step > FOUND:
        if reader.header_bytes < _RECORD_HEADER:
            _read_record_header(reader, u8(data, at))
            at += 1
        elif reader.hello_left <= 0:
            reader.step = NOT_READING
        elif reader.record_left == 0:
            reader.header_bytes = 0
        else:
            count = max(min(reader.skip, reader.record_left, end - at), 1)
            reader.record_left -= count
            reader.hello_left -= count
            if reader.skip:
                reader.skip -= count
            else:
                _read_hello_byte(reader, name, u8(data, at))
            at += count


@inner
def _read_host(reader: NameReader, name: Name, byte: int) -> None:
    if byte in (_SPACE, _TAB) and not name.length:
        return
    if byte in (_CR, _LF, _TAB, _SPACE, _COLON, _SLASH, _BRACKET):
        _end_name(reader, name)
    elif not append(name, byte):
        reader.step = NOT_READING


@inner
def _read_http(reader: NameReader, name: Name, data: Bytes, at: int, end: int) -> None:
    while at < end:
        if reader.step == HEADERS and not reader.matched:  # in another line, so go to its end
            while at + 1 < end and u8(data, at) != _LF:
                at += 1
        byte, at = u8(data, at), at + 1
        if reader.step == HOST:
            _read_host(reader, name, byte)
        elif reader.step != HEADERS:
            return
        elif reader.matched == 1 and byte in (_CR, _LF):  # the headers have ended
            reader.step = NOT_READING
        elif lower(byte) != _HOST_HEADER[reader.matched]:
            reader.matched = byte == _LF
        else:
            reader.matched += 1
            reader.step = HOST if reader.matched == len(_HOST_HEADER) else HEADERS


@inner
def read_name(reader: NameReader, name: Name, position: int, data: Bytes, packet: Packet) -> None:
    """Take a segment of the client's, at this position. One that follows a hole is left out."""
    shift = packet.at - position
    start, end = reader.position + shift, min(packet.end, NAME_DEPTH + shift)
    if not packet.at <= start < end:
        return
    reader.position = end - shift
    if reader.step >= HELLO_TYPE:
        _read_tls(reader, name, data, start, end)
    else:
        _read_http(reader, name, data, start, end)
