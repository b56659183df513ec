"""Using an exported model from Python."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from edu_dist import bundle
from edu_dist.batch import NO_IDS, Row, to_device
from edu_dist.decoding.greedy import greedy
from edu_dist.models import DIALOGUES


def load(path: str | os.PathLike[str]) -> "DialogueModel":
    """Open the `model/` folder of a run, on the GPU if there is one. A bad folder raises `ValueError`."""
    loaded = bundle.read(Path(path))
    loaded.model.to("cuda" if torch.cuda.is_available() else "cpu")
    return DialogueModel(loaded)


class DialogueModel:
    """`persona` is a list of sentences. `history` is a list of turns, whose last is the query. Either may be empty."""

    def __init__(self, loaded: bundle.Bundle) -> None:
        self._bundle = loaded

    def reply(self, persona: Sequence[str] = (), history: Sequence[str] = ()) -> str:
        """The greedy reply."""
        (ids,) = greedy(self._bundle, [self._row(persona, history, "")])
        return self._bundle.tokenizer.decode(ids)

    def score(self, persona: Sequence[str], history: Sequence[str], response: str) -> dict[str, list[float]]:
        """For each decoder, the log-probability of each of the response's tokens, and then of its end."""
        model = self._bundle.model
        batch = model.collate({DIALOGUES: [self._row(persona, history, response)]}, list(model.decoders))
        with torch.inference_mode():
            losses = model(to_device(batch, model.device), {}).losses
        return {name: (-losses[decoder.term]).tolist() for name, decoder in model.decoders.items()}

    def _row(self, persona: Sequence[str], history: Sequence[str], response: str) -> Row:
        def encode(texts: Sequence[str]) -> list[np.ndarray]:
            texts = [texts] if isinstance(texts, str) else texts
            return [np.array(ids, np.int64) for ids in self._bundle.tokenizer.encode([text.strip() for text in texts])]

        row = Row(np.concatenate([NO_IDS, *encode(persona)]), encode(history), encode([response])[0])
        if (frame := self._bundle.model.framing).cuts(row):
            caps = f"{frame.persona_cap}, {frame.query_cap} and {frame.response_cap}"
            warnings.warn(f"the persona, query and response are cut to {caps} tokens, as in training", stacklevel=3)
        return row
