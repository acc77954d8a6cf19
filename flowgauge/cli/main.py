"""The command, and how it fails: a message and exit 1, or usage and exit 2."""

import atexit
import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from flowgauge.feature_extractor.base.errors import InputError, printable

# Each is a function of that name, in a module of that name.
_COMMANDS = [
    "backup", "demo", "detections", "drill", "evaluate", "extract", "follow", "hosts", "intrusions",
    "model", "notify", "replay", "review", "score", "search", "sensor", "serve", "suppress",
    "threshold", "train", "tuning",
]  # fmt: skip


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # all, to suggest one
            self.add_command(getattr(import_module(f"flowgauge.cli.{name}"), name))
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on it
        except (InputError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(cls=_Commands)
@click.version_option(package_name="flowgauge")
def flowgauge() -> None:
    """Turn captures into connection records, score them, and measure the error rates."""


def main() -> None:
    if sys.argv[1:2] == ["serve"]:  # a reload waits until the server runs, and does not kill it
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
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
