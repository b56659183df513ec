"""Rewrites the table of keys in docs/configuration.md from the schema.

usage: python tools/keys_table.py
"""

import re
from pathlib import Path

from edu_dist.config import Config, flatten, kinds
from edu_dist.config.loading import meanings

PAGE = Path(__file__).parents[1] / "docs" / "configuration.md"
_HEADER = "| key and default | meaning |\n|---|---|\n"


def with_current_table(page: str) -> str:
    rows = "".join(_row(key, default) for key, default in flatten(Config()).items())
    return re.sub(rf"{re.escape(_HEADER)}(\|.*\n)*", lambda _: _HEADER + rows, page)


def _row(key: str, default: object) -> str:
    sentences = [meanings()[key]]
    if key in kinds.DEFAULTS["chat"]:
        sentences.append(f"Chat: `{_written(kinds.DEFAULTS['chat'][key])}`.")
    if takers := kinds.describe_takers(key):
        sentences.append(f"*For {takers}.*")
    setting = key if default is None else f"{key}={_written(default)}"
    return f"| `{setting}` | {' '.join(sentences)} |\n"


def _written(value: object) -> str:
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
