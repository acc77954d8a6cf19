"""What labels say was going on: which attacks there were, and between which hosts."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES
from flowgauge.service.detector.incidents.tables import HOUR_MS, MINUTE_MS

OUTSIDE = 0  # in place of an attacker's id
_QUIET_MS = 10 * MINUTE_MS  # ends an attack from outside
_HOME_QUIET_MS = 6 * HOUR_MS  # and one by a home host, whose calls may be hours apart
_MOST_ATTACKS, _MOST_PAIRS = 10_000, 200_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def host_ids(high: Array, low: Array) -> Array:
    """A number for each address."""
    return _mixed(_mixed(np.zeros(len(low), np.int64), high), low)


def pair_ids(keys: Array) -> Array:
    """A number for the two hosts of each record."""
    return _mixed(*(host_ids(keys[f"{end}_high"], keys[f"{end}_low"]) for end in ("src", "dst")))


def subject_id(src: str, dst: str | None = None) -> int:
    """The number of a host, or of a pair."""
    ids = [host_ids(*np.array(parse_address(end)).reshape(2, 1)) for end in (src, dst) if end]
    return int((_mixed(*ids) if dst else ids[0])[0])


def _mixed(key: Array, word: Array) -> Array:
    value = (key.astype(np.uint64) * _MULTIPLIER + word.astype(np.uint64) + 1) * _MULTIPLIER
    return np.asarray(value ^ (value >> np.uint64(32))).view(np.int64)


@dataclass
class Attack:
    """Connections with one label, from one home host or from outside, with no long pause."""

    label: str
    attacker: int
    began: float  # seconds since 1970
    last_ms: int  # on the run's elapsed time


class Truth:
    """Once its tables are full, it notes no further attacks or pairs."""

    def __init__(self) -> None:
        self.attacks: list[Attack] = []
        # By `subject_id`: the attacks that it made; none if its labels were all normal.
        self.subjects: dict[int, list[int]] = {}
        self._latest: dict[tuple[str, int], int] = {}

    @property
    def is_whole(self) -> bool:
        """Whether no table has filled up."""
        return len(self.attacks) < _MOST_ATTACKS and len(self.subjects) < _MOST_PAIRS

    def add(self, records: Records, src_is_home: Array, elapsed_ms: Array) -> Array:
        """Each record's attack, as a position in `attacks`; -1 if it has none."""
        keys, attacks = records.keys, np.full(len(records), -1)
        known = records.is_labelled & (keys["src_high"] != NO_ADDRESS) & ~np.isnan(keys["ts"])
        sources = host_ids(keys["src_high"], keys["src_low"])
        attackers, rows = sources * src_is_home, np.flatnonzero(known & records.is_attack)
        for own in _grouped(_mixed(attackers[rows], keys["label"][rows]), rows, _MOST_ATTACKS):
            who = records.label_names[keys["label"][own[0]]], int(attackers[own[0]])
            quiet_ms = _QUIET_MS if who[1] == OUTSIDE else _HOME_QUIET_MS
            for part in np.split(own, np.flatnonzero(np.diff(elapsed_ms[own]) > quiet_ms) + 1):
                attacks[part] = self._attack(who, keys["ts"][part], elapsed_ms[part], quiet_ms)
        # An outsider that got no answer is the subject of no finding above low, and may be spoofed.
        rows = np.flatnonzero(known & (src_is_home | (records.features[DST_BYTES] > 0)))
        pairs = _mixed(sources[rows], host_ids(keys["dst_high"][rows], keys["dst_low"][rows]))
        self._note(np.column_stack([sources[rows], pairs]).ravel(), attacks[rows].repeat(2))
        return attacks

    def state(self) -> dict[str, Any]:
        """Subjects are rows of a subject and one of its attacks, or -1."""
        rows = [(key, n) for key, attacks in self.subjects.items() for n in attacks or [-1]]
        names = Attack.__dataclass_fields__
        return {
            "attacks": [dict(zip(names, astuple(attack), strict=True)) for attack in self.attacks],
            "subjects": np.array(rows, np.int64).reshape(-1, 2),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        truth = cls()
        truth.attacks = [Attack(**attack) for attack in state["attacks"]]
        truth._latest = {(a.label, a.attacker): n for n, a in enumerate(truth.attacks)}
        truth._note(*state["subjects"].T)
        return truth

    def _attack(self, who: tuple[str, int], starts: Array, times_ms: Array, quiet_ms: int) -> int:
        latest = self._latest.get(who)
        if latest is None or times_ms[0] - self.attacks[latest].last_ms > quiet_ms:
            if len(self.attacks) >= _MOST_ATTACKS:
                return -1
            latest = self._latest[who] = len(self.attacks)
            self.attacks.append(Attack(*who, np.inf, 0))
        attack = self.attacks[latest]
        attack.began, attack.last_ms = min(attack.began, float(starts.min())), int(times_ms[-1])
        return latest

    def _note(self, subjects: Array, attacks: Array) -> None:
        firsts = np.sort(np.unique(_mixed(subjects, attacks), return_index=True)[1])
        for subject, attack in zip(
            subjects[firsts].tolist(), attacks[firsts].tolist(), strict=True
        ):
            if subject in self.subjects or len(self.subjects) < _MOST_PAIRS:
                known = self.subjects.setdefault(subject, [])
                if attack >= 0 and attack not in known:
                    known.append(attack)


def _grouped(keys: Array, rows: Array, most: int) -> list[Array]:
    """The rows of each key, for the first so many keys."""
    order = np.argsort(keys, kind="stable")
    bounds = np.flatnonzero(
        np.diff(keys[order], prepend=~keys[order[:1]], append=~keys[order[-1:]])
    )
    chosen = np.argsort(order[bounds[:-1]])[:most]
    return [rows[order[bounds[n] : bounds[n + 1]]] for n in chosen.tolist()]
