"""Suspicion that passes along a lateral step, for the ranking of hosts."""

from collections.abc import Sequence
from typing import NamedTuple

from flowgauge.service.detector.identities import Identity
from flowgauge.service.detector.intrusions.acts import Act
from flowgauge.service.detector.intrusions.joining import QUIET_S, hops_among


class Raised(NamedTuple):
    """Why a lateral step counts as `high` for one of its hosts."""

    reason: str
    is_confirmed: bool  # by a verdict


def raised_steps(firm: Sequence[Act]) -> dict[tuple[str, Identity], Raised]:
    """By incident id and host, among one sensor's firm and unresolved acts."""
    if not any(act.others for act in firm):
        return {}
    firm = sorted(firm, key=lambda act: act.order)
    raised: dict[tuple[str, Identity], Raised] = {}
    for step, then in reversed(hops_among(firm)):  # so that it passes back through several hosts
        passed = [why for act in then if (why := raised.get((act.id, act.host)))]
        if passed or any(act.is_grave for act in then):
            is_confirmed = any(act.status == "attack" for act in then) or any(
                why.is_confirmed for why in passed
            )
            how = "confirmed as" if is_confirmed else "probably"
            reason = f"{then[0].host.addresses[0]} was then {how} compromised"
            raised[step.id, step.host] = Raised(reason, is_confirmed)
    confirmed = [act for act in firm if act.status == "attack"]
    for step in firm:
        if step.reached and any(_is_behind(act, step) for act in confirmed):
            why = Raised(f"{step.host.addresses[0]} is confirmed as compromised", True)
            raised |= {(step.id, host): why for host in step.reached}
    return raised


def _is_behind(act: Act, step: Act) -> bool:
    return act.host == step.host and act.began - QUIET_S <= step.began <= act.ended + QUIET_S
