"""What the user sees on standard error while a command works."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import TypeVar

from flowgauge.feature_extractor.base.kernel_cache import on_compile

Item = TypeVar("Item")
OnProgress = Callable[[int, int | None], None]


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Within it, the first compilation of a kernel is announced."""
    notice = "Compiling for this machine. Later runs start at once."
    on_compile.append(say := functools.cache(lambda: print(notice, file=sys.stderr)))
    try:
        yield
    finally:
        on_compile.remove(say)


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[OnProgress]:
    """Yields a function of the bytes done and the total. Only a terminal gets the bar.

    After an error or Ctrl-C that function raises, which stops a thread that is still reading.
    """
    has_ended = threading.Event()

    def report(done: int, total: int | None) -> None:
        if has_ended.is_set():
            raise CancelledError
        show(done, total)

    with _bar(description) as show, compile_notice():
        try:
            yield report
        finally:
            has_ended.set()


def counted(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """The same items, with a bar of how many have come."""
    with _bar(description, of_bytes=False) as show, compile_notice():
        show(0, total)
        for done, item in enumerate(items, 1):
            show(done, total)
            yield item


@contextlib.contextmanager
def _bar(description: str, of_bytes: bool = True) -> Iterator[OnProgress]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.DownloadColumn() if of_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
