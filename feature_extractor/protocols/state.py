"""All that the protocol parsers know about one link."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import I8, I32, I64, Flag, Struct, inner
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.feature_extractor.content.names import Name
from flowgauge.feature_extractor.protocols.certificates import Certificates
from flowgauge.feature_extractor.protocols.dialogue import HOST_SHARES, Dialogue
from flowgauge.feature_extractor.protocols.drafts import KIND_NAMES, Draft, Rows
from flowgauge.feature_extractor.protocols.notes import Note, Notes
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.turns import Turns

CONNECTIONS = 1 << 20  # more than the flow table has slots
MAX_DIALOGUES = 1 << 16
NO_DIALOGUE = 0
_FAIR_SHARE = 64  # dialogues that a client may hold once the pool is half used
_DOT, _COLON = b".:"


class Connection(Struct):
    """What is kept of every connection that has payload."""

    dialogue: I32
    parser: I8  # the kind of event that it is parsed for
    has_name: Flag
    has_program: Flag
    turns: Turns


class Dialogues(Struct):
    """A pool, since most connections need one only briefly or never."""

    used: I64
    free: I64
    count: I64
    refused: I64
    held: Annotated[list[I32], HOST_SHARES]
    items: Annotated[list[Dialogue], MAX_DIALOGUES + 1]


class Parsers(Struct):
    """Connections and their server names are by the slot of their flow."""

    faults: Annotated[list[I64], len(KIND_NAMES)]
    draft: Draft  # for an event that one segment makes whole
    spare_turns: Turns
    request: Note  # that the response in hand answers
    rows: Rows
    notes: Notes
    dialogues: Dialogues
    certificates: Certificates
    connections: Annotated[list[Connection], CONNECTIONS]
    names: Annotated[list[Name], CONNECTIONS]


@inner
def take_dialogue(pool: Dialogues, client_hash: int) -> int:
    """The number of a blank one, or NO_DIALOGUE."""
    share = client_hash % HOST_SHARES
    if pool.count >= (MAX_DIALOGUES if pool.held[share] < _FAIR_SHARE else MAX_DIALOGUES // 2):
        pool.refused += 1
        return NO_DIALOGUE
    if pool.free == NO_DIALOGUE:
        pool.used += 1
        pool.free = pool.used
    number, dialogue = pool.free, pool.items[pool.free]
    pool.free, pool.count = dialogue.next, pool.count + 1
    clear(dialogue)
    dialogue.share = share
    pool.held[share] += 1
    return number


@inner
def give_back(pool: Dialogues, number: int) -> None:
    """Let the dialogue be used again."""
    pool.held[pool.items[number].share] -= 1
    pool.items[number].next, pool.free, pool.count = pool.free, number, pool.count - 1


@inner
def name_server(parsers: Parsers, segment: Segment, name: Name) -> None:
    """The first name that a client asks for goes on its records. An address says nothing new."""
    connection = parsers.connections[segment.slot]
    if connection.has_name:
        return
    for at in range(name.length):
        if name.text[at] == _COLON:
            connection.has_name = False
            return
        connection.has_name |= not (name.text[at] == _DOT or ord("0") <= name.text[at] <= ord("9"))
    if connection.has_name:
        copy(name, parsers.names[segment.slot])


def shortfalls(parsers: np.void) -> dict[str, int]:
    """How often a parser gave up, or a cap was reached."""
    faults = zip(KIND_NAMES, parsers["faults"].tolist(), strict=True)
    return {
        **{f"{kind.upper()} messages malformed or partly captured": n for kind, n in faults},
        "connections not parsed for want of room": parsers["dialogues"]["refused"],
        "certificates too long or too many to read": parsers["certificates"]["refused"],
        "shares, files and RPC interfaces forgotten early": parsers["notes"]["crowded_out"],
        "events beyond the most for one packet": parsers["rows"]["crowded_out"],
    }
