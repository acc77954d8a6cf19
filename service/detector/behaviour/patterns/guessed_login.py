"""A login that succeeds after failures from the same source."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.ports import MAIL_READING
from flowgauge.service.detector.behaviour.subjects import Subject


def _match(subject: Subject) -> Match:
    channel = subject.channel
    guesses = f"{channel.guesses:,} failed attempts"
    got_in = "logged in to" if channel.is_login_logged else "seems, by its size, to have got in to"
    is_polling = subject.port in MAIL_READING and not channel.is_login_logged
    return Match(
        f"{subject.src} {got_in} {subject.target} after {guesses}",
        [
            Signal("guesses", between(channel.guesses, 5, 30), f"{guesses} came first"),
            Signal("logged", channel.is_login_logged, "the traffic or its log shows the success"),
            Signal("mail_polling", is_polling, "mail clients poll so, and then fetch a message"),
            Signal("from_outside", subject.direction == "inbound", "it came from outside"),
        ],
    )


PATTERN = Pattern(
    name="guessed_login",
    match=_match,
    technique="T1110.001",
    gates=[{"is_guessed": 1}],
    prior=0.0,
    priors={"guesses": 1.5, "logged": 2.0, "mail_polling": -4.0},
    excused=["scanner"],
)
