"""The command, and how it fails: a message and exit 1, or usage and exit 2."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Any

import click

from flowgauge.cli.backup import backup
from flowgauge.cli.demo import demo
from flowgauge.cli.evaluate import evaluate
from flowgauge.cli.extract import extract
from flowgauge.cli.follow import follow
from flowgauge.cli.hosts import hosts
from flowgauge.cli.model import model
from flowgauge.cli.notify import notify
from flowgauge.cli.replay import replay
from flowgauge.cli.review import review
from flowgauge.cli.score import score
from flowgauge.cli.search import search
from flowgauge.cli.sensor import sensor
from flowgauge.cli.serve import serve
from flowgauge.cli.suppress import suppress
from flowgauge.cli.threshold import threshold
from flowgauge.cli.train import train
from flowgauge.feature_extractor.base.errors import InputError, printable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on it
        except (InputError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(
    cls=_Commands,
    commands=[
        backup,
        demo,
        evaluate,
        extract,
        follow,
        hosts,
        model,
        notify,
        replay,
        review,
        score,
        search,
        sensor,
        serve,
        suppress,
        threshold,
        train,
    ],
)
@click.version_option(package_name="flowgauge")
def flowgauge() -> None:
    """Turn captures into connection records, score them, and measure the error rates."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on our second core
    sys.setswitchinterval(0.0002)  # or a thread waits 5 ms for the GIL after each kernel
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # nor is there any point in collecting it on the way out
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that partial outputs are removed
    if not os.environ.get("FLOWGAUGE_TRACEBACK"):
        sys.excepthook = _apologise
    # scikit-learn suspects a regression when most activities have a single connection.
    warnings.filterwarnings("ignore", "The number of unique classes")
    flowgauge(help_option_names=["-h", "--help"], max_content_width=100, show_default=True)


def _apologise(kind: type[BaseException], error: BaseException, _: object) -> None:
    fault = (
        f"a fault in flowgauge ({kind.__name__}: {error!s:.300}). FLOWGAUGE_TRACEBACK=1 shows where"
    )
    click.echo(
        f"Error: {'out of memory' if issubclass(kind, MemoryError) else printable(fault)}", err=True
    )
