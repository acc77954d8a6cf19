import os
import subprocess
import sys

import pytest

from flowgauge.feature_extractor.base.kernel_cache import _sources

# The callee is too long to be inlined.
KERNELS = f"""
import numpy as np
from flowgauge.feature_extractor.base.compiled import inner, kernel
from flowgauge.feature_extractor.base.kernel_cache import on_compile

compiled = set()
on_compile.append(lambda: compiled.add(True))
first, second = (np.array([(1, 2)], [(n, "i8") for n in names]) for names in ("xy", "yx"))

@inner
def total(rows, at):
    return {" + ".join(f"rows[(at + {n}) % len(rows)].x" for n in range(30))}

@kernel
def totals(rows):
    return total(rows, 0) + total(rows, 1)

@kernel
def item(rows, at):
    return rows[at].x
"""


@pytest.fixture
def printed(tmp_path):
    """By a new process, and whether that had to compile."""
    (tmp_path / "kernels.py").write_text(KERNELS)

    def printed(expression, cache=tmp_path / "cache"):
        program = f"from kernels import *; print({expression}, any(compiled))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return printed


def test_kernels_that_two_processes_cached_keep_their_structs_apart(printed):
    assert printed("totals(first)") == "60 True"
    assert printed("totals(second)") == "120 True"
    assert printed("totals(first), totals(second)") == "60 120 False"


def test_a_damaged_kernel_is_compiled_again(printed, tmp_path):
    assert printed("item(first, 0)") == "1 True"
    (stored,) = tmp_path.glob("cache/*/*/*.nbc")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert printed("item(first, 0)") == "1 True"


def test_without_a_cache_a_kernel_still_runs_and_checks_its_bounds(printed, tmp_path):
    checked = "__import__('pytest').raises(IndexError, item, first, 1).typename"
    assert printed(checked, tmp_path / "kernels.py") == "IndexError True"
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_kernels_cache_depends_on_every_file_that_it_imports():
    names = {path.name for path in _sources("flowgauge.feature_extractor.flows.tracker")}
    assert {"tracker.py", "tcp.py", "patterns.py", "schema.py"} <= names
    assert "writers.py" not in names
