"""What a later message will refer to by a number: a share, an open file, an RPC interface.

The hash has no secret key, so that what is forgotten is the same in every run. A client's notes lie
in a small part of the table, so that it cannot push out everybody else's.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I64, Flag, Struct, inner
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.names import Name
from flowgauge.feature_extractor.decode.packet import Endpoint

NOTES, _NOTES_A_HOST, _WAYS = 1 << 15, 1 << 10, 4
NO_NOTE = 0
_LIFE_NS = 3600 * SECOND  # since it was last used
REQUEST, SHARE, OPEN_FILE, INTERFACE, DATA_PORT, LEASE = range(6)


class Note(Struct):
    """A name, and a little about what it names."""

    key: I64
    expires_ns: I64
    size: I64
    tree: I64  # SMB's number for the share that it is on
    code: I8
    is_pipe: Flag
    was_written: Flag
    name: Name


class Notes(Struct):
    """`items[NO_NOTE]` stays empty, and stands for any note that is not found."""

    crowded_out: I64
    items: Annotated[list[Note], 1 + NOTES + _NOTES_A_HOST + _WAYS]


@inner
def mixed(value: int, word: int) -> int:
    """A hash of both."""
    product = (value ^ word) * 0x2545F4914F6CDD1D + 1
    return product ^ (product >> 29 & 0x7FFFFFFFF)


@inner
def host_hash(host: Endpoint) -> int:
    """Of its address alone."""
    return mixed(mixed(0, host.high), host.low)


@inner
def key_of(client: Endpoint, scope: int, topic: int, number: int) -> int:
    """Its lowest bits are the client's own. The scope is a hash of whom it talks to, and how."""
    own = mixed(mixed(mixed(host_hash(client), scope), topic), number)
    return own - own % NOTES + host_hash(client) % NOTES


@inner
def _first_way(key: int) -> int:
    return 1 + key % NOTES + key // NOTES % _NOTES_A_HOST


@inner
def recall(notes: Notes, key: int, now_ns: int) -> Note:
    """The note with this key, or the empty one, whose `expires_ns` is 0."""
    for number in range(_first_way(key), _first_way(key) + _WAYS):
        note = notes.items[number]
        if note.key == key and note.expires_ns > now_ns:
            note.expires_ns = now_ns + _LIFE_NS
            return note
    return notes.items[NO_NOTE]


@inner
def new_note(notes: Notes, key: int, now_ns: int) -> Note:
    """A blank one, in the place of any with this key, or else of the least recently used."""
    recall(notes, key, now_ns).expires_ns = 0
    note = notes.items[_first_way(key)]
    for number in range(_first_way(key) + 1, _first_way(key) + _WAYS):
        if max(notes.items[number].expires_ns, now_ns) < note.expires_ns:
            note = notes.items[number]
    notes.crowded_out += note.expires_ns > now_ns
    note.key, note.expires_ns, note.code = key, now_ns + _LIFE_NS, 0
    note.size = note.tree = 0
    note.is_pipe, note.was_written, note.name.length = False, False, 0
    return note
