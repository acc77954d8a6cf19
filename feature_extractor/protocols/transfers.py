"""Files on connections that speak no protocol: FTP's data, and programs sent bare."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.protocols.commands import ACTIVE, PASSIVE, data_port_key
from flowgauge.feature_extractor.protocols.drafts import EXCHANGE, FTP, Draft, set_text
from flowgauge.feature_extractor.protocols.files import (
    EXECUTABLE,
    FILE_NAME,
    OTHER_FILE,
    begin_file,
    file_type_of,
)
from flowgauge.feature_extractor.protocols.notes import Notes, recall
from flowgauge.feature_extractor.protocols.segments import Segment

BARE = EXCHANGE  # what a file comes via when it has no protocol around it
FIRST_BYTES = 4096  # of a stream, within which a segment may start a bare program
_LONGEST_PREAMBLE = 16  # such as its length


@inner
def begin_ftp_file(notes: Notes, draft: Draft, data: Bytes, segment: Segment) -> bool:
    """At a connection's first payload. Whether FTP announced it; then a file may be drafted."""
    opener, listener = segment.src, segment.dst
    if segment.direction:
        opener, listener = segment.dst, segment.src
    note = recall(notes, data_port_key(opener, listener, PASSIVE, listener.port), segment.now_ns)
    is_active = not note.expires_ns
    if is_active:
        note = recall(notes, data_port_key(listener, opener, ACTIVE, listener.port), segment.now_ns)
    if not note.expires_ns:
        return False
    note.expires_ns, file_type = 0, file_type_of(data, segment.at, segment.end)
    if file_type != OTHER_FILE and segment.position == 0:
        is_upload = (segment.direction == 1) == is_active
        begin_file(draft, segment, is_upload, file_type, is_upload, FTP)
        set_text(draft, FILE_NAME, note.name)
    return True


@inner
def begin_bare_program(draft: Draft, data: Bytes, segment: Segment) -> bool:
    """Whether the segment starts a Windows or a Linux program, as a stager fetches one."""
    for at in range(segment.at, min(segment.at + _LONGEST_PREAMBLE, segment.end)):
        if u8(data, at) in (ord("M"), 0x7F) and file_type_of(data, at, segment.end) == EXECUTABLE:
            is_upload = segment.direction == 0
            begin_file(draft, segment, is_upload, EXECUTABLE, is_upload, BARE)
            return True
    return False
