"""When a stage's result may be used again: only if all that it was made from, as read when it began, is the same."""

from pathlib import Path

from pydantic import BaseModel

from edu_dist.evaluation import fingerprints

# What a result was made from: a fingerprint of each part, under the name by which a message calls it.
Inputs = dict[str, str]


def inputs(**parts: object) -> Inputs:
    return {name: fingerprints.of_rows([part]) for name, part in parts.items()}


def changes(before: Inputs, now: Inputs) -> list[str]:
    return [name for name in now if before.get(name) != now[name]]


class WrittenFile(BaseModel):
    """The record of a file that a stage writes and people may edit. Store it before the file is written."""

    # Under the fingerprint of each text that was ever written to it, with the latest last. Any other text was edited.
    versions: dict[str, Inputs] = {}

    def add(self, text: str, made_from: Inputs) -> None:
        fingerprint = _of_text(text)
        self.versions.pop(fingerprint, None)
        self.versions[fingerprint] = made_from

    def is_edited(self, path: Path) -> bool:
        return path.exists() and _of_file(path) not in self.versions

    def changes(self, path: Path, now: Inputs) -> list[str]:
        """Since it was written. An edited file counts as the latest version, and one that people began has none."""
        if not path.exists() or not self.versions:
            return []
        made_from = self.versions.get(_of_file(path), next(reversed(self.versions.values())))
        for name, fingerprint in now.items():  # an earlier format recorded fewer parts
            made_from.setdefault(name, fingerprint)
        return changes(made_from, now)


def _of_file(path: Path) -> str:
    return _of_text(path.read_text(encoding="utf-8-sig", errors="replace"))


def _of_text(text: str) -> str:
    return fingerprints.of_rows(text.splitlines())
