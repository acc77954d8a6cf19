import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowgauge.feature_extractor.base.compiled import kernel
from flowgauge.feature_extractor.content.automaton import MOVES, SIGNS, STARTS, SYMBOLS, scan
from flowgauge.feature_extractor.content.patterns import PATTERNS

TEXTS = [text for sides in PATTERNS.values() for side in sides for _, own in side for text in own]
PIECES = st.sampled_from(TEXTS).flatmap(lambda text: st.sampled_from([text, text[:2], text[1:]]))


@kernel
def scanned(state, data, at, end):
    return scan(state, data, at, end)


def test_every_pattern_is_long_enough_to_be_found_by_two_bytes():
    assert min(map(len, TEXTS)) >= 2


@given(st.sampled_from(STARTS.ravel().tolist()), st.lists(PIECES | st.text("xy/ .", max_size=9)))
def test_skipping_ahead_ends_where_every_move_would(state, pieces):
    data, at = np.array(list("".join(pieces).encode()), np.uint8), 0
    while at < len(data):
        found = scanned(state, data, at, len(data))
        while at < len(data):
            state, at = int(MOVES[state, SYMBOLS[data[at]]]), at + 1
            if SIGNS[state]:
                break
        assert found == (state, at)
