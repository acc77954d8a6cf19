"""Writes the column tables of docs/features.md from the schema."""

import re
from pathlib import Path

from flowgauge.feature_extractor.base import schema

PAGE = Path(__file__).parent.parent / "docs" / "features.md"
_TABLE = re.compile(r"(<!-- schema: ([\w ]+) -->\n)(\|.*\n)*")


def _table(match: re.Match[str]) -> str:
    groups = (getattr(schema, name) for name in match[2].split())
    columns = [c for group in groups for c in (group if isinstance(group, tuple) else [group])]
    rows = (f"| `{c.name}` | {c.kind} | {c.meaning} | {c.note} |\n" for c in columns)
    return f"{match[1]}| Column | Kind | Meaning | Note |\n|---|---|---|---|\n{''.join(rows)}"


def current_page() -> str:
    """The page as it should be, with each marked table written anew."""
    return _TABLE.sub(_table, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
