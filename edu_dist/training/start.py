"""The model that a run starts from: a backbone, an export under `model.init`, or on a resume what the run stored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from edu_dist.common.console import Progress
from edu_dist.common.errors import UserError
from edu_dist.config import Config
from edu_dist.config.kinds import FROM_SCRATCH
from edu_dist.corpora import Dialogue
from edu_dist.export import bundle, chat_folder
from edu_dist.models import DIALOGUES, Spec, tokenizer_for
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.shards.mixture import Mixture
from edu_dist.tokens.tokenizer import Tokenizer
from edu_dist.training.record import CHECKPOINTS, MAY_CHANGE, MODEL, START, RunRecord

# The export's sizes are taken as they are. These keys choose which modules there are, so a recipe must agree on them.
_MUST_AGREE = ("kind", "stacks", "u_mask", "u_residual")


def export_folder(config: Config) -> Path | None:
    """The export in our own layout that the run starts from. A chat model's is a backbone like any other."""
    if not (name := config.model.init):
        return None
    folder = bundle.locate(name, [bundle.CONFIG, chat_folder.SETTINGS])
    if not bundle.is_transformers(folder):
        return bundle.locate(name)
    if config.model.kind != "chat":
        raise UserError(
            f"model.init={name} is a model of transformers. Train it with --recipe chat-small, or set model.backbone."
        )
    if (folder / chat_folder.SETTINGS).exists():
        bundle.check_whole(bundle.locate(name))
    return None


def model_for(
    config: Config, shards: Mixture, earlier: RunRecord | None, today: date, reads_weights: bool
) -> tuple[Spec, Tokenizer]:
    if config.model.init and not config.model.pretrained:
        raise UserError("model.init starts from an export's weights, and model.pretrained=false from random ones.")
    start = (_ChatStart if config.model.kind == "chat" else _Start)(config, shards, today, reads_weights)
    if earlier and (stored := _as_stored(start, earlier)):
        return stored
    return start.new(earlier.format_version if earlier else None)


@dataclass
class _Start:
    """For the papers' models."""

    config: Config
    shards: Mixture
    today: date
    reads_weights: bool

    def new(self, run_version: int | None) -> tuple[Spec, Tokenizer]:
        """`run_version` is the format of the run's record, if it has one."""
        config, shards = self.config, self.shards
        tokenizer = tokenizer_for(config, shards.stored_tokenizer() or _own_tokenizer(config, shards))
        spec = _spec_for(config, tokenizer)
        return spec.as_in_run_format_1() if run_version == 1 else spec, tokenizer

    def described_in(self, folder: Path) -> tuple[Spec, Tokenizer]:
        spec, tokenizer = bundle.read_descriptions(folder)
        return replace(spec, nli_as_dialogue=self.config.loss.nli_as_dialogue), tokenizer  # no export stores that


class _ChatStart(_Start):
    def new(self, run_version: int | None) -> tuple[Spec, Tokenizer]:
        config = self.config
        if folder := export_folder(config):
            kind = bundle.read_spec(folder)[0].kind
            raise UserError(f"{config.model.init} was trained with model.kind={kind}. To start from it, set that too.")
        is_earlier = run_version is not None and run_version < 3
        chat = ChatSpec.from_config(config.model, self.today, version=1 if is_earlier else 2)
        self._check_shards_have_text(chat.template.tokenizer)
        if self.reads_weights and config.model.lora_rank and config.model.pretrained and not is_earlier:
            chat = chat.with_untrained_tokens()
        dialogues = () if is_earlier else _dialogues(config, self.shards)
        return Spec.fitted_chat(chat, config.data, dialogues), chat.template.tokenizer

    def described_in(self, folder: Path) -> tuple[Spec, Tokenizer]:
        return chat_folder.read_start(folder, self.config.model, self.today)

    def _check_shards_have_text(self, tokenizer: Tokenizer) -> None:
        for each in self.shards.sets:
            stored = each.tokenizer if each.manifest.format_version == 1 else None
            if stored and stored.loses_spacing and not _is_part_of(tokenizer, stored):
                raise UserError(
                    f"{each.storage.location} holds only the ids of {stored.name}, which do not give the text back. "
                    "Run `edu-dist prepare` again: it now stores the text."
                )


def _as_stored(start: _Start, earlier: RunRecord) -> tuple[Spec, Tokenizer] | None:
    """None for a run that starts again, and for settings that it will refuse."""
    config = start.config
    run = Path(str(config.run.dir))
    if not (earlier.has_saved or any(run.glob(f"{CHECKPOINTS}/step-*"))) or earlier.differences(config, MAY_CHANGE):
        return None
    if (run / START).exists():
        return start.described_in(run / START)
    with suppress(UserError):  # before runs had that folder, their exports said the same
        bundle.check_whole(run / MODEL)
        return start.described_in(run / MODEL)
    return None


def _is_part_of(tokenizer: Tokenizer, stored: Tokenizer) -> bool:
    """`prepare` may have added markers of its own, which no text has."""
    return bool(tokenizer.backend.get_vocab().items() <= stored.backend.get_vocab().items())


def _dialogues(config: Config, shards: Mixture) -> Iterator[Dialogue]:
    limits = {DIALOGUES: config.data.max_dialogues, "valid": None}
    dialogues = (dialogue for each in shards.sets for limit in limits.items() for dialogue in each.dialogues(*limit))
    with Progress("fitting the maximum lengths:") as progress:
        for count, dialogue in enumerate(dialogues, 1):
            yield dialogue
            progress.update(count, "dialogues")


def _own_tokenizer(config: Config, shards: Mixture) -> Tokenizer:
    """For shards that hold text alone."""
    if folder := export_folder(config):
        return bundle.read_spec(folder)[1]
    if config.model.kind in FROM_SCRATCH:
        raise UserError(
            f"model.kind={config.model.kind} has no backbone to take a tokenizer from, and {config.data.shards} has "
            "none. Run `edu-dist prepare` again with --tokenizer, such as openai-community/gpt2."
        )
    tokenizer = Tokenizer.from_pretrained(config.model.backbone)
    tokenizer.spaced_punctuation = shards.sets[0].manifest.spaced_punctuation
    return tokenizer


def _spec_for(config: Config, tokenizer: Tokenizer) -> Spec:
    if not (folder := export_folder(config)):
        return Spec.from_config(config, tokenizer)
    name = config.model.init
    stored, stored_tokenizer = bundle.read_spec(folder)
    spec = Spec.from_config(config, tokenizer, stored) if stored.kind == config.model.kind else config.model
    for key in _MUST_AGREE:
        if getattr(spec, key) != (value := getattr(stored, key)):
            raise UserError(f"{name} was trained with model.{key}={value}. To start from it, set that too.")
    if stored_tokenizer.backend.get_vocab() != tokenizer.backend.get_vocab():
        raise UserError(
            f"the shards were prepared with the tokenizer of {tokenizer.name}, and {name} reads another. "
            f"Run `edu-dist prepare` again with --tokenizer {stored_tokenizer.name}."
        )
    assert isinstance(spec, Spec)
    return spec
