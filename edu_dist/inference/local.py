"""A client of a model in this process: any that `edu_dist.load` opens."""

import gc
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path

import torch

from edu_dist.common.console import say, warn
from edu_dist.common.hub import download
from edu_dist.common.iterables import batched
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.export.bundle import Bundle, load_dialogue_model
from edu_dist.inference import usage
from edu_dist.inference.cache import key_of
from edu_dist.inference.client import REASONING_TOKENS, TEMPERATURE, Client, Reply, Request
from edu_dist.inference.generation import Generator
from edu_dist.tokens import notes
from edu_dist.tokens.control import ChatTokenizer
from edu_dist.tokens.tokenizer import Tokenizer

# Each row of a batch has its own cache of keys and values, so long prompts make for fewer rows.
MOST_ROWS = 48
_MOST_CHARACTERS = 100_000


def model_identity(name: str) -> str:
    """Of a Hub name, its commit. Of a folder, what its files hold, since it may be trained again, or moved."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return f"{name}@{download(name, [bundle.CONFIG]).name}"
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    return key_of([(path.name, _digest(path.resolve(), path.stat().st_ctime_ns)) for path in files])


@cache
def _digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class LocalModel(Client):
    def __init__(self, name: str, cache: Path | None, precision: str) -> None:
        super().__init__(name, cache)
        self._precision = precision
        self._loaded: Bundle | None = None
        self._has_warned = False

    def check(self) -> None:
        """Without the weights, which would share the memory with the writer's."""
        folder = bundle.locate(self.name, [bundle.CONFIG])
        if not bundle.is_transformers(folder):
            bundle.check_whole(bundle.locate(self.name))

    def close(self) -> None:
        self._loaded = None
        gc.collect()
        torch.cuda.empty_cache()

    @cached_property
    def identity(self) -> str:
        self.check()
        return f"{model_identity(self.name)} in {self._precision}"

    def _generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Reply]]:
        if not self._loaded:
            say(f"Loading {self.name}.")
            self._loaded = load_dialogue_model(self.name, self._precision)
        for (max_tokens, seed), alike in groupby(enumerate(requests), key=lambda each: each[1][1:]):
            waiting = {index: Example.of_prompt(request.messages) for index, request in alike}
            for more in (0, *REASONING_TOKENS):  # for those that were still reasoning
                for replies in self._batches(self._loaded, dict(waiting), max_tokens, more, seed):
                    waiting = {index: example for index, example in waiting.items() if index not in replies}
                    yield replies
            if waiting:
                yield dict.fromkeys(waiting, Reply("", "unfinished_reasoning"))

    def _batches(
        self, loaded: Bundle, examples: dict[int, Example], max_tokens: int, more: int, seed: int | None
    ) -> Iterator[dict[int, Reply]]:
        """Without the replies that end within their reasoning."""
        if not examples:
            return
        options: dict[str, float] = {"max_new_tokens": min(max_tokens + more, loaded.model.truncation.longest_reply)}
        options |= {} if seed is None else {"temperature": TEMPERATURE, "top_p": 0.95, "seed": seed}
        generator = Generator(loaded, options)
        longest = max(sum(len(message.text) for message in each.messages) for each in examples.values())
        longest += more * usage.CHARACTERS_IN_A_TOKEN
        for batch in batched(examples, max(1, min(MOST_ROWS, _MOST_CHARACTERS // max(longest, 1)))):
            asked = [examples[index] for index in batch]
            self._warn_of_cuts(loaded, asked)
            replies = {}
            for index, (ids, *_) in zip(batch, generator.token_ids(generator.search, asked), strict=True):
                read = loaded.tokenizer.backend.encode("\n".join(each.text for each in examples[index].messages))
                usage.record(self.name, usage.Usage(1, len(read), len(ids)))
                if len(ids) < options["max_new_tokens"] or not _is_still_reasoning(loaded.tokenizer, ids):
                    replies[index] = Reply(loaded.tokenizer.decode(ids), lookup=_lookup_in(loaded.tokenizer, ids))
            yield replies

    def _warn_of_cuts(self, loaded: Bundle, examples: Sequence[Example]) -> None:
        if not self._has_warned and loaded.count_cut(examples):
            self._has_warned = True
            warn(f"{self.name} does not read all that it is told: {loaded.model.truncation.describe_limits()}.")


def _lookup_in(tokenizer: Tokenizer, generated: Sequence[int]) -> str:
    note = list(generated[: tokenizer.note_length(generated)])
    return notes.lookup_in(tokenizer.backend.decode(note, skip_special_tokens=False))


def _is_still_reasoning(tokenizer: Tokenizer, reply: Sequence[int]) -> bool:
    """No prompt leaves reasoning open, so it is the reply that has opened it."""
    if not isinstance(tokenizer, ChatTokenizer) or not tokenizer.reasoning:
        return False
    written = tokenizer.backend.decode(list(reply), skip_special_tokens=False)
    opens, closes = tokenizer.reasoning
    return bool(written.rfind(opens) > written.rfind(closes))
