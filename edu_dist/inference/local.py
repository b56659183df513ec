"""A client in this process: any model that `edu_dist.load` opens."""

import gc
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import torch

from edu_dist.common.console import say, warn
from edu_dist.common.iterables import batched
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.export.bundle import Bundle, load_dialogue_model
from edu_dist.inference.client import TEMPERATURE, Client, Request
from edu_dist.inference.generation import Generator

# Each row of a batch has its own cache of keys and values, so long prompts make for fewer rows.
_MOST_ROWS = 48
_MOST_CHARACTERS = 100_000


class LocalModel(Client):
    def __init__(self, name: str, cache: Path | None, precision: str) -> None:
        super().__init__(name, cache)
        self._precision = precision
        self._loaded: Bundle | None = None
        self._has_warned = False

    def close(self) -> None:
        self._loaded = None
        gc.collect()
        torch.cuda.empty_cache()

    def _check(self) -> None:
        """Without the weights, which would share the memory with the writer's."""
        folder = bundle.locate(self.name, [bundle.CONFIG])
        if not bundle.is_transformers(folder):
            bundle.check_whole(bundle.locate(self.name))

    def identity(self) -> str:
        """A folder may be trained again."""
        folder = Path(self.name).expanduser()
        files = sorted(path for path in folder.glob("*") if path.is_file()) if folder.is_dir() else []
        name = self.name if self._precision == "auto" else f"{self.name} in {self._precision}"
        return repr([name, *((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)])

    def _ask(self, requests: Sequence[Request]) -> Iterator[dict[int, str]]:
        if not self._loaded:
            say(f"Loading {self.name}.")
            self._loaded = load_dialogue_model(self.name, self._precision)
        loaded = self._loaded
        for (max_tokens, seed), alike in groupby(enumerate(requests), key=lambda each: each[1][1:]):
            options: dict[str, float] = {"max_new_tokens": min(max_tokens, loaded.model.truncation.longest_reply)}
            options |= {} if seed is None else {"temperature": TEMPERATURE, "top_p": 0.95, "seed": seed}
            generator = Generator(loaded, options)
            examples = {index: Example.of_prompt(request.messages) for index, request in alike}
            longest = max(sum(len(message.text) for message in each.messages) for each in examples.values())
            for batch in batched(examples, max(1, min(_MOST_ROWS, _MOST_CHARACTERS // max(longest, 1)))):
                asked = [examples[index] for index in batch]
                self._warn_of_cuts(loaded, asked)
                yield dict(zip(batch, (best for best, *_ in generator(asked)), strict=True))

    def _warn_of_cuts(self, loaded: Bundle, examples: Sequence[Example]) -> None:
        if not self._has_warned and loaded.count_cut(examples):
            self._has_warned = True
            warn(f"{self.name} does not read all that it is told: {loaded.model.truncation.describe_limits()}.")
