"""A synthetic folder of Zeek logs."""

import json

_START = 1_767_225_600


def beacon_log(folder, name):
    """10.0.0.5 calls 192.0.2.4:8443 by this name each minute for two hours. Then all is silent."""
    folder = folder / "logs"
    folder.mkdir()
    call = {"id.orig_h": "10.0.0.5", "id.resp_h": "192.0.2.4", "id.resp_p": 8443, "proto": "tcp"}
    sizes = {"orig_bytes": 310, "resp_bytes": 120, "orig_pkts": 6, "resp_pkts": 5, "duration": 0.2}
    state = {"conn_state": "SF", "history": "ShADadFf", "service": "ssl"}
    calls = [
        call | {"ts": _START + 60 * n, "uid": f"C{n}", "id.orig_p": 40000 + n} for n in range(120)
    ]
    later = calls[0] | {"ts": _START + 10_800, "uid": "later", "id.resp_h": "192.0.2.80"}
    logs = {
        "conn.log": [row | sizes | state for row in [*calls, later]],
        "ssl.log": [row | {"server_name": name, "established": True} for row in calls],
    }
    for file, rows in logs.items():
        (folder / file).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return folder
