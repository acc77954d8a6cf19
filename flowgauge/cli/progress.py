"""What the user sees on standard error while a command works."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event

OnProgress = Callable[[int, int | None], None]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            print("Compiling for this machine. Later runs start at once.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


def compile_notice() -> contextlib.AbstractContextManager[object]:
    """Within it, the first compilation of a kernel is announced."""
    return event.install_listener("numba:compile", _CompileNotice())  # type: ignore[no-any-return]


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[OnProgress]:
    """Yields a function of the bytes done and the total. Only a terminal gets the bar."""
    if not sys.stderr.isatty():
        with compile_notice():
            yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with bar, compile_notice():
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
