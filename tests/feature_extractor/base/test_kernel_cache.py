import os
import subprocess
import sys

import numba
import numpy as np

from flowgauge.feature_extractor.base.kernel_cache import _type_of

PROGRAM = """
import sys, numpy as np
from flowgauge.service.detector.clock import RunClock, _advance
print(RunClock().advance(np.arange(3.0)).clock.tolist(), "numba" in sys.modules)
try:
    _advance(np.zeros(1, np.int64), np.zeros(2), np.zeros((3, 2), np.int64))
except IndexError:
    print("checked")
"""


def test_a_cached_kernel_runs_without_numba_and_a_damaged_one_is_compiled_again(tmp_path):
    def output():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)

    assert output() == "[0, 1000, 2000] True\nchecked\n"
    assert output() == "[0, 1000, 2000] False\nchecked\n"
    (stored,) = tmp_path.glob("*/*/_advance-*")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert output() == "[0, 1000, 2000] True\nchecked\n"


def test_arguments_of_one_key_have_one_numba_type():
    square, rows = np.zeros((4, 4)), np.zeros(4, [("a", "i4"), ("b", "f8")])
    values = [1, 2**63, 1.0, True, None, np.int32(1), np.int64(1), np.float32(1), rows[0], rows]
    values += [square, square.T, square[::2], square[:1], square[0], square[:, 0], rows["a"]]
    values += [np.frombuffer(bytes(32)), (1, 2), (1, 2.0), (square, rows), (square.T, rows), ()]
    types = {}
    for value in values:
        assert types.setdefault(_type_of(value), numba.typeof(value)) == numba.typeof(value)
    assert len(types) == len(values) - 1  # the first row of a square is laid out as the square is
