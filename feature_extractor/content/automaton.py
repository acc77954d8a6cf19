"""The patterns as one Aho-Corasick automaton.

A stream's whole position is one small state, so matches span segments and no payload is kept.
"""

from collections import deque

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner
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


def _joined() -> tuple[Array, Array, Array]:
    moves: list[Array] = []
    signs: list[int] = []
    starts = np.zeros((len(PATTERNS), 2), np.int16)
    roots: dict[int, int] = {}  # dialects that share their patterns share their states
    for dialect, directions in PATTERNS.items():
        for direction, patterns in enumerate(directions):
            if id(patterns) not in roots:
                own_moves, own_signs = _automaton(patterns)
                begun = own_moves[own_moves[0, _SYMBOL[_STREAM_START]], _SYMBOL["\n"]]
                roots[id(patterns)] = len(signs) + begun
                moves.append(own_moves + len(signs))
                signs += own_signs
            starts[dialect, direction] = roots[id(patterns)]
    return np.concatenate(moves), np.array(signs, np.int16), starts


SYMBOLS = _symbols_by_byte()
NEWLINE = _SYMBOL["\n"]
MOVES, SIGNS, STARTS = _joined()
# Each byte waits for the one before, so a step is one look-up: a move is where its state's row
# starts, and is inverted if that state has a sign.
_ROW = len(_ALPHABET)
_ROW_STARTS = MOVES.astype(np.int32) * _ROW
_STEPS = np.where(SIGNS[MOVES], ~_ROW_STARTS, _ROW_STARTS).ravel()


@inner
def scan(state: int, data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read to the end, or just past the first match. Returns the state, and where to go on."""
    row = state * _ROW
    while at < end and row >= 0:
        row = _STEPS[np.uint64(row + SYMBOLS[u8(data, at)])]
        at += 1
    return max(row, ~row) // _ROW, at
