"""The summaries that meet some conditions, as a table for a query to go on from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from weakref import WeakKeyDictionary

import pyarrow as pa

from flowgauge.service.state.documents.channels import HOUR_S
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.engine import literal, rows_in
from flowgauge.service.store.summaries.files import KEY, MICROSECONDS, SUMS, name_key
from flowgauge.service.store.summaries.listing import (
    FILES,
    FRESH,
    Part,
    bodies_of,
    first_within,
    fresh_table,
)
from flowgauge.service.store.summaries.sorting import FIRST_US, HOUR, LAST_US, SUMMED

ALWAYS = -math.inf, math.inf
CHANNEL = ", ".join(KEY)
SPAN = "min(first_us) AS first_us, max(last_us) AS last_us"
_SAMPLED_ONE_IN = 16

# A condition on summaries, in SQL. Any one of its alternatives will do.
Condition = tuple[str, ...]


def has_address(first: bytes, last: bytes) -> Condition:
    """At either end. Only a test for equality can use the files' Bloom filters."""
    if first == last:
        return has_one_of([first])
    between = f"BETWEEN {literal(first)} AND {literal(last)}"
    return f"src_key {between}", f"dst_key {between}"


def has_one_of(addresses: Iterable[bytes]) -> Condition:
    """At either end."""
    listed = ", ".join(map(literal, addresses))
    return f"src_key IN ({listed})", f"dst_key IN ({listed})"


def has_domain(domain: str) -> Condition:
    """Or a subdomain of it."""
    key = name_key(domain)
    return (f"name_key >= {literal(key)} AND name_key < {literal(key[:-1] + '/')}",)


def has_domains(domains: Iterable[str]) -> Condition:
    """Any of them. Of the ways to test for several in one reading, this is the quickest."""
    return (" OR ".join(f"starts_with(name_key, {literal(name_key(one))})" for one in domains),)


def has_word(word: str) -> Condition:
    """Anywhere in the name."""
    return (f"contains(name_key, {literal(word[::-1])})",)


class Selection:
    """Make it and ask it within `store.frozen()`.

    Its queries read the table `summaries`: a channel's key, `hour`, `first_us`, `last_us` and the
    sums. A channel may have several rows for an hour. What several runs saw is there once.
    """

    def __init__(
        self,
        store: Store,
        conditions: Sequence[Condition],
        sensor: str | None = None,
        period: tuple[float, float] = ALWAYS,
    ) -> None:
        self._archive, self._conditions, self._period = store.archive, conditions, period
        # Whole hours are read, since an hour's rows are added up before its times are tested.
        since, until = period
        self._hours = since - _past_the_hour(since), until + _past_the_hour(-until)
        self.files, self.fresh = (
            [
                part
                for part in map(Part._make, store.rows(query))
                if sensor in (None, part.sensor)
                and part.last_seen >= self._hours[0]
                and part.first_seen < self._hours[1]
            ]
            for query in (FILES, f"SELECT *, 0, 0, 0 FROM ({FRESH})")
        )
        self._tables = {"fresh": _table_of(store, self.fresh)}

    def narrow(self, most: int, keeps_oldest: bool = False) -> list[Part]:
        """Leaves out files, so that about so many summaries match. Returns those left out.

        It goes by the share that matches in the first files, since to count all takes as long as
        the query.
        """
        files = sorted(self.files, key=lambda file: file.last_seen, reverse=not keeps_oldest)
        if len(files) < 2 or (total := sum(file.rows for file in files)) <= most:
            return []
        sample = first_within(files, total // _SAMPLED_ONE_IN)
        query, tables = (
            f"SELECT count(*) FROM ({self._matching(sample)})",
            {"fresh": fresh_table([])},
        )
        matches = self._archive.engine.ask(query, tables)[0][0].as_py()
        share = matches / sum(file.rows for file in sample)
        self.files = list(first_within(files, most / share if share else total))
        return files[len(self.files) :]

    def ask(self, query: str, **tables: pa.Table) -> pa.Table:
        """For a small answer."""
        return self._archive.engine.ask(self.sql(query), self._tables | tables)

    def pieces(self, query: str, rows: int) -> Iterator[pa.Table]:
        """For an answer of any size."""
        return self._archive.engine.pieces(self.sql(query), self._tables, rows)

    def sql(self, query: str) -> str:
        """To stand within a query to another selection, of the same sensor and period."""
        rows, has_repeats = self._matching(self.files), _runs_overlap([*self.files, *self.fresh])
        if has_repeats or self._period != ALWAYS:
            rows = f"""FROM (SELECT {CHANNEL}, hour, {SPAN}, {SUMMED} FROM ({rows}) GROUP BY ALL)
                WHERE {_within(*self._period)}"""
        if has_repeats:  # an hour of a channel that began at the same instant is the same traffic
            rows += f""" QUALIFY 1 = row_number() OVER (
                PARTITION BY {", ".join(name for name in KEY if name != "run")}, first_us
                ORDER BY connections + queries DESC, run)"""
        return f"WITH summaries AS NOT MATERIALIZED ({rows}) FROM ({query})"

    def _matching(self, files: Sequence[Part]) -> str:
        """The first condition is read an alternative at a time, since an OR skips no row group."""
        first, *others = self._conditions or [("true",)]
        common = [_within(*self._hours), *(" OR ".join(other) for other in others)]
        source = rows_in(self._archive.folder.path / file.name for file in files)
        select = f"""SELECT {CHANNEL}, {HOUR} AS hour, {FIRST_US} AS first_us,
            {LAST_US} AS last_us, {", ".join(SUMS)} FROM {source}"""
        branches = (
            [alternative, *common, *(f"({earlier}) IS NOT TRUE" for earlier in first[:at])]
            for at, alternative in enumerate(first)
        )
        return " UNION ALL ".join(f"{select} WHERE ({') AND ('.join(b)})" for b in branches)


_LATEST_FRESH: WeakKeyDictionary[Store, tuple[list[Part], pa.Table]] = WeakKeyDictionary()


def _table_of(store: Store, fresh: list[Part]) -> pa.Table:
    """The last one is kept, since one request makes several selections."""
    if not (latest := _LATEST_FRESH.get(store)) or latest[0] != fresh:
        latest = _LATEST_FRESH[store] = fresh, fresh_table(store.rows(bodies_of(fresh)))
    return latest[1]


def _past_the_hour(moment: float) -> float:
    return moment % HOUR_S if math.isfinite(moment) else 0


def _within(since: float, until: float) -> str:
    tests = {"last_us >=": since, "first_us <": until}
    given = (f"{test} {round(at * MICROSECONDS)}" for test, at in tests.items() if abs(at) < 1e12)
    return " AND ".join(["true", *given])


def _runs_overlap(parts: Iterable[Part]) -> bool:
    """Whether any sensor has two runs with traffic of the same time."""
    spans: dict[tuple[str, str], tuple[float, float]] = {}
    for part in parts:
        first, last = spans.get((part.sensor, part.run), ALWAYS[::-1])
        spans[part.sensor, part.run] = min(first, part.first_seen), max(last, part.last_seen)
    in_order = sorted((sensor, *span) for (sensor, _), span in spans.items())
    return any(one[0] == other[0] and other[1] <= one[2] for one, other in pairwise(in_order))
