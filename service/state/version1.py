"""The layouts of format version 1, which stored arrays as they lay in memory.

Types and order are frozen. Each field is given under the name that it has today.
"""

from typing import Any

import numpy as np

FEATURES = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
src_conn_count src_host_fanout src_port_fanout src_failure_rate dst_conn_count dst_host_fanin
dst_failure_rate repeat_count src_packets dst_packets
""".split()  # noqa: SIM905

_NETWORK = [("high", "<i8"), ("low", "<i8"), ("high_mask", "<i8"), ("low_mask", "<i8")]
_PORTS = [("first", "<i8"), ("last", "<i8")]
_FIELDS: dict[str, list[Any]] = {
    "Key": [
        ("id", "<i8"),
        ("ts", "<f8"),
        ("completed", "<f8"),
        ("src_high", "<i8"),
        ("src_low", "<i8"),
        ("dst_high", "<i8"),
        ("dst_low", "<i8"),
        ("src_port", "<i4"),
        ("dst_port", "<i4"),
        ("label", "<i4"),
        ("ip_protocol", "<i2"),
        ("stage", "|i1"),
    ],
    "Frame": [
        ("time", "<i8"),
        ("start", "<i4"),
        ("captured", "<i4"),
        ("wire_length", "<i4"),
        ("link_type", "<i4"),
        ("label", "<i4"),
    ],
    "Rule": [
        ("start", "<f8"),
        ("end", "<f8"),
        ("protocol", "<i8"),
        ("label", "<i8"),
        ("src_ip", _NETWORK),
        ("dst_ip", _NETWORK),
        ("ip", _NETWORK),
        ("src_port", _PORTS),
        ("dst_port", _PORTS),
        ("port", _PORTS),
    ],
    "Node": [
        ("value", "<f4"),
        ("cover", "<f4"),
        ("feature", "<i2"),
        ("cut", "<i2"),
        ("left", "<i2"),
        ("by_equality", "|b1"),
        ("missing_goes_left", "|b1"),
    ],
    "Namer": [
        ("taught", "<i2", (192, 64)),
        ("taught_count", "<i8"),
        ("votes", "<f4", (1024,)),
        ("voted", "<i2", (192,)),
    ],
    "Asker": [
        ("share", "<f8"),
        ("per_second", "<f8"),
        ("seed", "<i8"),
        ("purse", "<f8"),
        ("owed", "<f8"),
        ("time", "<f8"),
        ("mean_gap", "<f8"),
        ("records", "<i8"),
        ("unasked", "<f4", (192, 64)),
        ("awaited", "<f4", (192, 64)),
        ("seen", "<f4", (53, 4128)),
    ],
    "Example": [
        ("pull", "<f8"),
        ("verdict", "<i8"),
        ("arrival", "<i8"),
        ("target", "<f4"),
        ("weight", "<f4"),
        ("loss", "<f4"),
        ("activity", "<i2"),
    ],
    "Score": [
        ("probability", "<f8"),
        ("novelty", "<f4"),
        ("chance", "<f4"),
        ("activity", "<i2"),
        ("reasons", "|i1", (3,)),
        ("alert", "|b1"),
        ("asked", "|b1"),
    ],
    "Scorer": [
        ("threshold", "<f8"),
        ("records", "<i8"),
        ("explains", "|b1"),
        ("leaves", "|u1", (192,)),
        ("sample", "<i2", (1024, 53)),
    ],
    "Peak": [("signature", "<i8"), ("slot", "<i4"), ("present", "<i2"), ("former", "<i2")],
}
LAYOUTS = {name: np.dtype(fields, align=True) for name, fields in _FIELDS.items()}
# No longer stored: migrations get them in these layouts.
RETIRED = ("Scorer", "Asker", "Namer", "Peak")
