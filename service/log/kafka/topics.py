"""The topics, and how long each keeps what."""

from kafka.partitioner.default import murmur2

from flowgauge.service.state.messages.message import Message
from flowgauge.service.state.messages.traffic import Live, Observed, Traffic

TRAFFIC, RECORDS, LABELS, COMMANDS = "traffic", "records", "labels", "commands"
ALERTS, INCIDENTS, SCORES, DEAD_LETTERS = "alerts", "incidents", "scores", "dead-letters"
VIEWS, STATE = "views", "state"

CONTROL, DATA = (COMMANDS, LABELS), (TRAFFIC, RECORDS)  # control overtakes any backlog of data
INPUTS = CONTROL + DATA
TOPICS = (*INPUTS, ALERTS, INCIDENTS, SCORES, DEAD_LETTERS, VIEWS, STATE)

LARGEST_RECORD_BYTES = 1_000_000  # just under a broker's usual limit
PART_BYTES = 900_000
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS


def topic_settings(retention_days: int, partition_mb: int) -> dict[str, dict[str, str]]:
    """What each topic is created with."""

    def kept(milliseconds: int, policy: str = "delete") -> dict[str, str]:
        # Kafka deletes and compacts only closed segments.
        is_timed = policy == "delete" and milliseconds > 0
        return {
            "cleanup.policy": policy,
            "retention.ms": str(milliseconds),
            "segment.ms": str(min(milliseconds // 6, _DAY_MS) if is_timed else _HOUR_MS),
            "segment.bytes": str(128 << 20),
            "message.timestamp.type": "LogAppendTime",  # no sender's clock can expire anything
        }

    long = retention_days * _DAY_MS
    bounded, unbounded = {"retention.bytes": str(partition_mb << 20)}, {"retention.bytes": "-1"}
    return {
        TRAFFIC: kept(6 * _HOUR_MS),  # it may hold packets, and so passwords
        RECORDS: kept(_DAY_MS),  # its events hold paths and user names
        LABELS: kept(long),
        COMMANDS: kept(long),
        ALERTS: kept(min(7 * _DAY_MS, long)) | unbounded,  # each sensor has an allowance
        INCIDENTS: kept(long, "compact,delete"),
        SCORES: kept(_DAY_MS) | bounded,
        DEAD_LETTERS: kept(min(7 * _DAY_MS, long)) | bounded,
        VIEWS: kept(long, "compact,delete"),
        STATE: kept(-1) | unbounded,  # the worker trims it
    }


def unsafe_settings(topic: str, found: dict[str, str]) -> dict[str, str]:
    """Those with which the topic would lose data, each with the value that it needs."""
    needed = {}
    # These are keyed by sensor or by kind, so compaction would keep one message of thousands.
    if topic not in (INCIDENTS, VIEWS) and "compact" in found.get("cleanup.policy", ""):
        needed["cleanup.policy"] = "delete"
    for limit in ("retention.ms", "retention.bytes") if topic == STATE else ():
        if int(found.get(limit, -1)) >= 0:
            needed[limit] = "-1"
    if int(found.get("max.message.bytes", LARGEST_RECORD_BYTES)) < LARGEST_RECORD_BYTES:
        needed["max.message.bytes"] = str(LARGEST_RECORD_BYTES)
    return needed


def topic_for(message: Message) -> str:
    """The input topic in which it belongs."""
    if isinstance(message, Live | Observed):
        return RECORDS
    return TRAFFIC if isinstance(message, Traffic) else COMMANDS


def shard_of(sensor: str, partitions: int) -> int:
    """As Java's producer would place this key."""
    return int(murmur2(sensor.encode()) & 0x7FFFFFFF) % partitions
