"""`flowgauge demo`."""

import sys
import tempfile

import click

from flowgauge import DEMO_CAPTURE, DEMO_LABELS
from flowgauge.cli import options
from flowgauge.service.state.names import DEFAULT_ADDRESS

CAPTURE, LABELS = DEMO_CAPTURE, DEMO_LABELS
SEQUEL = CAPTURE.with_name("demo-sequel.pcap.xz")  # twenty minutes more, after the change
INTRUSION = CAPTURE.with_name("demo-intrusion.pcap.xz")  # at the same time, in whole packets
ALL_LABELS = LABELS.with_name("demo-intrusion-labels.csv")  # for all three


@click.command(short_help="Replay synthetic traffic into the console.")
@click.option("--listen", metavar="HOST:PORT", default=DEFAULT_ADDRESS)
@click.option("--speed", type=click.FloatRange(0.1, 10**6), default=5, help="1 is as recorded.")
@click.option(
    "--json", "as_json", is_flag=True, help="Serve nothing; compare frozen with learning."
)
def demo(listen: str, speed: float, as_json: bool) -> None:
    """Run a throwaway service, and replay a synthetic office network into it.

    It is scanned, flooded and has its passwords guessed, while an intruder quietly moves from one
    desk to another. Then a new monitoring server starts polling it, and false alarms rise until
    you give a verdict.
    """
    from flowgauge.cli.demo_run import frozen_and_learning, replaying
    from flowgauge.cli.precompile import compiling_beside, tracker
    from flowgauge.cli.progress import compile_notice
    from flowgauge.cli.summary import show
    from flowgauge.service.config import Config
    from flowgauge.service.server import Server, opened

    if as_json:
        show(frozen_and_learning([CAPTURE, INTRUSION], ALL_LABELS), as_json)
        return

    def invite() -> None:
        link = server.link("?tour")
        click.echo(f"The console is at {link}\nCtrl-C ends the demo, and keeps nothing.")
        if sys.stdout.isatty():
            click.launch(link)

    options.exit_quietly_on_signals()
    with (
        compile_notice(),
        compiling_beside(tracker),
        tempfile.TemporaryDirectory(prefix="flowgauge-demo-") as state,
        opened(Config.checked(listen=listen, state=state)) as service,
    ):
        server = Server(service, replaying([CAPTURE, INTRUSION, SEQUEL], ALL_LABELS, speed, invite))
        server.run()
