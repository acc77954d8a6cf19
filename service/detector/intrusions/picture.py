"""Lays out hosts and peers over time, for the console, the report and the terminal to draw."""

from collections.abc import Sequence

from flowgauge.service.detector.intrusions.acts import Act
from flowgauge.service.detector.intrusions.intrusion import Lane, Mark, Picture, Victim

_MOST_HOSTS, _MOST_PEERS = 12, 10  # any more share the last lane of their kind


def picture_of(steps: Sequence[Act], hosts: Sequence[Victim]) -> Picture:
    """Hosts come first, in their order, and then peers as they appear."""
    peers = dict.fromkeys(filter(None, map(_far_end, steps)))
    host_lanes, host_at = _lanes({h.key: Lane(h.called, h.state) for h in hosts}, _MOST_HOSTS, 0)
    peer_lanes, peer_at = _lanes({p: Lane(p, "peer") for p in peers}, _MOST_PEERS, len(host_lanes))
    start = steps[0].began
    length = max(act.ended for act in steps) - start or 1
    marks = []
    for number, act in enumerate(steps, 1):
        if (own := host_at.get(act.host.key)) is None:  # a relay, which has no lane
            continue
        far = [host_at[host.key] for host in act.reached if host.key in host_at]
        far += [peer_at[peer]] if (peer := _far_end(act)) else []
        lane, to_lanes = (far[0], [own]) if act.is_inbound and far else (own, sorted(set(far)))
        span = (round((time - start) / length, 4) for time in (act.began, act.ended))
        marks.append(Mark(number, act.incident["priority"], next(span), next(span), lane, to_lanes))
    return Picture([*host_lanes, *peer_lanes], marks)


def _far_end(act: Act) -> str | None:
    return act.name or act.address


def _lanes(wanted: dict[str, Lane], most: int, first: int) -> tuple[list[Lane], dict[str, int]]:
    lanes = list(wanted.values())
    if len(lanes) > most:
        rest = lanes[most - 1 :]
        noun = "peers" if rest[0].kind == "peer" else "hosts"
        lanes[most - 1 :] = [Lane(f"{len(rest):,} more {noun}", rest[0].kind)]
    return lanes, {key: first + min(at, most - 1) for at, key in enumerate(wanted)}
