"""From corpus files to a published shard set."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from edu_dist import corpora
from edu_dist.common.console import Progress
from edu_dist.common.errors import UserError
from edu_dist.common.files import publish, write_text
from edu_dist.common.locks import locked
from edu_dist.corpora import Dialogue, Inference, Source, holdout
from edu_dist.corpora.records import Reply
from edu_dist.shards.manifest import MANIFEST, File, Manifest
from edu_dist.shards.negatives import NegativeWriter
from edu_dist.shards.write import SplitWriter, token_dtype
from edu_dist.tokens.tokenizer import Tokenizer

_OUR_FILE = re.compile(r"(\w+-\d{5}-[0-9a-f]{12}\.tar|tokenizer-[0-9a-f]{12}\.json)")
_SPACED = re.compile(r" [.,!?]")
_TIGHT = re.compile(r"\w[.,!?]")
_DIALOGUES_FOR_PUNCTUATION = 2000


@dataclass
class Inputs:
    train: list[Source]
    valid: list[Source] = field(default_factory=list)
    nli: list[Source] = field(default_factory=list)
    nli_valid: list[Source] = field(default_factory=list)
    holdout_pairs: int | None = None
    masked_lm: str | None = None  # that writes negative responses

    def sources(self) -> list[Source]:
        return [*self.train, *self.valid, *self.nli, *self.nli_valid]

    def check(self) -> None:
        """Read the top of every file, so that a wrong one is refused before the long work starts."""
        for source in (*self.train, *self.valid):
            next(corpora.read_all([source], Dialogue), None)
        for source in (*self.nli, *self.nli_valid):
            next(corpora.read_all([source], Inference), None)


def prepare(inputs: Inputs, tokenizer_name: str, out: Path, overwrite: bool = False) -> Manifest:
    _check_target(out, overwrite)
    inputs.check()
    examples = NegativeWriter(inputs.masked_lm)(_examples(inputs)) if inputs.masked_lm else _examples(inputs)
    return write_shards(examples, Tokenizer.from_pretrained(tokenizer_name), out, overwrite)


def write_shards(
    dialogues: Iterable[tuple[str, Dialogue]], tokenizer: Tokenizer, out: Path, overwrite: bool = False
) -> Manifest:
    """Store each dialogue in the split that it comes with.

    Files are written aside, moved in under names that no other content has, and become the shard set only when the
    manifest is replaced. Until then, whatever was in `out` stays whole.
    """
    with locked(out):
        _check_target(out, overwrite)
        staging = out / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            manifest = _write(dialogues, tokenizer, staging)
            for file in manifest.files():
                publish(staging / file.name, out / file.name)
            write_text(out / MANIFEST, manifest.model_dump_json())
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if overwrite:
            current = {file.name for file in manifest.files()}
            for path in out.iterdir():
                if _OUR_FILE.fullmatch(path.name) and path.name not in current:
                    with suppress(OSError):
                        path.unlink()
    return manifest


def _check_target(out: Path, overwrite: bool) -> None:
    if (out / MANIFEST).exists() and not overwrite:
        raise UserError(f"{out} already holds shards. Choose another --out, or add --overwrite.")


def _examples(inputs: Inputs) -> Iterator[tuple[str, Dialogue]]:
    # NLI files first: they are the smaller ones, so their faults show early.
    yield from _nli_examples(inputs.nli, "")
    yield from _nli_examples(inputs.nli_valid, "valid_")
    for dialogue in corpora.read_all(inputs.valid, Dialogue):
        yield "valid", dialogue
    held = holdout.choose(_scan(inputs.train), inputs.holdout_pairs) if inputs.holdout_pairs else set()
    for dialogue in corpora.read_all(inputs.train, Dialogue):
        yield "valid" if held and holdout.conversation_key(dialogue) in held else "train", dialogue


def _scan(sources: list[Source]) -> Iterator[Dialogue]:
    with Progress("choosing the holdout:") as progress:
        for count, dialogue in enumerate(corpora.read_all(sources, Dialogue)):
            if count % 10_000 == 0:
                progress.update(count, "dialogues")
            yield dialogue


def _nli_examples(sources: list[Source], prefix: str) -> Iterator[tuple[str, Dialogue]]:
    missing = ["entailment", "contradiction"]
    for row in corpora.read_all(sources, Inference):
        missing = [label for label in missing if label != row.label]
        yield prefix + row.label, Dialogue([row.hypothesis], [0], [Reply(0, (row.premise,))])
    if sources and missing:
        names = ", ".join(str(source.path) for source in sources)
        raise UserError(f"{names}: no {' or '.join(missing)} rows. Both entailed and contradicted rows are needed.")


def _write(dialogues: Iterable[tuple[str, Dialogue]], tokenizer: Tokenizer, folder: Path) -> Manifest:
    writers: dict[str, SplitWriter] = {}
    examples = sampled = spaced = 0
    # The tokenizers library spreads a batch over all cores; two batches at once keep them fed between batches.
    with ThreadPoolExecutor(2) as pool, Progress("prepare:") as progress:
        for count, (split, dialogue) in enumerate(dialogues):
            if split not in writers:
                writers[split] = SplitWriter(split, folder, tokenizer, pool)
            writers[split].add(dialogue)
            examples += len(dialogue.replies)
            if split == "train" and sampled < _DIALOGUES_FOR_PUNCTUATION:
                sampled += 1
                responses = "\n".join(dialogue.turns[reply.turn] for reply in dialogue.replies)
                spaced += len(_SPACED.findall(responses)) - len(_TIGHT.findall(responses))
            if count % 256 == 0:
                progress.update(examples, "examples")
        splits = {name: writer.finish() for name, writer in writers.items()}
    for name in ("train", "valid"):
        if name not in splits:
            raise UserError(f"the --{name} files hold no usable dialogue.")

    tokenizer.spaced_punctuation = spaced > 0
    stored = tokenizer.to_json()
    sha256 = hashlib.sha256(stored.encode()).hexdigest()
    file = File(name=f"tokenizer-{sha256[:12]}.json", size=len(stored.encode()), sha256=sha256)
    write_text(folder / file.name, stored)
    return Manifest.model_validate(
        {"token_dtype": token_dtype(tokenizer), "tokenizer_name": tokenizer.name, "tokenizer": file, "splits": splits}
    )
