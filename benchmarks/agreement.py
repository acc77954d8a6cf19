"""Whether events from packets are those that Suricata and tshark find in the same captures.

It takes a table of cases, by default all of them. Suricata's logs are read by our own reader.
"""

import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.report import print_table, verdict
from flowgauge.eval.cases.table import read_cases
from flowgauge.feature_extractor.reading import Reading
from scripts.data_folder import data_folder

LEAST_SHARE = 0.95
# By what is compared: the kind of event, and the columns that must be equal besides the two ports.
WITH_SURICATA = {
    "HTTP requests": "http method name path user_agent",
    "HTTP responses": "http path status",
    "TLS names": "tls name",
    "Certificates": "tls fingerprint",
    "SMB shares": "smb share operation",
    "RPC calls": "rpc operation",
    "Kerberos answers": "kerberos is_success",
    "NTLM logons": "ntlm account",
    "LDAP requests": "ldap operation",
    "Mail": "mail",
}
# Likewise with a field of tshark's. With a column, its values are compared; otherwise those that
# are given are counted.
WITH_TSHARK = {
    "HTTP requests": ("http method", "http.request.method", ""),
    "HTTP responses": ("http status", "http.response.code", ""),
    "TLS names": ("tls name", "tls.handshake.extensions_server_name", ""),
    "SMB 2 shares": ("smb", "smb2.share_caps.dfs", "0 1"),
    "RPC calls": ("rpc", "dcerpc.pkt_type", "0"),
    "Kerberos requests": ("kerberos", "kerberos.msg_type", "10 12"),
    "NTLM logons": ("ntlm account", "ntlmssp.auth.username", ""),
    "LDAP requests": ("ldap", "ldap.protocolOp", "0 3"),
}
# HTTP over UDP is SSDP, and we read neither QUIC nor DTLS.
TSHARK_FILTER = "(tcp || kerberos || cldap) && !icmp && !tcp.analysis.retransmission"
_NO_EVENT = ("", "null", "100")  # an anonymous account, and an interim response

Found = Counter[tuple[Any, ...]]


def _events(path: Path) -> list[dict[str, Any]]:
    return [row for batch in Reading([path]) if batch.events for row in batch.events.to_pylist()]


def _found(events: list[dict[str, Any]], compared: str) -> Found:
    kind, *columns = compared.split()
    return Counter(
        (frozenset([row["src_port"], row["dst_port"]]), *(str(row[c]).lower() for c in columns))
        for row in events
        if row["kind"] == kind and all(row.get(column) is not None for column in columns)
    )


def _found_by_tshark(capture: Path) -> dict[str, Found]:
    fields = ["tcp.port", "udp.port", *(field for _, field, _ in WITH_TSHARK.values())]
    command = ["tshark", "-nr", str(capture), "-Y", TSHARK_FILTER, "-Tfields"]
    command += [f"-e{field}" for field in fields]
    output = subprocess.run(command, capture_output=True, text=True)
    if output.returncode and "cut short" not in output.stderr:
        raise RuntimeError(output.stderr)
    found: dict[str, Found] = {name: Counter() for name in WITH_TSHARK}
    for tcp, udp, *cells in (line.split("\t") for line in output.stdout.lower().splitlines()):
        ports = frozenset(map(int, (tcp or udp or "0").split(",")[-2:]))
        for (name, (_, _, counted)), cell in zip(WITH_TSHARK.items(), cells, strict=True):
            for value in (value for value in cell.split(",") if value not in _NO_EVENT):
                if value in counted.split():
                    found[name][ports,] += 1
                elif not counted:
                    found[name][ports, value.partition("@")[0]] += 1
    return found


def _captures(table: Path) -> Iterator[tuple[Path, Path]]:
    """Each that Suricata read, with its log."""
    logs = {path.name: path for path in (data_folder() / "cases/suricata").glob("*/*")}
    for path in (case.path for case in read_cases(table) if ".pcap" in case.path.name):
        names = path.parent.name, f"{path.parent.name}--{path.name.partition('.pcap')[0]}"
        yield from ((path, logs[log]) for name in names if (log := f"{name}.eve.json.gz") in logs)


def main() -> None:
    table = Path(sys.argv[1]) if sys.argv[1:] else data_folder() / "cases/cases.tsv"
    totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(peer: str, name: str, ours: Found, theirs: Found) -> None:
        both = (ours & theirs).total()
        totals[peer, name].update(ours=ours.total(), theirs=theirs.total(), both=both)

    captures = list(_captures(table))
    for capture, log in captures:
        ours, suricatas = _events(capture), _events(log)
        for name, compared in WITH_SURICATA.items():
            add("Suricata", name, _found(ours, compared), _found(suricatas, compared))
        for name, theirs in _found_by_tshark(capture).items():
            add("tshark", name, _found(ours, WITH_TSHARK[name][0]), theirs)
    print(len(captures), "captures")
    print_table(
        ["Peer", "Events", "Its", "Ours", "In both", "Share of its", "Target 95%"],
        (
            [*key, n["theirs"], n["ours"], n["both"], f"{share:.1%}", verdict(share >= LEAST_SHARE)]
            for key, n in sorted(totals.items())
            for share in [n["both"] / max(n["theirs"], 1)]
        ),
    )


if __name__ == "__main__":
    main()
