"""The topics, and how long each keeps what."""

from kafka.partitioner.default import murmur2

from flowgauge.service.state.messages.base import LARGEST_MESSAGE
from flowgauge.service.state.messages.message import Message
from flowgauge.service.state.messages.traffic import Live, Observed, Traffic

TRAFFIC, RECORDS, LABELS, COMMANDS = "traffic", "records", "labels", "commands"
ALERTS, INCIDENTS, SCORES, DEAD_LETTERS = "alerts", "incidents", "scores", "dead-letters"
VIEWS, STATE = "views", "state"

CONTROL, DATA = (COMMANDS, LABELS), (TRAFFIC, RECORDS)  # control overtakes any backlog of data
INPUTS = CONTROL + DATA

LARGEST_RECORD = LARGEST_MESSAGE + (1 << 20)
_HOUR = 3_600_000
_DAY = 24 * _HOUR


def topic_settings(retention_days: int) -> dict[str, dict[str, str]]:
    def kept(milliseconds: int, policy: str = "delete") -> dict[str, str]:
        # Kafka deletes and compacts only closed segments.
        segment = min(milliseconds // 6, _DAY) if policy == "delete" and milliseconds > 0 else _HOUR
        return {
            "cleanup.policy": policy,
            "retention.ms": str(milliseconds),
            "segment.ms": str(segment),
            "segment.bytes": str(128 << 20),
            "max.message.bytes": str(LARGEST_RECORD),
            "message.timestamp.type": "LogAppendTime",  # no sender's clock can expire anything
        }

    long = retention_days * _DAY
    return {
        TRAFFIC: kept(6 * _HOUR),  # it may hold packets, and so passwords
        RECORDS: kept(7 * _DAY),
        LABELS: kept(long),
        COMMANDS: kept(long),
        ALERTS: kept(7 * _DAY),
        INCIDENTS: kept(long, "compact,delete"),
        SCORES: kept(_DAY),
        DEAD_LETTERS: kept(7 * _DAY),
        VIEWS: kept(long, "compact,delete"),
        STATE: kept(-1),  # each snapshot deletes what came before it
    }


def topic_for(message: Message) -> str:
    if isinstance(message, Live | Observed):
        return RECORDS
    return TRAFFIC if isinstance(message, Traffic) else COMMANDS


def shard_of(sensor: str, partitions: int) -> int:
    """As Java's producer would place this key."""
    return int(murmur2(sensor.encode()) & 0x7FFFFFFF) % partitions
