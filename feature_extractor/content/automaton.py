"""The patterns as one Aho-Corasick automaton.

A stream's whole position is one small state, so matches span segments and no payload is kept.
"""

from collections import deque

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Bytes, hot, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.content.patterns import PATTERNS, Patterns

_STREAM_START = "^"
_ALPHABET = ["", _STREAM_START, *'\n\x01 abcdefghijklmnopqrstuvwxyz0123456789/\\.-+_;&|>$%#=()?"']
_SYMBOL = {character: symbol for symbol, character in enumerate(_ALPHABET)}


def _symbols_by_byte() -> Array:
    folded = [chr(byte).lower() if byte < 128 else "" for byte in range(256)]
    folded[0] = folded[ord("\r")] = "\n"
    folded[ord(_STREAM_START)] = ""
    return np.array([_SYMBOL.get(character, 0) for character in folded], np.uint8)


def _trie(patterns: Patterns) -> tuple[list[dict[int, int]], list[int]]:
    children: list[dict[int, int]] = [{}]
    signs = [0]
    for sign, texts in patterns:
        for text in texts:
            state = 0
            for character in text:
                state = children[state].setdefault(_SYMBOL[character], len(children))
                if state == len(children):
                    children.append({})
                    signs.append(0)
            signs[state] |= sign
    return children, signs


def _automaton(patterns: Patterns) -> tuple[Array, list[int]]:
    children, signs = _trie(patterns)
    moves = np.zeros((len(children), len(_ALPHABET)), np.int16)
    waiting = deque([(0, 0)])  # a state, and that of its longest proper suffix
    while waiting:
        state, suffix = waiting.popleft()
        moves[state] = moves[suffix]
        signs[state] |= signs[suffix]
        for symbol, child in children[state].items():
            waiting.append((child, int(moves[state, symbol])))
            moves[state, symbol] = child
    return moves, signs


def _joined() -> tuple[Array, Array, Array, Array]:
    moves: list[Array] = []
    signs: list[int] = []
    roots: list[int] = []  # by state: that of its automaton in which nothing has matched
    starts = np.zeros((len(PATTERNS), 2), np.int16)
    known: dict[int, int] = {}  # dialects that share their patterns share their states
    for dialect, directions in PATTERNS.items():
        for direction, patterns in enumerate(directions):
            if id(patterns) not in known:
                own_moves, own_signs = _automaton(patterns)
                begun = own_moves[own_moves[0, _SYMBOL[_STREAM_START]], _SYMBOL["\n"]]
                known[id(patterns)] = len(signs) + begun
                moves.append(own_moves + len(signs))
                roots += [len(signs)] * len(own_signs)
                signs += own_signs
            starts[dialect, direction] = known[id(patterns)]
    return np.concatenate(moves), np.array(signs, np.int16), starts, np.array(roots, np.int16)


def _beginnings(roots: Array) -> Array:
    """For two bytes, a bit for each root from which they begin a pattern. There is room for 15."""
    bits = np.zeros((len(_ALPHABET), len(_ALPHABET)), np.int16)
    for number, root in enumerate(roots.tolist()):
        bits[MOVES[MOVES[root]] != MOVES[root]] |= 1 << number
    return np.asarray(bits[SYMBOLS][:, SYMBOLS].ravel())


SYMBOLS = _symbols_by_byte()
NEWLINE = _SYMBOL["\n"]
MOVES, SIGNS, STARTS, _ROOTS = _joined()
_DISTINCT_ROOTS, _ROOT_NUMBERS = np.unique(_ROOTS, return_inverse=True)
_BEGINNINGS = _beginnings(_DISTINCT_ROOTS)


@hot
def _next_beginning(bit: int, data: Bytes, start: int) -> int:
    """Or the last byte. Each move waits for the one before, but these look-ups do not."""
    for at in range(start, len(data) - 1):
        if _BEGINNINGS[np.uint64(u8(data, at) << 8 | data[np.uint64(at + 1)])] & bit:
            return at
    return len(data) - 1


@inner
def scan(state: int, data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read to the end, or just past the first match. Returns the state, and where to go on."""
    root, bit, data = _ROOTS[state], 1 << _ROOT_NUMBERS[state], data[:end]
    while at < len(data):
        if state == root:
            at = _next_beginning(bit, data, at)
        state, at = MOVES[state, SYMBOLS[u8(data, at)]], at + 1
        if SIGNS[state]:
            break
    return state, at
