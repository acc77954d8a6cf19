import numpy as np

from flowgauge.feature_extractor.base.records import CLOSED, OPEN, Key
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.service.detector.classifier.inputs import INPUT_NAMES, WIDTH
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.open_connections import OpenConnections


def merged(connections, ids, stage, probability, asked=False):
    keys, scores, raises = Key.zeros(len(ids)), Score.zeros(len(ids)), np.zeros(len(ids), bool)
    keys["id"], keys["stage"] = ids, stage
    scores["probability"], scores["alert"], scores["asked"] = probability, probability > 0.5, asked
    inputs = np.full((len(ids), WIDTH), 100 * probability, np.int16)
    earlier = connections.merge(keys, inputs, scores, raises)
    return scores["probability"].tolist(), raises.tolist(), {r: i[0] for r, i in earlier.items()}


def test_a_restored_connection_keeps_its_peak_and_what_gave_it():
    connections = OpenConnections()
    assert merged(connections, [7, 8], OPEN, 0.75) == ([0.75, 0.75], [True, True], {})
    connections = OpenConnections.restored(connections.state(), INPUT_NAMES)
    assert merged(connections, [9, 8], CLOSED, 0.25, True) == ([0.25, 0.75], [False] * 2, {1: 75})
    assert connections.state()["id"].tolist() == [7]


def test_a_full_table_forgets_the_stalest():
    connections = OpenConnections()
    merged(connections, np.arange(MAX_FLOWS), OPEN, 0.75)
    merged(connections, [0, *range(MAX_FLOWS, MAX_FLOWS + 10)], OPEN, 0.75)
    assert merged(connections, [0, 1, MAX_FLOWS + 9], CLOSED, 0.75)[1] == [False, True, False]
