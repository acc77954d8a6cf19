"""What a host's other leads, and the user's own files, say of a lead."""

from collections.abc import Iterator, Sequence

from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.leads import Lead
from flowgauge.service.detector.behaviour.pattern import Pattern, Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject

PRIORS = {
    "listed": 3.0,
    "role": -8.0,
    "proxy": -1.0,
    "same_peer": 1.2,
    "same_host": 1.5,
    "server_list": 1.0,
    "after_download": 2.5,
    "after_address_check": 1.5,
    "site_habit": -2.5,
    "host_habit": -3.5,
    "outbreak": 3.0,
}
SIGNS = ("listed", "same_peer", "after_download", "after_address_check", "outbreak")

CORROBORATES = -1.0  # the log odds, on its own, from which a lead speaks for others
_PRELUDE_S = 3600  # the longest wait from a download or an address check to what follows it
_PRELUDES = ("download", "address_check")


def context_signals(subject: Subject, pattern: Pattern, index: ContextIndex) -> Iterator[Signal]:
    """From the indicator lists and the asset file."""
    if index.is_empty:
        return
    far_end = subject.src if subject.direction == "inbound" else subject.dst
    if source := index.list_with_name(subject.name) or index.list_with_address(far_end):
        yield Signal("listed", 1, f"the peer is listed in {source}")
    for role in sorted(index.roles_of(subject.src) | (index.roles_of(subject.dst) & {"backup"})):
        if role in pattern.excused:
            yield Signal("role", 1, f"this is the work of a {role} host")
        elif role == "proxy":
            yield Signal("proxy", 1, "it is a proxy, and calls on behalf of others")


def may_corroborate(lead: Lead) -> bool:
    """Whether it could raise any other lead."""
    return lead.log_odds >= CORROBORATES or lead.pattern in _PRELUDES


def corroboration(lead: Lead, others: Sequence[Lead]) -> Iterator[Signal]:
    """Each other lead counts as it stood on its own, so that two cannot talk each other up."""
    if not others or lead.is_background:
        return
    if lead.direction == "outbound" and lead.pattern not in _PRELUDES:
        yield from _preludes(lead, others)
    if not (others := [one for one in others if one.log_odds >= CORROBORATES]):
        return
    # Only by address: one vendor's domain has many services.
    with_peer = [
        o for o in others if o.peer == lead.peer and o.is_unlike(lead) and lead.is_by_address
    ]
    if with_peer:
        other = max(with_peer, key=lambda one: one.log_odds)
        yield Signal("same_peer", 1, f"also, {other.sentence}")
    if not lead.has_sign:  # or one suspect channel would raise all the host's updaters
        return
    others = [one for one in others if one.has_sign and not (one.peer and one.peer == lead.peer)]
    if unlike := [one for one in others if one.is_unlike(lead)]:
        other = max(unlike, key=lambda one: one.log_odds)
        value = between(other.probability, 0.3, 0.9)
        yield Signal("same_host", value, f"also, {other.sentence}")
    alike = {one.peer for one in others if one.habit and one.habit == lead.habit}
    if alike and lead.direction == "outbound" and not lead.has("own_agent"):
        text = (
            f"it calls {len(alike)} other {'server' if len(alike) == 1 else 'servers'} the same way"
        )
        yield Signal("server_list", between(len(alike) + 1, 1, 4), text)


def _preludes(lead: Lead, others: Sequence[Lead]) -> Iterator[Signal]:
    """What the host did just before it began to call a peer that no other host calls."""
    preludes = [one for one in others if one.pattern in _PRELUDES or "program" in one.inputs]
    before = [one for one in preludes if -5 <= lead.first_seen - one.first_seen <= _PRELUDE_S]
    if not (before and lead.is_rare) or lead.has("shared_peer"):
        return
    # A download's channel may have been named for a stronger pattern.
    downloads = [o for o in before if (o.pattern == "download" or o.has("program")) and o.is_rare]
    if downloads:
        is_odd = any(one.is_by_address and one.has_sign for one in downloads)
        text = "it began soon after the host downloaded a program"
        yield Signal("after_download", 1 if is_odd else 0.6, text)
    if any(one.pattern == "address_check" for one in before):
        yield Signal("after_address_check", 1, "the host had just asked for its public address")
