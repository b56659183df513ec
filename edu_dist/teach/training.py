"""From a folder's conversations to its `model/`, on the one trainer.

Each backbone, set of conversations and settings has a run of its own in `training/`. The latest model is moved to
`model/`, and moves back when another takes its place, so that none is lost.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from edu_dist.character.records import Character
from edu_dist.common.errors import UserError
from edu_dist.common.files import publish
from edu_dist.config import Config, flatten, load_config, zero_settings
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.evaluation import fingerprints
from edu_dist.export import own_personas
from edu_dist.inference.local import model_identity
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.processes.launch import default_ranks, launch
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.shards.prepare import Inputs, prepare
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.folder import TRAINING, Folder
from edu_dist.training.record import LENGTH, MAY_CHANGE, MODEL, RESULT

RECIPE = "teach"
_SET_BY_TEACH = ("data.shards", "run.dir")


@dataclass
class Training:
    settings: Sequence[str]
    ranks: int | None
    config: Config = field(init=False)

    def __post_init__(self) -> None:
        for setting in self.settings:
            if setting.partition("=")[0].lower() in _SET_BY_TEACH:
                raise UserError(f"{setting}: `teach` sets this itself, from --out.")
        self.config = config = load_config(RECIPE, self.settings)
        if config.model.kind != "chat":
            raise UserError(
                "`teach` trains chat models. For another kind, use `edu-dist write`, `prepare` and `train`."
            )
        zero_settings(config.deepspeed)

    @cached_property
    def backbone(self) -> str:
        return ChatSpec.from_config(self.config.model).name

    def data_of(self, folder: Folder) -> Path:
        """Where the shards of the folder's conversations, as they are now, belong."""
        files = [path for path in (folder.conversations, folder.validation) if path.exists()]
        return folder.path / TRAINING / f"shards-{fingerprints.of_rows(map(Path.read_bytes, files))[:10]}"

    def prepare(self, folder: Folder) -> tuple[Path, list[Conversation]]:
        """Gives the shards, and the conversations that they hold for training."""
        while True:
            shards = self.data_of(folder)
            is_new = not (shards / "manifest.json").exists()
            if is_new:
                valid = [Source(folder.validation)] if folder.validation.exists() else []
                prepare(Inputs([Source(folder.conversations)], valid), None, shards)
            dialogues = read_all([Source(folder.conversations)], Dialogue)
            conversations: list[Conversation] = [dialogue.messages for dialogue in dialogues]
            if self.data_of(folder) == shards:
                return shards, conversations
            if is_new:  # a file was edited while it was read
                shutil.rmtree(shards)

    def is_done(self, folder: Folder, shards: Path) -> bool:
        return folder.record.model_from == self._name(shards) and (folder.path / MODEL).exists()

    def run(self, folder: Folder, shards: Path, characters: Mapping[str, Character]) -> int:
        """Gives the trainer's exit status. `characters` are under their names."""
        if not self.is_done(folder, shards):
            run = folder.path / TRAINING / self._name(shards)
            if not ((run / RESULT).exists() and (run / MODEL).exists()):
                command = ["-m", "edu_dist", "train", f"--recipe={RECIPE}", *self.settings]
                command += [f"data.shards={shards}", f"run.dir={run}"]
                if status := launch(self.ranks or default_ranks(), command):
                    return status
                if not (run / RESULT).exists():
                    return STOPPED_EXIT_CODE
            _move_to_front(folder, run)
        personas = {name: each.persona for name, each in characters.items()}
        additions = {name: each.additions for name, each in characters.items()}
        own_personas.write(folder.path / MODEL, personas, additions)
        return 0

    def _name(self, shards: Path) -> str:
        return f"run-{fingerprints.of_rows([shards.name, *self._made_from])[:10]}"

    @cached_property
    def _made_from(self) -> list[object]:
        """Without the settings that change only how a run is computed, so that it resumes under new ones."""
        # Nor those at the schema's default, so that a release with a new key finds the same run.
        defaults = flatten(Config())
        changed = {key: value for key, value in flatten(self.config).items() if value != defaults[key]}
        decisive = sorted(each for each in changed.items() if each[0] not in MAY_CHANGE - LENGTH - {"export.dtype"})
        template = self.config.model.chat_template
        template_file = Path(template).read_bytes() if template and os.path.isfile(template) else None
        return [*decisive, model_identity(self.backbone), template_file]


def _move_to_front(folder: Folder, run: Path) -> None:
    """In an order that leaves the record true wherever it is interrupted."""
    if (folder.path / MODEL).exists():
        home = folder.path / TRAINING / (folder.record.model_from or "earlier")
        home.mkdir(exist_ok=True)
        publish(folder.path / MODEL, home / MODEL)
    folder.record.model_from = run.name
    folder.store()
    publish(run / MODEL, folder.path / MODEL)
