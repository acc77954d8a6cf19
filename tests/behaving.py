"""Synthetic connections and events, for tests of the behaviour detector."""

from dataclasses import replace

import numpy as np

from benchmarks.synthetic import START, Call, Lookup, records_of
from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.events import events_from

HOST, SERVER, RESOLVER, CONTROLLER = "10.0.0.7", "192.0.2.4", "10.0.0.250", "10.0.0.2"
DAY = 86_400


def every(seconds, count, start=0, **fields):
    fields = {"src": HOST, "dst": SERVER} | fields
    return [Call(START + start + seconds * n, **fields) for n in range(count)]


def browsing(host=HOST):
    sites = [(START + 40 * n, f"www.site{n}.com", f"198.51.100.{n}") for n in range(1, 30)]
    return (
        [Call(ts, host, address, name=name) for ts, name, address in sites],
        [Lookup(ts - 0.1, host, RESOLVER, name, answer=address) for ts, name, address in sites],
    )


def said(call, kind, after=0, **details):
    """An event in a call."""
    ends = {"src_port": 50_000, "dst_port": call.port, "ip_protocol": call.protocol}
    for end, address in (("src", call.src), ("dst", call.dst)):
        ends[f"{end}_high"], ends[f"{end}_low"] = parse_address(address)
    return {"ts": call.ts + after, "kind": kind, **ends, **details}


def traffic(calls, events=(), lookups=(), background=True):
    """With some named browsing, so that the feed is known to show names."""
    more_calls, more_lookups = browsing() if background else ([], [])
    return with_events(records_of([*calls, *more_calls], [*lookups, *more_lookups]), events)


def with_events(records, events):
    if not events:
        return records
    events = sorted(events, key=lambda event: event["ts"])
    names = {name for event in events for name in event}
    columns = {name: [event.get(name) for event in events] for name in names}
    columns["row"] = np.searchsorted(records.keys["completed"], columns["ts"])
    return replace(records, events=events_from(columns))


def verdicts(findings):
    """Each finding's activity and priority."""
    return sorted((finding.activity, finding.priority) for finding in findings)
