"""A file of answers under the hashes of their questions. Each is stored as it comes, so a kill loses none."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from edu_dist.common.files import naming

FORMAT_VERSION = 2  # version 1 stored answers before they were checked, so those are asked for again


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Cache:
    def __init__(self, path: Path | None) -> None:
        """Without a path, nothing outlives the process."""
        self._path = path

    def get(self, key: str) -> Any:
        """None if there is no answer."""
        return self._answers.get(key)

    def update(self, answers: Mapping[str, Any]) -> None:
        """An answer of None takes the stored one back."""
        self._answers.update(answers)
        if not self._path or not answers:
            return
        lines = ({"format_version": FORMAT_VERSION, "key": key, "answer": answer} for key, answer in answers.items())
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with naming(self._path), self._path.open("a") as stream:
            # Each line begins with its line break, so that half a line from a crash spoils no other.
            stream.write("".join(f"\n{json.dumps(line)}" for line in lines))

    @cached_property
    def _answers(self) -> dict[str, Any]:
        """What cannot be read is asked again."""
        answers = {}
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else ():
            try:
                stored = json.loads(line)
                if stored["format_version"] == FORMAT_VERSION:
                    answers[stored["key"]] = stored["answer"]
            except (ValueError, KeyError, TypeError):
                continue
        return answers
