"""Shortens a first run: a second process compiles one half of the kernels into the cache."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator

from flowgauge.feature_extractor.base.kernel_cache import on_compile


@contextlib.contextmanager
def compiling_beside(half: Callable[[], None]) -> Iterator[None]:
    """Within it, the first compilation starts a process that runs one of the functions below."""
    program = f"from {__name__} import {half.__name__} as half; half()"
    started: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if not started:
            silent = subprocess.DEVNULL
            command = [sys.executable, "-P", "-c", program]
            started.append(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))

    on_compile.append(start)
    try:
        yield
    finally:
        on_compile.remove(start)
        for process in started:
            process.kill()
            process.wait()


def detector() -> None:
    """Score a few blank records, all of which alert, and then ready the protocol parsers."""
    from flowgauge.feature_extractor.base.records import Records
    from flowgauge.file_run import FileRun
    from flowgauge.service.detector.pipeline import Pipeline, Settings
    from flowgauge.service.files.models import load_model

    FileRun(Pipeline(load_model(), Settings(threshold=0))).take(Records.blank(2))
    parsers()


def parsers() -> None:
    """Parse no segments. The first process meanwhile compiles the flow tracker."""
    import numpy as np

    from flowgauge.feature_extractor.protocols.collector import Collector
    from flowgauge.feature_extractor.protocols.segments import Segment
    from flowgauge.feature_extractor.protocols.state import Parsers

    Collector(Parsers.zeros(1)).parse(Segment.zeros(0), *np.zeros((2, 1), np.uint8))


def tracker() -> None:
    """Read the demo's capture."""
    from flowgauge import DEMO_CAPTURE
    from flowgauge.feature_extractor.reading import Reading

    list(Reading([DEMO_CAPTURE]))
