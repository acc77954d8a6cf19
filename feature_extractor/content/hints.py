"""Two kinds of clear text from a client that no prefix tells: mining, and a reverse shell."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16
from flowgauge.feature_extractor.content.prefixes import (
    first_bytes,
    in_hex,
    meaning_of,
    prefix_table,
)

_DEPTH = 512
_MINING, _LOGIN, _AGENT, _ETHEREUM, _VERSION = (
    int.from_bytes(word)
    for word in (b'"mining.', b'"login":', b'"agent":', b"bmitLogi", b"[Version")
)
_BANNER = int.from_bytes(b"Microsof")
# What cmd, PowerShell, id and a shell without a terminal write first.
_SHELL_STARTS = prefix_table(
    [
        (in_hex("Windows Po", "bash: no", "bash: ca", "sh: no j", "sh: 0: c", "/bin/sh:"), 0, 1),
        (in_hex("PS ") + "..3a5c " + in_hex("uid=") + "3.", 0, 1),
    ]
)
_PROMPT_ENDS = tuple(int.from_bytes(end) for end in (b"$ ", b"# "))
_IS_TEXT = np.isin(np.arange(256), [*b"\a\t\r\n\x1b", *range(0x20, 0x7F)])


@inner
def _contains(data: Bytes, start: int, end: int, word: int) -> bool:
    for at in range(start, min(end, start + _DEPTH) - 7):  # noqa: SIM110 (kernels have no `any`)
        if i64(data, at) == word:
            return True
    return False


@inner
def is_mining(data: Bytes, start: int, end: int) -> bool:
    """A miner's first JSON-RPC call to its pool, in any of Stratum's dialects."""
    if u8(data, start) != ord("{"):
        return False
    if _contains(data, start, end, _MINING) or _contains(data, start, end, _ETHEREUM):
        return True
    return _contains(data, start, end, _LOGIN) and _contains(data, start, end, _AGENT)


@inner
def is_shell(data: Bytes, start: int, end: int) -> bool:
    """A shell's banner, the output of `id`, or text that ends in a prompt."""
    for at in range(start, min(end, start + 32)):
        if not _IS_TEXT[u8(data, at)]:
            return False
    word = first_bytes(data, start, end)
    if word == _BANNER:
        return _contains(data, start, end, _VERSION)
    is_at_prompt = end - start >= 2 and u16(data, end - 2) in _PROMPT_ENDS
    is_at_drive = end - start > 3 and u16(data, start + 1) == 0x3A5C and u8(data, end - 1) == 0x3E
    return is_at_prompt or is_at_drive or meaning_of(_SHELL_STARTS, word, 0, 0) == 1
