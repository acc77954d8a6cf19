"""Lays out hosts and peers over time, for the console, the report and the terminal to draw."""

from collections.abc import Sequence
from itertools import accumulate

from flowgauge.service.detector.intrusions.acts import Act
from flowgauge.service.detector.intrusions.intrusion import Lane, Mark, Picture, Victim

_MOST_HOSTS, _MOST_PEERS = 12, 10  # any more share the last lane of their kind
_LEAST_GAP = 0.035  # of the width, between two steps, so that both can be seen


def picture_of(steps: Sequence[Sequence[Act]], hosts: Sequence[Victim]) -> Picture:
    """Hosts come first, in their order, and then peers as they appear. A step is acts alike."""
    firsts = [acts[0] for acts in steps]
    peers = dict.fromkeys(filter(None, map(_far_end, firsts)))
    host_lanes, host_at = _lanes({h.key: Lane(h.called, h.state) for h in hosts}, _MOST_HOSTS, 0)
    peer_lanes, peer_at = _lanes({p: Lane(p, "peer") for p in peers}, _MOST_PEERS, len(host_lanes))
    start = firsts[0].began
    length = max(act.ended for act in firsts) - start or 1
    starts, marks = _apart([(act.began - start) / length for act in firsts]), []
    for number, (act, acts, began) in enumerate(zip(firsts, steps, starts, strict=True), 1):
        ended = max(round((act.ended - start) / length, 4), began)
        far = {host_at[host.key] for host in act.reached if host.key in host_at}
        far |= {peer_at[peer]} if (peer := _far_end(act)) else set()
        # A relay has no lane.
        for own in sorted({host_at[one.host.key] for one in acts if one.host.key in host_at}):
            lane, to_lanes = (min(far), [own]) if act.is_inbound and far else (own, sorted(far))
            marks.append(Mark(number, act.incident["priority"], began, ended, lane, to_lanes))
    return Picture([*host_lanes, *peer_lanes], marks)


def _apart(ascending: list[float]) -> list[float]:
    gap = min(_LEAST_GAP, 1 / len(ascending))
    pushed = accumulate(ascending, lambda before, own: max(own, before + gap))
    return [round(min(at, 1 - gap * (len(ascending) - n)), 4) for n, at in enumerate(pushed, 1)]


def _far_end(act: Act) -> str | None:
    return act.name or act.address


def _lanes(wanted: dict[str, Lane], most: int, first: int) -> tuple[list[Lane], dict[str, int]]:
    lanes = list(wanted.values())
    if len(lanes) > most:
        rest = lanes[most - 1 :]
        noun = "peers" if rest[0].kind == "peer" else "hosts"
        lanes[most - 1 :] = [Lane(f"{len(rest):,} more {noun}", rest[0].kind)]
    return lanes, {key: first + min(at, most - 1) for at, key in enumerate(wanted)}
