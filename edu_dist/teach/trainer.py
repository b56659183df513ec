"""One run of the trainer, as `teach` starts it: its settings, the name that they give it, and its launch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edu_dist.config import Config, flatten, load_config
from edu_dist.corpora import Dialogue
from edu_dist.evaluation import fingerprints
from edu_dist.inference.local import model_identity
from edu_dist.processes.launch import launch
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.shards.prepare import write_shards
from edu_dist.teach.conversations import Conversation, to_lines
from edu_dist.training.record import LENGTH, MAY_CHANGE, MODEL, RESULT

_STANDARD_ERROR = 2  # what a run prints is only progress here, and no part of the result


@dataclass
class Data:
    for_training: Sequence[Conversation]
    for_validation: Sequence[Conversation]
    rehearsed: Sequence[Conversation] = ()  # of the shipped characters, which are trained on too

    @cached_property
    def name(self) -> str:
        return f"shards-{fingerprints.of_rows([to_lines(self._trained), to_lines(self.for_validation)])[:10]}"

    def write(self, shards: Path) -> None:
        splits = {"valid": self.for_validation, "train": self._trained}
        dialogues = ((split, Dialogue(list(each))) for split, own in splits.items() for each in own)
        write_shards(dialogues, None, shards)

    @property
    def _trained(self) -> list[Conversation]:
        return [*self.for_training, *self.rehearsed]


@dataclass
class TrainerRun:
    """Its folder lies in `home`, and is named after all that decides its weights."""

    recipe: str
    settings: Sequence[str]
    data: Data
    home: Path

    @cached_property
    def config(self) -> Config:
        return load_config(self.recipe, self.settings)

    @cached_property
    def folder(self) -> Path:
        """Without the settings that change only how a run is computed, so that it resumes under new ones."""
        model = self.config.model
        # Nor those at the schema's default, so that a release with a new key finds the same run.
        defaults = flatten(Config())
        ignored = MAY_CHANGE - LENGTH - {"export.dtype"}
        decisive = [
            each for each in flatten(self.config).items() if each[1] != defaults[each[0]] and each[0] not in ignored
        ]
        template = model.chat_template
        template_file = Path(template).read_bytes() if template and os.path.isfile(template) else None
        made_from = [self.data.name, *sorted(decisive), model_identity(model.init or model.backbone), template_file]
        return self.home / f"run-{fingerprints.of_rows(made_from)[:10]}"

    @property
    def has_model(self) -> bool:
        return (self.folder / RESULT).exists() and (self.folder / MODEL).exists()

    def complete(self, ranks: int) -> int:
        """Gives the trainer's exit status."""
        if self.has_model:
            return 0
        shards = self.home / self.data.name
        if not (shards / "manifest.json").exists():
            self.data.write(shards)
        command = ["-m", "edu_dist", "train", f"--recipe={self.recipe}", *self.settings]
        status = launch(ranks, [*command, f"data.shards={shards}", f"run.dir={self.folder}"], _STANDARD_ERROR)
        return status or (0 if self.has_model else STOPPED_EXIT_CODE)
