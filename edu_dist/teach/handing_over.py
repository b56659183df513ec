"""The model in `model/`. It has come from a folder of `training/`, and moves back when another takes its place."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from edu_dist.character.records import Character
from edu_dist.common.files import publish
from edu_dist.evaluation import fingerprints
from edu_dist.export import bundle, own_personas
from edu_dist.inference.local import model_identity
from edu_dist.teach.folder import TRAINING, Folder
from edu_dist.training.record import MODEL

_FILES_OF_A_MODEL = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]


def is_in_front(folder: Folder, home: Path) -> bool:
    return folder.record.model_from == home.name and (folder.path / MODEL).exists()


def to_front(folder: Folder, home: Path, characters: Mapping[str, Character]) -> None:
    """In an order that leaves the record true wherever it is interrupted. `characters` are under their names."""
    if not is_in_front(folder, home):
        if (folder.path / MODEL).exists():
            earlier_home = folder.path / TRAINING / (folder.record.model_from or "earlier")
            earlier_home.mkdir(exist_ok=True)
            publish(folder.path / MODEL, earlier_home / MODEL)
        folder.record.model_from = home.name
        folder.store()
        publish(home / MODEL, folder.path / MODEL)
    personas = {name: each.persona for name, each in characters.items()}
    own_personas.write(folder.path / MODEL, personas, {name: each.additions for name, each in characters.items()})


def copy_of_backbone(folder: Folder, backbone: str) -> Path:
    """Gives the folder of `training/` that holds it."""
    home = folder.path / TRAINING / f"backbone-{fingerprints.of_rows([model_identity(backbone)])[:10]}"
    if not (home / MODEL).exists() and not is_in_front(folder, home):
        source, partial = bundle.locate(backbone, _FILES_OF_A_MODEL), home / f".{MODEL}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for file in source.iterdir():
            if file.is_file():
                shutil.copyfile(file, partial / file.name)
        publish(partial, home / MODEL)
    return home
