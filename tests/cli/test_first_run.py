import subprocess
from concurrent.futures import CancelledError

import pytest

from flowgauge.cli.precompile import compiling_beside, detector, tracker
from flowgauge.cli.progress import progress_bar
from flowgauge.feature_extractor.base.kernel_cache import on_compile


@pytest.mark.parametrize("half", [detector, tracker])
def test_the_first_compilation_starts_one_process_that_succeeds(half, monkeypatch):
    started, popen = [], subprocess.Popen

    def noted(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    with compiling_beside(half):
        assert not started
        on_compile[-1]()
        on_compile[-1]()
        assert [process.wait(300) for process in started] == [0]


def test_a_reader_that_outlives_its_command_is_stopped_at_its_next_report():
    with progress_bar("Scoring") as report:
        report(1, 2)
    with pytest.raises(CancelledError):
        report(2, 2)
