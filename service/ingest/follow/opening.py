"""Puts a follower together from what the user named."""

import contextlib
import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.feature_extractor.text.source import STANDARD_INPUT
from flowgauge.service.config import Config
from flowgauge.service.ingest.follow.checkpoint import Checkpoint
from flowgauge.service.ingest.follow.feed import Feed
from flowgauge.service.ingest.follow.files import FileFeed
from flowgauge.service.ingest.follow.follower import Follower
from flowgauge.service.ingest.follow.pipe import PipeFeed
from flowgauge.service.ingest.sender import Sender


def default_state(sensor: str, destination: str) -> Path:
    """A folder for each sensor of each service, whatever paths it is fed from."""
    place = destination.split("://")[-1].rstrip("/").replace("localhost", "127.0.0.1")
    name = f"{sensor}-{hashlib.sha256(place.encode()).hexdigest()[:8]}"
    return platformdirs.user_state_path("flowgauge-follow") / name


def of_paths(
    paths: Sequence[Path],
    sender: Sender,
    state: Path,
    since: float = -math.inf,
    max_flows: int = MAX_FLOWS,
) -> Follower:
    """Of files and folders, or of one pipe, which has no position to keep."""
    if not (pipes := [path for path in paths if path == STANDARD_INPUT or path.is_fifo()]):
        return _follower(lambda saved: FileFeed(paths, saved, since, max_flows), sender, state)
    if len(paths) > 1:
        raise InputError(pipes[0], "a pipe is followed alone; start another follower for the rest")
    return _follower(lambda _: PipeFeed(pipes[0], max_flows), sender, None)


def of_topics(
    topics: Sequence[str], config: Config, sender: Sender, state: Path, since: float = -math.inf
) -> Follower:
    """Of topics in the cluster that `config` names."""
    from flowgauge.service.ingest.follow.topic import TopicFeed

    return _follower(
        lambda checkpoint: TopicFeed(topics, config, sender.sensor, checkpoint, since),
        sender,
        state,
    )


def _follower(make: Callable[[Checkpoint], Feed], sender: Sender, state: Path | None) -> Follower:
    with contextlib.ExitStack() as undo:
        checkpoint = undo.enter_context(contextlib.closing(Checkpoint(state)))
        feed = undo.enter_context(contextlib.closing(make(checkpoint)))
        follower = Follower(feed, checkpoint, sender)
        undo.pop_all()
    return follower
