"""Rare attacks on busy links. Synthetic: made of real connections that the model never saw."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.report import print_table
from benchmarks.starter import SEEDS, spread
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Scored
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.build_starter import scenes_of, starter_without
from scripts.overlay import background, moved, on_one_link
from scripts.public_data import SOURCES

LEFT_OUT = [
    "nDPI applications", "CIC-IDS2017 Monday", "Tcpreplay", "Lemay Modbus",
    "ESnet masscan", "Trace-Share", "Practical Packet Analysis", "hping3 lab",
]  # fmt: skip
DAY, DAYS = 86400, 7
OVERLAY_SECONDS = 120
WEEK_RATE, ATTACK_SHARE, ATTACKS_A_DAY, VERDICTS_A_DAY = 3, 1e-4, 2, 40


def _false_incidents(scored: Scored) -> int:
    """False alerts count once for each source, activity and hour."""
    false = scored.scores["alert"] & ~scored.records.is_attack
    keys = scored.records.keys[false]
    return len(
        set(zip(keys["src_low"], scored.scores["activity"][false], keys["ts"] // 3600, strict=True))
    )


def _repeated(records: Records) -> float:
    """The share of connections whose own features, windows aside, are an earlier one's."""
    own = np.ascontiguousarray(records.features[:FIRST_WINDOW].T)
    return 1 - len(np.unique(own.view(f"V{own[0].nbytes}"))) / len(records)


def _overlay(
    models: Sequence[Model], normal: Sequence[Records], attacks: Sequence[Records], rate: int
) -> list[str]:
    random = np.random.default_rng(0)
    parts = background(normal, rate, OVERLAY_SECONDS, random)
    for site, attack in enumerate(attacks):
        minute = attack[: int(np.searchsorted(attack.keys["ts"], 60))]
        parts.append(moved(minute, random.uniform(0, OVERLAY_SECONDS - 60), 0xFFFF - site))
    link = on_one_link(parts)
    frozen = Settings(budget=Budget(0))
    runs = [Pipeline(model, frozen).process(link).connections for model in models]
    return [
        f"{rate:,}",
        f"{len(link):,}",
        f"{_repeated(link):.1%}",
        spread([run.scores["alert"][link.is_attack].mean() for run in runs], ".1%"),
        spread([run.scores["alert"][~link.is_attack].mean() for run in runs], ".2%"),
        spread([_false_incidents(run) for run in runs], ",.0f"),
    ]


def _day(
    normal: Sequence[Records], attacks: Sequence[Records], day: int, random: np.random.Generator
) -> Records:
    parts = background(normal, WEEK_RATE, DAY, random)
    length = round(WEEK_RATE * DAY * ATTACK_SHARE / ATTACKS_A_DAY)
    for site, choice in enumerate(random.choice(len(attacks), ATTACKS_A_DAY, replace=False)):
        first = random.integers(len(attacks[choice]) - length)
        burst = moved(
            attacks[choice][first : first + length], random.uniform(0, DAY), 0xFFFF - site
        )
        parts.append(burst)
    link = on_one_link(parts)
    for time in ("ts", "completed"):
        link.keys[time] += day * DAY
    link.keys["id"] += day * 10 * WEEK_RATE * DAY
    return link


def _week(
    model: Model, normal: Sequence[Records], attacks: Sequence[Records], seed: int
) -> Iterator[list[float]]:
    random = np.random.default_rng(seed)
    learning = Settings(budget=Budget(0, VERDICTS_A_DAY), label_delay=WEEK_RATE * DAY, seed=seed)
    pipelines = [Pipeline(model, Settings(budget=Budget(0))), Pipeline(model, learning)]
    for day in range(DAYS):
        link = _day(normal, attacks, day, random)
        figures = [_repeated(link)]
        for pipeline in pipelines:
            scored = pipeline.process(link).connections
            alerts, targets = (
                scored.scores["alert"][link.is_attack],
                link.keys["dst_low"][link.is_attack],
            )
            caught = len(set(targets[alerts])) / len(set(targets))
            figures += [caught, alerts.mean(), _false_incidents(scored)]
        yield figures


def main() -> None:
    models = [load_model(starter_without(*LEFT_OUT, seed=seed)) for seed in SEEDS]
    normal, attacks = scenes_of({name: SOURCES[name]() for name in LEFT_OUT})
    print_table(
        [
            "Connections/s",
            "Connections",
            "Repeated",
            "Attack connections caught",
            "FP rate",
            "False incidents",
        ],
        (_overlay(models, normal, attacks, rate) for rate in (100, 5000)),
    )
    days = np.mean([list(_week(models[seed], normal, attacks, seed)) for seed in SEEDS], axis=0)
    styles = [".1%", *[".0%", ".0%", ".0f"] * 2]
    print_table(
        [
            "Day",
            "Repeated",
            *(
                f"{run}: {figure}"
                for run in ("Frozen", "Learning")
                for figure in ("attacks caught", "their connections", "false incidents")
            ),
        ],
        ([day, *map(format, figures, styles)] for day, figures in enumerate(days, start=1)),
    )


if __name__ == "__main__":
    main()
