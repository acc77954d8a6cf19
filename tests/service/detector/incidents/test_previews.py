from dataclasses import replace

import numpy as np
import pytest

from flowgauge.eval.metrics.sweep import from_step_up, step_of
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.incidents.previews import Previews
from tests.alerting import Replayed, traffic


def sweeps():
    """Hosts that each call a dozen others, some inwards; later ones are ever likelier."""
    rows = [
        (
            100 * host + call,
            *(f"10.0.0.{host}", f"192.0.{host}.{call}")[:: 1 if host % 4 else -1],
            22,
        )
        for host in range(1, 20)
        for call in range(12)
    ]
    scored = traffic(rows, src_host_fanout=12)
    scored.scores["probability"] = np.linspace(0, 1, len(rows))
    return scored


@pytest.mark.parametrize(("threshold", "counted_at"), [(0.05, 0.05), (0.5, 0.5), (0.68, 0.6)])
def test_a_preview_counts_the_incidents_that_the_threshold_opens(threshold, counted_at):
    scored, previews, counts = sweeps(), Previews(), 0
    for start in range(0, len(scored.scores), 50):
        part = slice(start, start + 50)
        rows = replace(scored, records=scored.records[part], scores=scored.scores[part])
        sides, keys = Home().observe(rows.records.keys), rows.records.keys
        openings = previews.openings(rows, sides, (1000 * keys["completed"]).astype(np.int64))
        counts += openings.by_step(slice(0, 50))
        previews = Previews.restored(previews.state())
    scored.scores["alert"] = scored.scores["probability"] >= counted_at
    opened = [i for i in Replayed(scored).incidents if i["priority"] != "low"]
    assert from_step_up(counts)[step_of(np.array(threshold))] == len(opened) > 3
