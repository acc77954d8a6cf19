"""What the patterns of a Windows domain have in common."""

from collections.abc import Mapping

from flowgauge.service.detector.behaviour.marks import Mark
from flowgauge.service.detector.behaviour.pattern import Match, Signal
from flowgauge.service.detector.behaviour.subjects import Subject


def calls_to(name: str, operations: str) -> Mark:
    """A mark for the RPC calls whose names match."""
    pattern = f"^({operations})$"
    return Mark(name, ["rpc"], lambda events: events.match("operation", pattern), is_on_pair=True)


def pair_match(subject: Subject, acts: Mapping[str, tuple[str, str]], habit: str) -> Match:
    """`acts` has, for each mark, what it did to the target and its technique, the gravest first."""
    done = {name: act for name, act in acts.items() if subject.marks[name]}
    first, *others = (words for words, _ in done.values())
    also = (
        f", and also {' and '.join(words.format('it') for words in others[:2])}" if others else ""
    )
    return Match(
        f"{subject.src} {first.format(subject.dst)}{also}",
        [Signal(name, 1, f"it {words.format(subject.dst)}") for name, (words, _) in done.items()],
        habit,
        technique=next(iter(done.values()))[1],
    )
