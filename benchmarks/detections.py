"""What 100 Sigma rules add to `score` on big Zeek logs."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks import big_logs
from benchmarks.processes import FLOWGAUGE, compile_bytecode, median, run
from benchmarks.report import print_table

CONNECTIONS, ROUNDS = 2_000_000, 3
_ASSETS = "address,role\n10.0.9.0/24,till\n10.0.0.0/28,server\n"


def _selections(n: int) -> list[tuple[str, dict[str, Any]]]:
    """Ten made-up rules, of the usual shapes."""
    words = [f"{word}{n}" for word in ("alder", "birch", "cedar", "damson", "elder")]
    return [
        ("conn", {"dst_port": [4440 + n, 6660 + n], "direction": "outbound"}),
        ("conn", {"dst_ip|cidr": [f"198.51.{n}.0/24", f"203.0.{n}.0/24"], "proto": "tcp"}),
        ("conn", {"src_role": "till", "dst_port": 8000 + n, "orig_bytes|gt": 10**6}),
        ("conn", {"new_pair": True, "dst_role": "server", "dst_port": 3380 + n}),
        ("dns", {"query|endswith": [f".{word}.example" for word in words]}),
        ("dns", {"query|re": f"^[a-f0-9]{{{30 + n},}}\\.", "qtype_name": "TXT"}),
        ("http", {"user_agent|contains": words}),
        ("http", {"c-uri|contains": [f"/{word}/*.php" for word in words], "method": "POST"}),
        ("ssl", {"server_name": [f"{word}.example" for word in words]}),
        ("ssl", {"server_name|startswith": words, "direction": "outbound"}),
    ]


def rules() -> Iterator[dict[str, Any]]:
    """A hundred, of which two are correlations that count most of the traffic."""
    selections = [selection for n in range(10) for selection in _selections(n)][:98]
    counted = [("conn", {"proto": "tcp"}), ("dns", {"rcode_name": "NXDOMAIN"})]
    for n, (source, selection) in enumerate([*selections, *counted]):
        yield {
            "title": f"Rule {n}",
            "name": f"r{n}",
            "logsource": {"product": "zeek", "service": source},
            "detection": {"selection": selection, "condition": "selection"},
        }
    for name, field in (("r98", "dst_port"), ("r99", "query")):
        counting = {"type": "value_count", "rules": [name], "group-by": ["src_ip"]}
        window = {"timespan": "5m", "condition": {"field": field, "gte": 200}}
        yield {"title": f"Many of {name}", "correlation": counting | window}


def main(connections: int = CONNECTIONS, rounds: int = ROUNDS) -> None:
    compile_bytecode()
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        (folder / "rules.yml").write_text(yaml.safe_dump_all(rules()))
        (folder / "assets.csv").write_text(_ASSETS)
        logs = [big_logs.zeek_tsv(folder, connections, s) for s in ("conn", "dns", "ssl", "http")]
        for title, some in (("Zeek TSV", logs[:1]), ("With dns, ssl and http", logs)):
            plain = [*FLOWGAUGE, "score", *some, "--assets", folder / "assets.csv"]
            run(ruled := [*plain, "--detections", folder / "rules.yml"])
            costs = [(run(plain), run(ruled)) for _ in range(rounds)]
            bare, own = map(median, zip(*costs, strict=True))
            pairs = (own.seconds, bare.seconds), (own.cpu_seconds, bare.cpu_seconds)
            rows.append([title, *(f"{a:.1f} / {b:.1f} = {a / b:.2f}" for a, b in pairs)])
        print_table([f"{connections:,} connections", "Seconds / without", "CPU / without"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
