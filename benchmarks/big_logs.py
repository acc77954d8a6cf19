"""Synthetic big logs: a real hour of a home network, copied to many sites and hours."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scripts.data_folder import data_folder

SITES = 12  # about 24 connections a second
_NUMBERS = ("time", "interval", "count", "port")


def _hour(stream: str) -> tuple[pa.Table, dict[str, str]]:
    """The real rows as text, and the Zeek type of each column."""
    (path,) = (data_folder() / "hunts/home-proxy").glob(f"{stream}.*")
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    types = dict(zip(*(line.split("\t")[1:] for line in lines[6:8]), strict=True))
    types.pop("_node_name", None)
    rows = [line.split("\t")[-len(types) :] for line in lines if line[0] != "#"]
    return pa.table(dict(zip(types, zip(*rows, strict=True), strict=True))), types


def _hours(stream: str, connections: int) -> Iterator[pa.Table]:
    """The sites' rows take turns, so that they are as far out of order as the real ones."""
    real, copies = _hour(stream)[0], -(-connections // len(_hour("conn")[0]))
    starts = real["ts"].cast(pa.float64()).to_numpy()
    for first in range(0, copies, SITES):
        sites = []
        for site in range(min(SITES, copies - first)):
            columns = {name: real[name] for name in real.column_names}
            for end in ("id.orig_h", "id.resp_h"):
                moved = pc.replace_substring(real[end], "10.0.0.", f"10.0.{site}.")
                columns[end] = pc.replace_substring(moved, ":91e0:", f":{site:x}:")
            times = starts + 3600 * (first // SITES) + site / 7
            columns["ts"] = pa.array(times).cast(pa.decimal128(16, 6)).cast(pa.string())
            columns["uid"] = _joined(
                pc.utf8_slice_codeunits(real["uid"], 0, 14), f"{first + site:04}"
            )
            sites.append(pa.table(columns))
        turns = np.arange(len(sites) * len(real)).reshape(len(sites), -1).T.ravel()
        yield pa.concat_tables(sites).take(turns)


def _joined(*parts: object, between: str = "", null: str = "emit_null") -> pa.Array:
    return pc.binary_join_element_wise(*parts, between, null_handling=null)


def _write(path: Path, head: str, hours: Iterator[pa.ChunkedArray]) -> Path:
    with path.open("w") as file:
        file.write(head)
        for lines in hours:
            file.write("\n".join(lines.to_pylist()) + "\n")
    return path


def zeek_tsv(folder: Path, connections: int, stream: str = "conn") -> Path:
    """Its header is two lines."""
    head = f"#path\t{stream}\n#fields\t" + "\t".join(_hour(stream)[1]) + "\n"
    lines = (_joined(*hour.columns, between="\t") for hour in _hours(stream, connections))
    return _write(folder / f"{stream}.log", head, lines)


def zeek_json(folder: Path, connections: int) -> Path:
    types = _hour("conn")[1]

    def member(name: str, column: pa.Array) -> pa.Array:
        quote = "" if types[name] in _NUMBERS else '"'
        return _joined(f'"{name}":{quote}', pc.if_else(pc.equal(column, "-"), None, column), quote)

    lines = (
        _joined("{", _joined(*map(member, types, hour.columns), between=",", null="skip"), "}")
        for hour in _hours("conn", connections)
    )
    return _write(folder / "conn.json", "", lines)


def eve(folder: Path, connections: int) -> Path:
    return _write(folder / "eve.json", "", map(_flow_events, _hours("conn", connections)))


def _flow_events(hour: pa.Table) -> pa.Array:
    def iso(seconds: np.ndarray) -> pa.Array:
        moments = pa.array((seconds * 1e6).astype(np.int64), pa.timestamp("us"))
        return pc.strftime(moments, "%Y-%m-%dT%H:%M:%S+0000")

    starts = hour["ts"].cast(pa.float64()).to_numpy()
    durations = pc.replace_substring(hour["duration"], "-", "0").cast(pa.float64()).to_numpy()
    ids, end = pa.array((starts * 1e6).astype(np.int64)).cast(pa.string()), iso(starts + durations)
    answered = pc.not_equal(hour["resp_pkts"], "0")
    return _joined(
        '{"timestamp":"', end, '","flow_id":', ids, ',"in_iface":"eth0","event_type":"flow"',
        ',"src_ip":"', hour["id.orig_h"], '","src_port":', hour["id.orig_p"],
        ',"dest_ip":"', hour["id.resp_h"], '","dest_port":', hour["id.resp_p"],
        ',"proto":"', pc.ascii_upper(hour["proto"]), '","app_proto":"', hour["service"],
        '","flow":{"pkts_toserver":', hour["orig_pkts"], ',"pkts_toclient":', hour["resp_pkts"],
        ',"bytes_toserver":', hour["orig_ip_bytes"], ',"bytes_toclient":', hour["resp_ip_bytes"],
        ',"start":"', iso(starts), '","end":"', end, '","age":0,"state":"closed"',
        ',"reason":"timeout","alerted":false},"tcp":{"tcp_flags":"1b","tcp_flags_ts":"',
        pc.if_else(answered, "1b", "02"), '","tcp_flags_tc":"', pc.if_else(answered, "1b", "00"),
        '"}}',
    )  # fmt: skip
