"""Times whole processes."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import flowgauge

FLOWGAUGE = [str(Path(sys.executable).with_name("flowgauge"))]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident


def run(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | dict(environment or {})
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 1024)


def compile_bytecode() -> None:
    """As pip does on installing. A checkout may have none, and then each run would parse it all."""
    compileall.compile_dir(Path(flowgauge.__file__).parent, quiet=1)
    for linked in ("eval", "feature_extractor", "service"):
        compileall.compile_dir(Path(flowgauge.__file__).parent / linked, quiet=1)


def warm_run(command: Sequence[object]) -> Cost:
    """The second of two. A virtual machine is slow to hand out memory that has been lying idle."""
    run(command)
    return run(command)


def median(costs: Sequence[Cost]) -> Cost:
    seconds = statistics.median(cost.seconds for cost in costs)
    cpu_seconds = statistics.median(cost.cpu_seconds for cost in costs)
    return Cost(seconds, cpu_seconds, max(cost.megabytes for cost in costs))
