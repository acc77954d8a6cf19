"""Synthetic attacks planted in real clean logs: how many are found, and where each kind fades."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from benchmarks.report import print_table
from benchmarks.synthetic import Attacks, merged
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from scripts.data_folder import data_folder

# Each clean log, its computer, and whether it shows names.
LOGS = (
    ("hunts/desktop-day", "192.168.1.109", True),
    ("records/ctu-50/ctu-normal-40-day1.conn.log.labeled.gz", "147.32.81.167", False),
    ("records/ctu-50/ctu-normal-43-day1.conn.log.labeled.gz", "147.32.83.165", False),
)
SEEDS = 3
HOUR, MB = 3600, 1e6
PERIODS = (2, 10, 60, 600, HOUR, 4 * HOUR)
Plant = Callable[[Attacks, float], None]

# Each kind, the setting that is varied and its values, the pattern expected, and how to plant it.
KINDS: list[tuple[str, str, tuple[float, ...], str, Plant]] = [
    ("Beacon, exact", "period, s", PERIODS, "beacon", lambda a, p: _beacon(a, p)),
    ("Beacon, 50% jitter", "period, s", PERIODS, "beacon", lambda a, p: _beacon(a, p, jitter=0.5)),
    (
        "Beacon, 50% jitter, 20% missed",
        "period, s",
        PERIODS,
        "beacon",
        lambda a, p: _beacon(a, p, jitter=0.5, missed=0.2),
    ),
    *(
        (f"Beacon, {way}", "period, s", PERIODS, "beacon", plant)
        for way in ("moving", "inbound", "internal")
        for plant in [partial(lambda way, a, p: _beacon(a, p, jitter=0.2, way=way), way)]
    ),
    ("Polling", "calls", (100, 200, 400, 1000), "", lambda a, n: a.polling(30, int(n))),
    ("Long session", "hours", (2, 4, 6, 12, 20), "", lambda a, h: a.long_session(h * HOUR)),
    ("Dead server", "period, s", (5, 60, 600, HOUR), "dead_server", Attacks.dead_server),
    ("Upload, one flow", "MB", (10, 30, 100, 500, 5000), "upload", lambda a, s: a.upload(s * MB)),
    ("Upload, 200 flows", "MB", (10, 30, 100, 500, 5000), "", lambda a, s: a.upload(s * MB, 200)),
    ("Generated domains", "gap, s", (1, 60, 600, HOUR, 3 * HOUR), "dga", Attacks.dga),
    ("DNS tunnel", "gap, s", (0.1, 10, 300, 1800, 2 * HOUR), "dns_tunnel", Attacks.dns_tunnel),
    ("DNS commands", "period, s", (5, 60, 600, HOUR), "dns_commands", Attacks.dns_commands),
    ("Scan of hosts", "gap, s", (1, 90, 600, HOUR, 3 * HOUR), "scan", Attacks.scan),
    (
        "Scan of ports",
        "gap, s",
        (1, 90, 600, HOUR, 3 * HOUR),
        "scan",
        lambda a, g: a.scan(g, 50, True),
    ),
    ("Flood", "a second", (20, 60, 300, 3000), "flood", Attacks.flood),
    ("Walk over SMB", "gap, s", (10, 600, HOUR, 4 * HOUR, 12 * HOUR), "", Attacks.lateral_movement),
    ("Login after guessing", "guesses", (3, 6, 20, 200), "", lambda a, n: a.guessed_login(int(n))),
]


def _beacon(attacks: Attacks, period_s: float, **options: float | str) -> None:
    attacks.beacon(period_s, calls=int(max(40, 1200 / period_s)), **options)  # type: ignore[arg-type]


def _findings(records: Records, host: str) -> list[Finding]:
    behaviour, learner = Behaviour([f"{host}/24"], max_channels=50_000), FindingLearner()
    findings = behaviour.observe(records, learner).findings + behaviour.finish(learner)
    return [finding for finding in findings if finding.priority != "low"]


class CleanLog:
    def __init__(self, path: str, host: str, has_names: bool) -> None:
        self._records = Records.concat(list(Reading([data_folder() / path])))
        self._host, self._has_names = host, has_names
        self._own_keys = {finding.key for finding in _findings(self._records, host)}

    def trial(self, plant: Plant, value: float, pattern: str, seed: int) -> tuple[bool, bool]:
        """Whether it is found, and whether within 15 calls or 10 minutes."""
        start = float(self._records.keys["ts"].min()) + HOUR * (1 + seed)
        attacks = Attacks(self._host, start, seed, self._has_names)
        plant(attacks, value)
        times = [
            finding.time
            for finding in _findings(merged(self._records, attacks.records()), self._host)
            if finding.key not in self._own_keys and pattern in ("", finding.activity)
        ]
        fifteenth = max((call.ts + 1 for call in attacks.calls[:15]), default=0)
        return bool(times), bool(times) and min(times) <= max(fifteenth, start + 600)


def _rows(logs: list[CleanLog]) -> Iterator[tuple[str, str, str, str]]:
    for kind, setting, values, pattern, plant in KINDS:
        trials = {
            value: [log.trial(plant, value, pattern, s) for log, s in product(logs, range(SEEDS))]
            for value in values
        }
        found = ", ".join(f"{v:g}: {sum(t[0] for t in some)}" for v, some in trials.items())
        timely = [trial[1] for some in trials.values() for trial in some]
        in_time = f"{sum(timely)} of {len(timely)}" if pattern == "beacon" else ""
        yield kind, setting, found, in_time


def main() -> None:
    header = ("Kind", "Setting", f"Found, of {len(LOGS) * SEEDS}", "In time")
    print_table(header, _rows([CleanLog(*log) for log in LOGS]))


if __name__ == "__main__":
    main()
