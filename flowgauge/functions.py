"""`extract` and `score`, as Python functions."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, Unpack

import pyarrow as pa

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.event_table import event_table
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import replacing
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.labels.labeller import Labeller, OneLabel
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.sources.data_frames import ArrowStream
from flowgauge.feature_extractor.text.label_names import given_label, parse_mapping
from flowgauge.feature_extractor.text.times import parse_offset
from flowgauge.file_run import (
    NO_CONNECTIONS,
    FileRun,
    Formats,
    Paths,
    Result,
    note_overlap,
    scored_files,
)
from flowgauge.service.context.detections import RuleFiles
from flowgauge.service.context.files import ContextFiles
from flowgauge.service.detector.home import checked_networks
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Scored
from flowgauge.service.files.classifiers import load_classifier
from flowgauge.service.files.models import load_model
from flowgauge.service.files.provenance import Provenance
from flowgauge.service.outputs.exports import format_of
from flowgauge.service.outputs.scores import scores_table
from flowgauge.service.state.budget import Budget, parse_share

PathLike = str | os.PathLike[str]
Input = PathLike | ArrowStream

# So that a table without incidents still has the columns that most code reads.
_NO_INCIDENTS = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "priority", "summary", "activity", "src", "dst")),
        *((name, pa.float64()) for name in ("probability", "first_seen", "last_seen")),
        *((name, pa.int64()) for name in ("port", "alerts")),
    ]
).empty_table()
_ARTIFACTS = pa.map_(pa.string(), pa.list_(pa.string()))


class ReadOptions(TypedDict, total=False):
    """As the commands' options of the same names. A `label_offset` that is a number is seconds."""

    labels: PathLike | None
    label: str | None
    label_offset: float | str | None
    label_map: Mapping[str, str] | None
    names: bool


class ScoreOptions(ReadOptions, total=False):
    """As the options of `flowgauge score`. `classifier` may also be a River classifier itself."""

    home: str | Sequence[str] | None
    assets: PathLike | None
    indicators: PathLike | Sequence[PathLike] | None
    detections: PathLike | Sequence[PathLike] | None
    tuning: PathLike | None
    model: PathLike | None
    classifier: Any
    threshold: float
    finding_threshold: float
    label_budget: float | str
    label_delay: int
    seed: int
    every_alert: bool


@dataclass(frozen=True)
class Scores:
    """What `score` found.

    `records` has a row for each connection, `incidents` has the most urgent first, and `summary`
    is what `flowgauge score --json` prints.
    """

    records: pa.Table
    incidents: pa.Table
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Scores: {len(self.records):,} records, {len(self.incidents):,} incidents>"


def extract(*inputs: Input, **options: Unpack[ReadOptions]) -> pa.Table:
    """The connection records of captures, flow logs or tables, as `flowgauge extract` gives them.

    Raises `InputError` for input that cannot be used, and warns of input read only in part.

    >>> import flowgauge
    >>> records = flowgauge.extract(flowgauge.DEMO_CAPTURE)
    >>> records.select(["dst_ip", "service", "flag"]).to_pylist()[0]
    {'dst_ip': '10.0.0.11', 'service': 'http', 'flag': 'SF'}
    """
    _check_names(options, ReadOptions)
    reading = _reading(inputs, options)
    batches = [Records.blank(0), *(batch.finished() for batch in reading)]
    _warn(reading.summary.warnings)
    return _joined([_with_own_columns(to_table(batch), batch) for batch in batches])


def extract_events(*inputs: Input, **options: Unpack[ReadOptions]) -> pa.Table:
    """What the protocols said in captures or logs, as `flowgauge extract --events` gives it."""
    _check_names(options, ReadOptions)
    reading = _reading(inputs, options)
    tables = [event_table(None), *(event_table(batch.events) for batch in reading)]
    _warn(reading.summary.warnings)
    return _joined(tables)


def score(
    *inputs: Input,
    scores: PathLike | None = None,
    alerts: PathLike | None = None,
    incidents: PathLike | None = None,
    intrusions: PathLike | None = None,
    candidates: PathLike | None = None,
    save_model: PathLike | None = None,
    report: PathLike | None = None,
    **options: Unpack[ScoreOptions],
) -> Scores:
    """Score files, folders, Arrow tables or data frames, as `flowgauge score` does.

    Columns of a table that flowgauge does not read come through in `records`. `scores`, `alerts`,
    `incidents`, `intrusions`, `candidates`, `save_model` and `report` are files to write.

    >>> import flowgauge
    >>> found = flowgauge.score(flowgauge.DEMO_CAPTURE, home="10.0.0.0/16")
    >>> found.incidents.select(["priority", "activity", "src"]).to_pylist()[0]
    {'priority': 'high', 'activity': 'beacon', 'src': '10.0.1.23'}
    >>> len(found.records) == found.summary["connections"]
    True
    """
    paths = Paths(*map(_path, (scores, alerts, incidents, save_model, intrusions, candidates)))
    _check_outputs([*paths, _path(report)], inputs, options)
    if (save_model or report) and options.get("classifier") is not None:
        raise InputError("classifier", "save_model and report cannot be used with it")
    run, batches = _run(inputs, options, explains=bool(alerts)), [NO_CONNECTIONS]
    with ExitStack() as outputs:
        page = report and outputs.enter_context(replacing(Path(report)))
        reading = _reading(inputs, options)
        formats = Formats(intrusions=format_of(paths.intrusions))
        result = outputs.enter_context(scored_files(reading, run, paths, batches.append, formats))
        if page:
            _write_report(page, inputs, options, batches[1:], result)
    _warn(result.summary["warnings"])
    return Scores(_joined(list(map(_table, batches))), _incidents(result), result.summary)


class ScoreStream:
    """Scores its inputs a batch at a time, in flat memory. It takes the options of `score`.

    Iterate once, for Arrow tables of scored records. `incidents` and `summary` are known after.

    >>> import flowgauge
    >>> stream = flowgauge.ScoreStream(flowgauge.DEMO_CAPTURE)
    >>> sum(len(batch) for batch in stream) == stream.summary["connections"]
    True
    """

    def __init__(self, *inputs: Input, **options: Unpack[ScoreOptions]) -> None:
        self._result: Result | None = None
        run = _run(inputs, options, explains=False)
        self._batches = self._scored(run, _reading(inputs, options))

    def __iter__(self) -> Iterator[pa.Table]:
        return self._batches

    @property
    def incidents(self) -> pa.Table:
        """The most urgent first."""
        return _incidents(self._finished())

    @property
    def summary(self) -> dict[str, Any]:
        """What `flowgauge score --json` prints."""
        return self._finished().summary

    def _scored(self, run: FileRun, reading: Reading) -> Iterator[pa.Table]:
        provenance = Provenance()
        for records in provenance.watching(reading):
            yield _table(run.connections(run.take(records)))
        run.finish()
        self._result = run.result(reading)
        note_overlap(self._result.summary, run.pipeline, provenance)
        _warn(self._result.summary["warnings"])

    def _finished(self) -> Result:
        if not self._result:
            raise RuntimeError("iterate over the stream to its end first")
        return self._result


def _check_names(options: Mapping[str, object], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}")


def _check_outputs(
    outputs: Sequence[Path | None], inputs: Sequence[Input], options: ScoreOptions
) -> None:
    read = [*inputs, options.get("labels"), options.get("assets"), options.get("tuning")]
    read += [*_paths(options.get("indicators")), *_paths(options.get("detections"))]
    taken = {Path(one).resolve() for one in read if isinstance(one, str | os.PathLike)}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(path, "it is an input or another output, and would be overwritten")
        taken.add(path.resolve())


def _write_report(
    file: BinaryIO,
    inputs: Sequence[Input],
    options: ScoreOptions,
    batches: Sequence[Scored],
    result: Result,
) -> None:
    from flowgauge.score_report import ScoreReport  # it imports scikit-learn and Matplotlib

    model = _path(options.get("model"))
    page = ScoreReport(file, load_model(model), result.summary["threshold"])
    for batch in batches:
        page.scored.append(batch)
    names = (type(i).__name__ if isinstance(i, ArrowStream) else Path(i).name for i in inputs)
    page.write(result, ", ".join(names), model.name if model else "starter", "flowgauge.score()")


def _paths(given: PathLike | Sequence[PathLike] | None) -> list[Path]:
    given = given or ()
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def _path(given: PathLike | None) -> Path | None:
    return Path(given) if given else None


def _reading(inputs: Sequence[Input], options: ReadOptions) -> Reading:
    for one in inputs:
        if not isinstance(one, str | os.PathLike | ArrowStream):
            raise TypeError(f"an input is a path or a table, not a {type(one).__name__}")
    pairs = (options.get("label_map") or {}).items()
    mapping = dict(parse_mapping(f"{word}={meaning}") for word, meaning in pairs)
    labels, label = options.get("labels"), options.get("label")
    if labels and label:
        raise InputError("label", "give labels or label, not both")
    if labels:
        offset = options.get("label_offset")
        offset_seconds = parse_offset(offset) if isinstance(offset, str) else offset
        labeller = open_labels(Path(labels), offset_seconds, mapping)
    else:
        labeller = OneLabel(given_label(label)) if label else Labeller(mapping)
    sources = [one if isinstance(one, ArrowStream) else Path(one) for one in inputs]
    return Reading(sources, labeller, names=options.get("names", True), extra_columns=True)


def _run(inputs: Sequence[Input], options: ScoreOptions, explains: bool) -> FileRun:
    _check_names(options, ScoreOptions)
    if not inputs:  # as from a pattern that matched nothing, which must not look like a quiet day
        raise TypeError("give at least one path or table")
    if (label_delay := options.get("label_delay", Settings.label_delay)) < 0:
        raise ValueError("label_delay is a number of records, 0 or more")
    model, tuning = load_model(_path(options.get("model"))), None
    threshold = parse_share(str(options.get("threshold", Settings.threshold)))
    finding_threshold = parse_share(str(options.get("finding_threshold", 0.5)))
    if path := _path(options.get("tuning")):
        from flowgauge.run_tuning import RunTuning  # it imports much of the service
        from flowgauge.service.tuning.file import read_tuning

        tuning = RunTuning(read_tuning(path), model)
        threshold = tuning.threshold("connections", threshold, "threshold" in options)
        is_given = "finding_threshold" in options
        finding_threshold = tuning.threshold("findings", finding_threshold, is_given)
    settings = Settings(
        threshold=threshold,
        budget=Budget.parse(str(options.get("label_budget", Budget.share))),
        label_delay=label_delay,
        seed=options.get("seed", Settings.seed),
        explains=explains,
    )
    river = load_classifier(options.get("classifier"))
    run = (tuning.run if tuning else FileRun)(
        Pipeline(model, settings, river),
        checked_networks(options.get("home") or ()),
        finding_threshold,
        options.get("every_alert", False),
    )
    indicators = _paths(options.get("indicators"))
    known = ContextFiles().read(_path(options.get("assets")), indicators, strict=True)
    run.set_context(known.context_for(), known.assets_at(None))
    run.set_rules(RuleFiles().read(_paths(options.get("detections")), strict=True))
    return run


def _table(scored: Scored) -> pa.Table:
    return _with_own_columns(scores_table(scored), scored.records)


def _with_own_columns(table: pa.Table, records: Records) -> pa.Table:
    """With plain text for categories, and the metadata, prefixed where a name is taken."""
    columns = {
        name: column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    if records.metadata is not None:
        for name, column in zip(
            records.metadata.column_names, records.metadata.columns, strict=True
        ):
            columns[f"input_{name}" if name in columns else name] = column
    return pa.table(columns)


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def _incidents(result: Result) -> pa.Table:
    names = dict.fromkeys(name for incident in result.incidents for name in incident)
    columns = {name: [incident.get(name) for incident in result.incidents] for name in names}
    if "artifacts" in columns:  # as a struct it could have no fields, which Parquet refuses
        columns["artifacts"] = pa.array(columns["artifacts"], _ARTIFACTS)
    return pa.table(columns) if columns else _NO_INCIDENTS


def _warn(texts: Sequence[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
