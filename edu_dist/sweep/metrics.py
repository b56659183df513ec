"""Following a trial's `metrics.jsonl`."""

import json
from pathlib import Path
from typing import Any


def logged(path: Path, marker: str) -> list[dict[str, Any]]:
    """The complete lines that have this key."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines if f'"{marker}"' in line]
