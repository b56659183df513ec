"""From a folder's conversations to its `model/`, on the one trainer.

Each set of conversations and settings has a run of its own in `training/`. The model of the latest is moved to
`model/`, and moves back when another takes its place, so that none is lost.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.common.files import publish
from edu_dist.config import Config, flatten, load_config, zero_settings
from edu_dist.corpora import Source
from edu_dist.evaluation import fingerprints
from edu_dist.export import own_personas
from edu_dist.processes.launch import default_ranks, launch
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.shards.prepare import Inputs, prepare
from edu_dist.teach.folder import TRAINING, VALIDATION, Folder
from edu_dist.training.record import LENGTH, MAY_CHANGE, MODEL, RESULT

RECIPE = "teach"
_SET_BY_TEACH = ("data.shards", "run.dir")


@dataclass
class Training:
    settings: Sequence[str]
    ranks: int | None

    def config(self) -> Config:
        for setting in self.settings:
            if setting.partition("=")[0].lower() in _SET_BY_TEACH:
                raise UserError(f"{setting}: `teach` sets this itself, from --out.")
        config = load_config(RECIPE, self.settings)
        if config.model.kind != "chat":
            raise UserError(
                "`teach` trains chat models. For another kind, use `edu-dist write`, `prepare` and `train`."
            )
        zero_settings(config.deepspeed)
        return config

    def is_done(self, folder: Folder) -> bool:
        return folder.record.model_from == self._name(folder) and (folder.path / MODEL).exists()

    def run(self, folder: Folder, personas: Mapping[str, str]) -> int:
        """Gives the trainer's exit status."""
        if self.is_done(folder):
            return 0
        run = folder.path / TRAINING / self._name(folder)
        if not ((run / RESULT).exists() and (run / MODEL).exists()):
            shards = _prepared(folder)
            command = ["-m", "edu_dist", "train", f"--recipe={RECIPE}", *self.settings]
            if status := launch(self.ranks or default_ranks(), [*command, f"data.shards={shards}", f"run.dir={run}"]):
                return status
            if not (run / RESULT).exists():
                return STOPPED_EXIT_CODE
        own_personas.write(run / MODEL, dict(personas))
        _move_to_front(folder, run)
        return 0

    def _name(self, folder: Folder) -> str:
        """Without the settings that change only how a run is computed, so that it goes on under new ones."""
        # Nor those at the schema's default, so that a release with a new key finds the same run.
        defaults = flatten(Config())
        changed = {key: value for key, value in flatten(self.config()).items() if value != defaults[key]}
        decisive = sorted(each for each in changed.items() if each[0] not in MAY_CHANGE - LENGTH - {"export.dtype"})
        return f"run-{fingerprints.of_rows([_data_name(folder), *decisive])[:10]}"


def _data_name(folder: Folder) -> str:
    files = [path for path in (folder.conversations, folder.path / VALIDATION) if path.exists()]
    return f"shards-{fingerprints.of_rows(map(Path.read_bytes, files))[:10]}"


def _prepared(folder: Folder) -> Path:
    shards = folder.path / TRAINING / _data_name(folder)
    if not (shards / "manifest.json").exists():
        valid = [Source(folder.path / VALIDATION)] if (folder.path / VALIDATION).exists() else []
        prepare(Inputs([Source(folder.conversations)], valid), None, shards)
    return shards


def _move_to_front(folder: Folder, run: Path) -> None:
    """In an order that leaves the record true wherever it is interrupted."""
    if (folder.path / MODEL).exists():
        home = folder.path / TRAINING / (folder.record.model_from or "earlier")
        home.mkdir(exist_ok=True)
        publish(folder.path / MODEL, home / MODEL)
    folder.record.model_from = run.name
    folder.store()
    publish(run / MODEL, folder.path / MODEL)
