"""TLS: the two hellos, and the server's certificate where it is in clear.

The client's ciphers, extensions and signature algorithms are kept as JA4 needs them.
"""

from flowgauge.feature_extractor.base.compiled import NONE, Bytes, inner
from flowgauge.feature_extractor.base.octets import u16
from flowgauge.feature_extractor.content.names import LONGEST_NAME, Name, append
from flowgauge.feature_extractor.protocols.certificates import (
    begin_certificate,
    place_of,
    read_certificate,
)
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import (
    TLS,
    Draft,
    add_byte,
    emit_with,
    extend,
    is_kept,
    keep,
)
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.state import Parsers, name_server
from flowgauge.feature_extractor.protocols.stream import (
    CLIENT,
    DONE,
    FAR,
    FIELD_BYTES,
    SERVER,
    START,
    Stream,
    big,
    end_message,
    expect,
    expect_next,
    in_hand,
    next_field,
)

# OFFER is the highest version offered, and then the first and last byte of the first protocol.
NAME, ALPN, CIPHERS, EXTENSIONS, ALGORITHMS, OFFER = range(6)
VERSION, _OFFERED_VERSION, _OFFERED_PROTOCOL, _IS_CROWDED = range(4)

_RECORD_HEADER, _RECORD = 1, 2
(
    _HEADER, _VERSION, _SESSION_ID, _CIPHERS_LENGTH, _CIPHER_LIST, _COMPRESSION, _EXTENSIONS_LENGTH,
    _EXTENSION, _CONTENT, _CHAIN, _IN_CERTIFICATE,
) = range(1, 12)  # fmt: skip
_HANDSHAKE, _CLIENT_HELLO, _SERVER_HELLO, _CERTIFICATE = 22, 1, 2, 11
_SERVER_NAME, _SIGNATURE_ALGORITHMS, _PROTOCOLS, _SUPPORTED_VERSIONS = 0, 13, 16, 43
_READ_EXTENSIONS = (_SERVER_NAME, _SIGNATURE_ALGORITHMS, _PROTOCOLS, _SUPPORTED_VERSIONS)
_RANDOM_BYTES, _TLS_1_3 = 32, 0x0304


@inner
def _is_grease(code: int) -> bool:
    return code & 0x0F0F == 0x0A0A and code >> 8 == code & 0xFF


@inner
def _add_code(draft: Draft, number: int, code: int) -> None:
    """Ciphers and extensions are kept sorted, so that a client that shuffles them has one JA4."""
    codes: Name = draft.texts[number]
    at = codes.length
    if at + 2 > LONGEST_NAME:
        draft.heading.numbers[_IS_CROWDED] = 1
    elif not _is_grease(code):
        while at and number != ALGORITHMS and u16(codes.text[:], at - 2) > code:
            codes.text[at], codes.text[at + 1] = codes.text[at - 2], codes.text[at - 1]
            at -= 2
        codes.text[at], codes.text[at + 1] = code >> 8, code & 0xFF
        codes.length += 2


@inner
def _end_hello(dialogue: Dialogue, stream: Stream, side: int) -> None:
    draft, numbers = dialogue.draft, dialogue.draft.heading.numbers
    draft.heading.kind = TLS
    if side == SERVER:
        numbers[VERSION] = dialogue.tls.version
        end_message(stream)
        stream.step = DONE if numbers[VERSION] >= _TLS_1_3 else START
        return
    stream.step = DONE
    if dialogue.tls.name_is_absent:
        keep(draft, NAME)
    if numbers[_IS_CROWDED] == NONE:
        offer = numbers[_OFFERED_VERSION] << 16 | max(numbers[_OFFERED_PROTOCOL], 0)
        for shift in (24, 16, 8, 0):
            add_byte(draft.texts[OFFER], offer >> shift & 0xFF)
        for number in (CIPHERS, EXTENSIONS, ALGORITHMS, OFFER):
            keep(draft, number)


@inner
def _go_on(dialogue: Dialogue, stream: Stream, side: int, step: int, position: int) -> None:
    """To the extensions' length or to an extension, unless the hello ends here."""
    if position == stream.limit:
        _end_hello(dialogue, stream, side)
    else:
        expect(stream, step, position, 4 if step == _EXTENSION else 2)


@inner
def _read_name(parsers: Parsers, draft: Draft, stream: Stream, segment: Segment) -> None:
    name, length = draft.texts[NAME], big(stream, 3, 2)
    if 5 + length <= stream.want and not is_kept(draft, NAME):
        for at in range(5, 5 + length - (big(stream, 4 + length, 1) == ord("."))):
            append(name, big(stream, at, 1))
        keep(draft, NAME)
        name_server(parsers, segment, name)


@inner
def _read_protocol(draft: Draft, stream: Stream, side: int) -> None:
    """The server's choice, or else the client's first offer."""
    end = 3 + big(stream, 2, 1)
    if 3 < end <= stream.want:
        if side == CLIENT:
            ends = big(stream, 3, 1) << 8 | big(stream, end - 1, 1)
            draft.heading.numbers[_OFFERED_PROTOCOL] = ends
        if side == SERVER or not is_kept(draft, ALPN):
            draft.texts[ALPN].length = 0
            extend(draft.texts[ALPN], stream.field[:], 3, end)
            keep(draft, ALPN)


@inner
def _read_content(
    parsers: Parsers, dialogue: Dialogue, stream: Stream, side: int, segment: Segment
) -> None:
    draft, numbers, kind = dialogue.draft, dialogue.draft.heading.numbers, stream.value
    if kind == _PROTOCOLS:
        _read_protocol(draft, stream, side)
    elif side == SERVER:
        if kind == _SUPPORTED_VERSIONS:
            dialogue.tls.version = big(stream, 0, 2)
    elif kind == _SERVER_NAME:
        _read_name(parsers, draft, stream, segment)
    elif kind == _SIGNATURE_ALGORITHMS:
        for at in range(2, stream.want - 1, 2):
            _add_code(draft, ALGORITHMS, big(stream, at, 2))
    else:
        numbers[_OFFERED_VERSION] = 0
        for at in range(1, stream.want - 1, 2):
            if not _is_grease(big(stream, at, 2)):
                numbers[_OFFERED_VERSION] = max(numbers[_OFFERED_VERSION], big(stream, at, 2))


@inner
def _read_extension(dialogue: Dialogue, stream: Stream, side: int) -> None:
    kind, length = big(stream, 0, 2), big(stream, 2, 2)
    stream.value, stream.mark = kind, stream.position + length
    if side == CLIENT:
        _add_code(dialogue.draft, EXTENSIONS, kind)
        dialogue.tls.name_is_absent &= kind != _SERVER_NAME
    if kind in _READ_EXTENSIONS and length >= 2:
        expect_next(stream, _CONTENT, min(length, FIELD_BYTES))
    else:
        _go_on(dialogue, stream, side, _EXTENSION, stream.mark)


@inner
def _read_ciphers(draft: Draft, stream: Stream) -> None:
    if stream.step == _CIPHERS_LENGTH:
        stream.mark = stream.position + big(stream, 0, 2)
    else:
        for at in range(0, stream.want - 1, 2):
            _add_code(draft, CIPHERS, big(stream, at, 2))
    if stream.position < stream.mark:
        expect_next(stream, _CIPHER_LIST, min(stream.mark - stream.position, FIELD_BYTES))
    else:
        expect_next(stream, _COMPRESSION, 1)


@inner
def _read_hello(
    parsers: Parsers, dialogue: Dialogue, stream: Stream, side: int, segment: Segment
) -> None:
    step, after_list = stream.step, stream.position + big(stream, 0, 1)
    if step == _EXTENSION:
        _read_extension(dialogue, stream, side)
    elif step == _CONTENT:
        _read_content(parsers, dialogue, stream, side, segment)
        _go_on(dialogue, stream, side, _EXTENSION, stream.mark)
    elif step == _VERSION:
        if side == CLIENT:
            dialogue.draft.heading.numbers[_OFFERED_VERSION] = big(stream, 0, 2)
            dialogue.draft.heading.kind, dialogue.tls.name_is_absent = TLS, True
        else:
            dialogue.tls.version = big(stream, 0, 2)
        expect(stream, _SESSION_ID, stream.position + _RANDOM_BYTES, 1)
    elif step == _SESSION_ID and side == CLIENT:
        expect(stream, _CIPHERS_LENGTH, after_list, 2)
    elif step in (_SESSION_ID, _COMPRESSION):  # the server has one cipher and one compression
        _go_on(dialogue, stream, side, _EXTENSIONS_LENGTH, after_list + 3 * side)
    elif step == _EXTENSIONS_LENGTH:
        _go_on(dialogue, stream, side, _EXTENSION, stream.position)
    else:
        _read_ciphers(dialogue.draft, stream)


@inner
def _read_header(dialogue: Dialogue, stream: Stream, side: int) -> None:
    kind, stream.limit = big(stream, 0, 1), stream.position + big(stream, 1, 3)
    has_hello = dialogue.draft.heading.numbers[VERSION] != NONE
    if stream.start == 0 and kind == (_CLIENT_HELLO if side == CLIENT else _SERVER_HELLO):
        expect_next(stream, _VERSION, 2)
    elif side == SERVER and has_hello and kind == _CERTIFICATE:
        expect_next(stream, _CHAIN, 6)
    else:
        stream.step = DONE


@inner
def _read_handshake(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    stream = dialogue.tls.handshakes[side]
    while next_field(stream, data):
        if stream.step == START:
            expect_next(stream, _HEADER, 4)
        elif stream.step == _HEADER:
            _read_header(dialogue, stream, side)
        elif stream.step == _CHAIN:
            length = big(stream, 3, 3)  # of the first, which is the server's own
            has_room = begin_certificate(parsers.certificates, dialogue.tls, stream, length)
            stream.step, stream.want = _IN_CERTIFICATE if has_room else DONE, 0
        elif stream.step == _IN_CERTIFICATE:
            read_certificate(parsers.certificates, dialogue, stream, data, segment.now_ns)
        else:
            _read_hello(parsers, dialogue, stream, side, segment)


@inner
def end_tls(parsers: Parsers, dialogue: Dialogue, segment: Segment) -> None:
    """Emit what is known of the handshake."""
    start, end = place_of(parsers.certificates, dialogue.tls)
    emit_with(parsers.rows, dialogue.draft, segment, parsers.certificates.ring[start:end])


@inner
def read_tls(
    parsers: Parsers, dialogue: Dialogue, side: int, data: Bytes, segment: Segment
) -> None:
    """Take a segment. A handshake's own positions leave out the headers of its records."""
    records, handshake = dialogue.streams[side], dialogue.tls.handshakes[side]
    while next_field(records, data):
        if records.step == START:
            expect_next(records, _RECORD_HEADER, 5)
        elif records.step == _RECORD_HEADER:
            records.limit = records.position + big(records, 3, 2)
            expect_next(records, _RECORD, 0)
            records.step = records.step if big(records, 0, 1) == _HANDSHAKE else DONE
        else:
            start, end = in_hand(records)
            handshake.limit = handshake.limit or FAR
            handshake.shift, handshake.end = start - handshake.seen, handshake.seen + end - start
            handshake.seen = handshake.end
            _read_handshake(parsers, dialogue, side, data, segment)
            records.faults, handshake.faults = records.faults + handshake.faults, 0
            records.position += end - start
            if handshake.step < START:
                records.step = DONE
            elif records.position == records.limit:
                end_message(records)
