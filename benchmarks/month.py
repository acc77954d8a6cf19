"""Synthetic days of an office's hourly summaries, made from a real desktop's day.

Every host repeats that day's channels, at its own times and with its own sizes. So that hosts
differ, half of the day's names and addresses are swapped, for each host and day, with one of
`VARIANTS` others. These follow Zipf's law: a few are used by many hosts, and most by one or none.
"""

import time

import numpy as np

from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.reading.reading import Reading
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.summaries import Summaries
from flowgauge.service.state.documents.channels import HOUR_S, Channels
from scripts.data_folder import data_folder

START, DAY_S, VARIANTS = 1_700_006_400, 86_400, 4096
SENSOR = "office"
_MIXER = 2_654_435_761


class Office:
    """Its hosts are 10.0.0.0 and up."""

    def __init__(self, hosts: int) -> None:
        self.hosts, summaries, home = hosts, Summaries(), Home([])
        documents = [
            document
            for records in Reading([data_folder() / "hunts/desktop-day"])
            for document in summaries.add(records, home.observe(records.keys), SENSOR, "", 0)
            if isinstance(document, Channels)
        ]
        self.real = np.concatenate([document.summaries for document in documents])
        names = [d.names[at] for d in documents for at in d.summaries["name"].tolist()]
        self._names, self.real["name"] = np.unique(names, return_inverse=True)
        # A name varies with its addresses, and an address without a name varies alone.
        has_name = np.array(names) != ""
        subjects = np.where(has_name, -self.real["name"], self.real["dst_low"])
        self._subject = np.unique(subjects, return_inverse=True)[1]
        self._varies = np.random.default_rng(0).random(self._subject.max() + 1) < 0.5

    def day(self, number: int) -> Channels:
        """All of that day's summaries."""
        random, real = np.random.default_rng(number), self.real
        drawn = VARIANTS ** random.random((self.hosts, len(self._varies)))
        variant = (drawn.astype(np.int64) * self._varies)[:, self._subject].ravel()
        rows = np.tile(real, self.hosts)
        rows["src_high"] = 0
        rows["src_low"] = IPV4_PREFIX + (10 << 24) + np.arange(self.hosts).repeat(len(real))
        rows["dst_low"] ^= np.where(rows["queries"], 0, variant * _MIXER % 2**28)
        used, rows["name"] = np.unique(rows["name"] * VARIANTS + variant, return_inverse=True)
        shift_s = random.integers(24, size=self.hosts).repeat(len(real)) * HOUR_S
        rows["hour"] = START + number * DAY_S + (rows["hour"] + shift_s) % DAY_S
        _vary_figures(rows, random)
        names = [self._name(*divmod(code, VARIANTS)) for code in used.tolist()]
        stored_at = time.time() - (29 - number) * DAY_S
        return Channels(
            sensor=SENSOR, id=str(number), time=stored_at, run="live", summaries=rows, names=names
        )

    def _name(self, real: int, variant: int) -> str:
        name = str(self._names[real])
        if not (name and variant):
            return name
        front, dot, last = name.rpartition(".")
        return f"{front}{variant * _MIXER % 2**24:x}{dot}{last}"


def _vary_figures(rows: Array, random: np.random.Generator) -> None:
    """No two hosts have the same figures, which would compress better than real ones."""
    stretch = random.uniform(0.7, 1.3, len(rows))
    span_s = (rows["last_seen"] - rows["first_seen"]) * stretch
    rows["first_seen"] = rows["hour"] + random.uniform(0, HOUR_S - 1, len(rows))
    rows["last_seen"] = rows["first_seen"] + span_s
    rows["duration_s"] *= stretch
    for name in ("src_bytes", "dst_bytes"):
        rows[name] *= random.uniform(0.7, 1.3, len(rows))
