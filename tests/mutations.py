"""Seeded damage to sound inputs. FLOWGAUGE_FUZZ_ROUNDS makes a long run of it."""

import os
import re

import numpy as np

ROUNDS = int(os.environ.get("FLOWGAUGE_FUZZ_ROUNDS", "40"))
WORDS = [
    b"\x00" * 4,
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"\x00\x00\x00\x80",
    b"\x01\x00",
    b"\x00\x01",
]
_NUMBERS = "- nan inf -1 1e400 1e30 99999999999999999999 0x ² 1/0 0/0"
_OTHERS = '\0 " :: true null [] {} 31/31/31 24:61:61'
CELLS = [
    b"",
    b"\xff",
    b"9" * 5000,
    b"0001-01-01",
    b"9999-12-31T23:59-23:59",
    *f"{_NUMBERS} {_OTHERS}".encode().split(b" "),
]
VALUES = [None, -1, 0, 2**63, 2**53, 1e308, float("nan"), "", "x" * 9000, b"x", [], {}, True, [[]]]


def of_bytes(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 8, 40])):
        at = chance.randrange(len(content))
        word = chance.choice(
            [*WORDS, chance.randbytes(1), bytes([content[at] ^ 1 << chance.randrange(8)])]
        )
        content[at : at + (len(word) if chance.random() < 0.97 else 7)] = word
    return bytes(content[: chance.randrange(len(content))] if chance.random() < 0.05 else content)


def of_text(content, chance):
    if chance.random() < 0.2:
        return of_bytes(content, chance)
    parts = re.split(rb"([,;\t\n {}]|\":)", content)
    for _ in range(chance.choice([1, 1, 3])):
        parts[chance.randrange(0, len(parts), 2)] = chance.choice(CELLS + parts[::2][:20])
    return b"".join(parts)


def of_structure(value, chance):
    """Changes one thing, at any depth."""
    if isinstance(value, dict) and value and chance.random() < 0.95:
        key = chance.choice(
            [*value, *(k for k, v in value.items() if isinstance(v, dict | np.ndarray))]
        )
        return value | {key: of_structure(value[key], chance)}
    if isinstance(value, np.ndarray) and value.size and chance.random() < 0.9:
        changed = of_bytes(value.tobytes(), chance).ljust(value.nbytes, b"\0")[: value.nbytes]
        array = np.frombuffer(changed, value.dtype).reshape(value.shape)
        return chance.choice([array] * 9 + [array[:1], array.ravel(), array[None], np.zeros(3)])
    return chance.choice(VALUES)
