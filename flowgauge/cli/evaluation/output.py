"""A result on the terminal, as JSON and as a page."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowgauge.cli import options
from flowgauge.cli.evaluation import shared
from flowgauge.feature_extractor.base.errors import printable

if TYPE_CHECKING:
    from flowgauge.eval.metrics.dataset import Figures


@dataclass
class Output:
    """Where an evaluation's result goes."""

    report: Path | None
    as_json: bool

    @contextmanager
    def of(
        self,
        method: str,
        sources: Sequence[shared.Input],
        read: Sequence[Path | None] = (),
        written: Sequence[Path] = (),
        spinner: bool = True,
    ) -> Iterator["Figures"]:
        """Yields a result for the command to fill. A report that cannot be written fails first."""
        from rich.console import Console

        from flowgauge.eval.metrics.dataset import defined
        from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, replacing

        inputs = [path for source in sources for path in (*source.inputs, source.labels)]
        options.check_outputs([self.report, *written], [*inputs, *read])
        result: Figures = {"method": method, "input": ", ".join(s.name for s in sources)}
        with ExitStack() as stack, plain_errors():
            file = self.report and stack.enter_context(replacing(self.report))
            with Console(stderr=True).status("Evaluating") if spinner else nullcontext():
                yield result
            warnings = [warning for source in sources for warning in source.warnings]
            result = defined(result | {"warnings": warnings + result.get("warnings", [])})
            if file:
                from flowgauge.eval.report.outline import write_page

                write_page(file, result)
        self._show(result, to_stderr=STANDARD_OUTPUT in (self.report, *written))

    def _show(self, result: "Figures", to_stderr: bool) -> None:
        for warning in result["warnings"]:
            click.echo(f"Warning: {printable(warning)}", err=True)
        if self.as_json:
            click.echo(json.dumps(result, allow_nan=False), err=to_stderr)
        else:
            from flowgauge.cli.evaluation.terminal import print_result

            print_result(result, to_stderr)


output = shared.bundle("output", Output, shared.report, options.as_json)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show an evaluation that cannot be done as a message, without a traceback."""
    from flowgauge.eval.metrics.dataset import EvaluationError

    try:
        yield
    except EvaluationError as error:
        raise click.ClickException(printable(str(error))) from error
