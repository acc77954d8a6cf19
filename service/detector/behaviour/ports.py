"""What a responder's port is ordinarily for, by IANA's registry. No port here marks malware."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.services import TCP, UDP

FTP_PORT, SMTP_PORT, DNS_PORT, KERBEROS_PORT, NTP_PORT, RDP_PORT = 21, 25, 53, 88, 123, 3389
FIRST_EPHEMERAL_PORT = 32_768
MAIL_SENDING, MAIL_READING = (25, 465, 587), (110, 143, 993, 995)
ADMINISTRATIVE = {
    22: "SSH", 23: "Telnet", 135: "RPC", 139: "SMB", 445: "SMB", 3389: "RDP", 5900: "VNC",
    5985: "WinRM", 5986: "WinRM",
}  # fmt: skip
SERVICE_NAMES = tuple(dict.fromkeys(ADMINISTRATIVE.values()))
FILE_SERVICES = 1 << SERVICE_NAMES.index("RPC") | 1 << SERVICE_NAMES.index("SMB")

_WEB, _MAIL = (80, 443), (*MAIL_SENDING, *MAIL_READING)
_PUSH_AND_CHAT = (1883, 8883, 5222, 5223, 5228)
_CALLS = (*range(3478, 3482), 5060, 5061, 5349, *range(19302, 19310))
_VPNS = (500, 1194, 1701, 1723, 4500, 51820)
_LOGINS = (21, 22, 23, *MAIL_READING, 1433, 3306, 3389, 5432, 5900)
# Address assignment, and discovery on the local link.
_HOUSEKEEPING = (67, 68, 137, 138, 546, 547, 1900, 3702, 5351, 5353, 5355)
# For a computer to call across the Internet.
ORDINARY_PORTS = frozenset(
    [*_WEB, *_MAIL, *_PUSH_AND_CHAT, *_CALLS, *_VPNS, 22, DNS_PORT, NTP_PORT, 853]
)

ORDINARY, LOGIN, HOUSEKEEPING = 1, 2, 4


def _tables() -> tuple[np.ndarray, np.ndarray]:
    uses, services = np.zeros((2, 65536), np.int8), np.zeros(65536, np.int8)
    uses[:, list(ORDINARY_PORTS)] = ORDINARY
    uses[0, _LOGINS] |= LOGIN
    uses[1, _HOUSEKEEPING] |= HOUSEKEEPING
    for port, name in ADMINISTRATIVE.items():
        services[port] = 1 << SERVICE_NAMES.index(name)
    return uses, services


_USES, _SERVICES = _tables()


@inner
def uses_of(protocol: int, port: int) -> int:
    """The bits ORDINARY, LOGIN and HOUSEKEEPING."""
    if protocol not in (TCP, UDP):
        return ORDINARY
    return int(_USES[0 if protocol == TCP else 1, port])


@inner
def administrative_bit(protocol: int, port: int) -> int:
    """The service's bit, by its place in `SERVICE_NAMES`; 0 for any other service."""
    return int(_SERVICES[port]) if protocol == TCP else 0
