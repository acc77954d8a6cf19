"""Tells executables, scripts and archives by their first bytes, which are not kept."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8, u32, u32_ordered
from flowgauge.feature_extractor.content.names import lower
from flowgauge.feature_extractor.content.prefixes import (
    first_bytes,
    in_hex,
    meaning_of,
    prefix_table,
)
from flowgauge.feature_extractor.protocols.drafts import FILE, Draft, begin
from flowgauge.feature_extractor.protocols.segments import Segment

FILE_TYPES = (None, "executable", "script", "archive")
OTHER_FILE, EXECUTABLE, SCRIPT, ARCHIVE, _DOS, _ZIP = range(6)
FILE_NAME = 0
FILE_TYPE, FILE_BYTES, IS_UPLOAD, VIA = range(4)

_MAGIC = prefix_table(
    [
        ("4d5a", 0, _DOS),
        ("504b0304", 0, _ZIP),
        ("7f454c46 feedface feedfacf cefaedfe cffaedfe cafebabe 6465780a30", 0, EXECUTABLE),
        # RAR, 7-Zip, cabinet, gzip, bzip2, xz and Zstandard.
        ("526172211a07 377abcaf271c 4d53434600000000 1f8b08 425a683.314159", 0, ARCHIVE),
        ("fd377a585a00 28b52ffd", 0, ARCHIVE),
    ]
)
# For shells, PHP, batch files, PowerShell and the Windows script hosts; not for a web page's own.
_SCRIPT_STARTS = (
    "#!/", "#! /", "<?php", "@echo of", "powershell", "param(", "param (", "[cmdletb", "#require",
    "iex(", "iex ", "invoke-", "set-stri", "set-exec", "$errorac", "add-type", "import-m",
    "[system.", "[ref].as", "[net.ser", "if($psve", "<#\r\n", "<#\n", "on error", "option e",
    "dim ", "<job", "<scriptl", "<hta:",
)  # fmt: skip
_SCRIPTS = prefix_table([(in_hex(*_SCRIPT_STARTS), 0, SCRIPT)])
_DOCUMENT_PARTS = prefix_table([(in_hex("[Content", "mimetype", "_rels/", "docProps"), 0, 1)])
_LEADING = (*b" \t\r\n", 0xEF, 0xBB, 0xBF)  # space, and a byte order mark
_MOST_LEADING = 16
_PE_POINTER, _PE, _FIRST_ZIP_NAME = 0x3C, 0x50450000, 30
_FUNCTION = int.from_bytes(b"function")
_LONGEST_VERB = 12


@inner
def _is_windows_program(data: Bytes, start: int, end: int) -> bool:
    """Two letters prove little, so the pointer to the PE header must make sense too."""
    if start + _PE_POINTER + 4 > end:
        return False
    header = u32_ordered(data, start + _PE_POINTER, False)
    return u32(data, start + header) == _PE if start + header + 4 <= end else header < 0x1000


@inner
def _names_a_cmdlet(data: Bytes, start: int, end: int) -> bool:
    """PowerShell's functions are called Verb-Noun, which JavaScript's cannot be."""
    for at in range(start, min(start + _LONGEST_VERB, end)):
        if not ord("a") <= lower(u8(data, at)) <= ord("z"):
            return at > start and u8(data, at) == ord("-")
    return False


@inner
def _is_script(data: Bytes, start: int, end: int) -> bool:
    last = min(start + _MOST_LEADING, end)
    while start < last and u8(data, start) in _LEADING:
        start += 1
    word = 0
    for at in range(start, start + 8):
        word = word << 8 | (lower(u8(data, at)) if at < end else 0)
    if word == _FUNCTION:
        return _names_a_cmdlet(data, start + 9, end)
    return meaning_of(_SCRIPTS, word, 0, 0) == SCRIPT


@inner
def file_type_of(data: Bytes, start: int, end: int) -> int:
    """Of a file that starts with these bytes. An office document is no archive."""
    found = meaning_of(_MAGIC, first_bytes(data, start, end), 0, 0)
    if found == _DOS:
        return EXECUTABLE if _is_windows_program(data, start, end) else OTHER_FILE
    if found == _ZIP:
        first_name = first_bytes(data, start + _FIRST_ZIP_NAME, end)
        return OTHER_FILE if meaning_of(_DOCUMENT_PARTS, first_name, 0, 0) else ARCHIVE
    return SCRIPT if found == OTHER_FILE and _is_script(data, start, end) else found


@inner
def begin_file(
    draft: Draft, segment: Segment, is_from_client: bool, file_type: int, is_upload: bool, via: int
) -> None:
    """Start a file's event. It came `via` a kind of event."""
    begin(draft, FILE, segment, is_from_client)
    numbers = draft.heading.numbers
    numbers[FILE_TYPE], numbers[IS_UPLOAD], numbers[VIA] = file_type, is_upload, via
