"""The two runs of `teach`, on the one trainer: the primer, and then the cast's lessons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.config import Config, load_config, zero_settings
from edu_dist.export import bundle
from edu_dist.export.chat_loading import gains_from_int8
from edu_dist.inference.local import model_identity
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn.precision import INT8
from edu_dist.processes.hardware import device_for
from edu_dist.processes.launch import default_ranks
from edu_dist.processes.placement import Placement
from edu_dist.teach import conversations, parts, primer
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.folder import TRAINING, Folder
from edu_dist.teach.trainer import Data, TrainerRun
from edu_dist.training.record import MODEL

RECIPE = "teach"
LORE_PASSES = 3  # the lore is in no prompt, and a model does not remember what it has read once
_LORE_RATE = 3e-4  # nor, at the recipe's rate, what it has read a few times
# Exchanges of the primer, for each of the lessons'. Those seldom have a false premise, so alone they undo the primer.
_REHEARSED = 0.5
_SET_BY_TEACH = ("data.shards", "run.dir")


@dataclass
class Training:
    given: Sequence[str]  # the user's settings
    given_ranks: int | None = None
    primes: bool = True

    def __post_init__(self) -> None:
        if taken := self._given_keys.intersection(_SET_BY_TEACH):
            raise UserError(f"{min(taken)}: `teach` sets this itself, from --out.")
        if self.config.model.kind != "chat":
            raise UserError(
                "`teach` trains chat models. For another kind, use `edu-dist write`, `prepare` and `train`."
            )
        zero_settings(self.config.deepspeed)

    @property
    def ranks(self) -> int:
        return self.given_ranks or default_ranks()

    @cached_property
    def config(self) -> Config:
        return load_config(RECIPE, self.given)

    @cached_property
    def backbone(self) -> ChatSpec:
        return ChatSpec.from_config(self.config.model)

    @cached_property
    def settings(self) -> list[str]:
        """The user's, with what suits this machine where they are silent."""
        model = self.config.model
        if not model.lora_rank:
            return ["model.lora_layers=null", *self.given]
        may_quantize = zero_settings(self.config.deepspeed)["stage"] < 3
        may_quantize &= self._given_keys.isdisjoint(("model.quantize", "train.precision"))
        if may_quantize and gains_from_int8(self.backbone, device_for(Placement())):
            return [f"model.quantize={INT8}", *self.given]
        return list(self.given)

    @cached_property
    def primer(self) -> TrainerRun | None:
        return primer.run_for(self.settings) if self.primes else None

    @cached_property
    def looks_up(self) -> bool:
        """Whether the student writes a hidden note before each reply."""
        return (ChatSpec.from_config(self.primer.config.model) if self.primer else self.backbone).template.looks_up

    @property
    def student(self) -> str:
        """The model that the lessons start from."""
        return str(self.primer.folder / MODEL) if self.primer else self.backbone.name

    @property
    def student_identity(self) -> str:
        """It is known before the primer has been trained."""
        return self.primer.folder.name if self.primer else model_identity(self.backbone.name)

    def of_lessons(self, folder: Folder) -> TrainerRun:
        """On the folder's conversations, as they are now."""
        data = self.data_of(folder)
        settings = list(self.settings)
        if self.primer and _has_lore(folder):
            settings.insert(0, f"train.lr={_LORE_RATE}")
        if self.primer:
            settings += [f"model.init={self.student}", f"model.lookup={self.primer.config.model.lookup}"]
        if any(each[-1].rejected for each in data.for_training):
            settings.insert(0, "loss.preference=dpo")
        return TrainerRun(RECIPE, settings, data, folder.path / TRAINING)

    def data_of(self, folder: Folder) -> Data:
        lessons = conversations.read(folder.conversations)
        if not lessons:
            raise UserError(f"{folder.conversations} has no conversation to train on.")
        lore = conversations.read(folder.path / parts.OF_LORE) if _has_lore(folder) else []
        for seed in range(1, LORE_PASSES):
            lessons += conversations.rearranged(lore, seed)
        rehearsed = self.rehearsed(conversations.count_exchanges(lessons))
        return Data(lessons, conversations.read(folder.validation) or primer.data().for_validation, rehearsed)

    def rehearsed(self, exchanges: int) -> list[Conversation]:
        """The other characters' conversations that are trained beside so many exchanges of lessons."""
        return [*primer.good_company(), *primer.sample(round(_REHEARSED * exchanges))] if self.primes else []

    def credit_backbone(self, model: Path) -> None:
        """In its card, in place of the primed model's folder, which means nothing to whoever gets the model."""
        if self.primer:
            card = (model / bundle.CARD).read_text(encoding="utf-8")
            write_text(model / bundle.CARD, card.replace(self.student, f"{self.backbone.name} after the primer"))

    @property
    def _given_keys(self) -> set[str]:
        return {each.partition("=")[0].lower() for each in self.given}


def _has_lore(folder: Folder) -> bool:
    return parts.OF_LORE in folder.record.parts and bool(folder.record.parts[parts.OF_LORE].joined_as)
