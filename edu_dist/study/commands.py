"""The `edu-dist` commands of a study. Each one's output is named after all that went into it, so none goes stale."""

import hashlib
import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template

from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from edu_dist.training.record import MODEL, RESULT

ParserFor = Callable[[str], ArgumentParser]  # a verb's
_WRITTEN_LAST = {"prepare": "manifest.json", "referee": RESULT, "evaluate": ""}
_FILE_FLAGS = ("train", "valid", "nli", "nli_valid", "data")


def filled(words: Sequence[str], values: Mapping[str, object]) -> list[str]:
    """A value stays within its word, whatever it holds."""
    return [Template(word).safe_substitute(values) for word in words]


@dataclass(frozen=True)
class Command:
    verb: str
    name: str
    words: Sequence[str]
    folder: Path
    parser_for: ParserFor

    def parsed(self) -> Namespace:
        try:
            args = self.parser_for(self.verb).parse_intermixed_args([*self.words, "--out=."])
            if self.verb == "referee":
                load_config("referee", args.settings)
            return args
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None

    def missing_files(self) -> list[str]:
        given = vars(self.parsed())
        return [name for flag in _FILE_FLAGS for name in given.get(flag, ()) if not Path(name).expanduser().exists()]

    @property
    def out(self) -> Path:
        contents = [_content(part) for word in self.words for part in word.split("=", 1)]
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()[:10]
        suffix = ".json" if self.verb == "evaluate" else ""
        return self.folder / f"{self.name}-{digest}{suffix}"

    @property
    def done(self) -> bool:
        return (self.out / _WRITTEN_LAST[self.verb]).exists()

    def run(self, environment: Mapping[str, str] | None = None) -> None:
        if self.done:
            return
        say(f"{self.verb}: {self.out}")
        self.folder.mkdir(parents=True, exist_ok=True)
        log = self.out.with_name(f"{self.out.name}.log")
        command = [sys.executable, "-m", "edu_dist", self.verb, *self.words, f"--out={self.out}"]
        with log.open("wb") as stream:
            code = subprocess.call(command, stdout=stream, stderr=stream, env={**os.environ, **(environment or {})})
        if code:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("error: ")
            raise UserError(f"{self.verb} {self.name} failed: {last or f'exit code {code}.'} See {log}.")


@cache
def _content(word: str) -> str:
    """A file, or a model's folder, counts by what it holds, so that it may move."""
    path = Path(os.path.expanduser(word))
    if not word or not os.path.exists(path):
        return word
    if (path / RESULT).is_file():
        path /= MODEL
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, [path, *path.rglob("*")])):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
