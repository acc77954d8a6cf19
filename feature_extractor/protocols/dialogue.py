"""What is kept about a connection while a parser follows it."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Flag, Struct
from flowgauge.feature_extractor.protocols.drafts import Draft
from flowgauge.feature_extractor.protocols.stream import Stream

DEEPEST_ELEMENT = 12
HOST_SHARES = 1 << 14  # hosts whose addresses hash alike have one between them


class Body(Struct):
    """The message that one side of HTTP is sending."""

    size: I64  # as declared so far; NONE without a declaration
    captured_ns: I64
    file_type: I8
    text: I8  # of the draft, which the header in hand goes into
    is_chunked: Flag
    is_encoded: Flag
    is_open: Flag  # its headers have ended, and it has not
    is_in_draft: Flag


class Http(Struct):
    """What pairs a response with its request."""

    bodies: Annotated[list[Body], 2]
    answer_at: I64  # how much of the server's stream the latest request acknowledged
    asked_ns: I64
    unanswered: I32
    status: I16
    is_pipelined: Flag


class Tls(Struct):
    """Handshake messages are streams of their own, since records may cut them anywhere."""

    handshakes: Annotated[list[Stream], 2]
    certificate_at: I64  # in the ring of certificates
    certificate_bytes: I32
    version: I32  # that the server chose
    has_certificate: Flag
    name_is_absent: Flag


class Message(Struct):
    """The SMB message that one side is sending."""

    frame_end: I64  # several may share a NetBIOS frame
    id: I64
    tree: I64
    file: I64
    offset: I64  # in the file
    command: I16
    is_wide: Flag  # its names are UTF-16
    is_version1: Flag


class Call(Struct):
    """The RPC message, and any NTLM message in it, that the client is sending."""

    token_at: I64  # of its authentication; 0 without any
    contexts_left: I16
    ntlm_at: I64
    name_at: Annotated[list[I64], 2]  # of NTLM's account and machine
    name_bytes: Annotated[list[I32], 2]
    is_wide: Flag


class Walk(Struct):
    """The place reached in a message of nested ASN.1 elements."""

    ends: Annotated[list[I64], DEEPEST_ELEMENT]
    paths: Annotated[list[I64], DEEPEST_ELEMENT]
    path: I64  # of the element in hand: its tag after those around it, but for sequences
    end: I64
    message_id: I64
    depth: I8
    tag: I16
    is_search: Flag
    is_sought: Flag  # the element before said that the next one matters


class Dialogue(Struct):
    """The lists have the client's first, and then the server's."""

    next: I32  # among the free ones
    share: I32  # of the pool, which it counts against
    client_direction: I8
    has_gaps: Flag  # some message may have been missed
    is_mail: Flag
    scope: I64  # of its notes
    awaited: I64  # the id of the message or file that the draft is about
    streams: Annotated[list[Stream], 2]
    draft: Draft
    http: Http
    messages: Annotated[list[Message], 2]
    call: Call
    walks: Annotated[list[Walk], 2]
    tls: Tls
