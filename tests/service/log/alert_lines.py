"""Compares the service's alerts with those of `score`, however long a fault lasted."""

from collections import Counter


def assert_same_alerts(found, expected):
    """A run that stalls writes the counts that it was holding back, so it may have more lines."""
    found_lines, expected_lines = _by_record(found), _by_record(expected)
    assert len(found_lines) == len(found)
    assert {key: found_lines.get(key) for key in expected_lines} == expected_lines
    assert _counts(found) == _counts(expected)


def _by_record(lines):
    uncounted = (line | {"flowgauge": line["flowgauge"] | {"count": None}} for line in lines)
    return {line["flowgauge"].get("record_id", str(line)): line for line in uncounted}


def _counts(lines):
    counts = Counter()
    for line in lines:
        counts[line["flowgauge"]["incident"]] += line["flowgauge"]["count"]
    return counts
