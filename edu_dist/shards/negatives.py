"""CVAE-T's negative responses: a response with one key n-gram rewritten by a masked language model."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edu_dist.common.console import say
from edu_dist.common.hub import masked_lm
from edu_dist.common.iterables import batched
from edu_dist.corpora import Dialogue
from edu_dist.text.chinese import IS_CJK, join_words
from edu_dist.text.keywords import key_spans

PER_RESPONSE = 3
_LIKELIEST = 50  # a filling is sampled among these
_WINDOW_CHARS = 200  # that the model reads on either side of a mask
_DIALOGUES_AT_ONCE, _BATCH, _SHOWN = 256, 64, 5


class _Blank(NamedTuple):
    response: str
    start: int
    stop: int

    @property
    def words(self) -> list[str]:
        return IS_CJK.sub(r" \g<0> ", self.response[self.start : self.stop]).split()


class NegativeWriter:
    """A filling follows from its response alone: not from the batch, nor from the order of the input."""

    def __init__(self, name: str) -> None:
        self._tokenizer, self._model = masked_lm(name, "--negatives")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        model = self._model
        self._masked = torch.zeros(0)
        self._shown = 0
        # The vocabulary head runs on the masked positions alone.
        model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: (inputs[0][self._masked],))
        self._words = self._whole_words(model.get_output_embeddings().out_features)
        self._no_word = torch.tensor([not word for word in self._words], device=model.device)

    def __call__(self, dialogues: Iterable[tuple[str, Dialogue]]) -> Iterator[tuple[str, Dialogue]]:
        for chunk in batched(dialogues, _DIALOGUES_AT_ONCE):
            wanted = [dialogue for split, dialogue in chunk if split in ("train", "valid")]
            found = self.negatives([pair.message.text for each in wanted for pair in each.pairs])
            for each in wanted:
                for _, place, message in each.pairs:
                    each.messages[place] = message._replace(negatives=found[message.text])
            yield from chunk

    def negatives(self, responses: Sequence[str]) -> dict[str, tuple[str, ...]]:
        found: dict[str, list[tuple[int, str]]] = {response: [] for response in responses}
        blanks = [_Blank(response, *span) for response in found for span in key_spans(response, PER_RESPONSE)]
        for batch in batched(sorted(blanks, key=lambda blank: len(blank.response)), _BATCH):
            for blank, logits in zip(batch, self._logits(batch), strict=True):
                if filled := self._filled(blank, logits):
                    found[blank.response].append((blank.start, filled))
        negatives = {response: tuple(text for _, text in sorted(texts)) for response, texts in found.items()}
        for response, texts in negatives.items():
            if texts and self._shown < _SHOWN:
                self._shown += 1
                say(f"response: {response}\nnegative: {texts[0]}")
        return negatives

    def _whole_words(self, size: int) -> list[str]:
        """Each token's text if it is a word of its own, and else nothing."""
        backend = self._tokenizer.backend_tokenizer
        anchor = self._tokenizer.encode("a", add_special_tokens=False)
        # Only what follows another token shows whether a space stands before it.
        texts = backend.decode_batch([[*anchor, token] for token in range(size)], skip_special_tokens=True)
        words = [text.partition(" ")[2] if " " in text.strip() else "" for text in map(str.lstrip, texts)]
        return [word if word.isalpha() else "" for word in words]

    @torch.inference_mode()
    def _logits(self, blanks: Sequence[_Blank]) -> Sequence[Tensor]:
        tokenizer, rows = self._tokenizer, []
        for blank in blanks:
            before = blank.response[: blank.start][-_WINDOW_CHARS:]
            after = blank.response[blank.stop :][:_WINDOW_CHARS]
            sides = tokenizer([before.rstrip(), after], add_special_tokens=False, split_special_tokens=True).input_ids
            masks = [tokenizer.mask_token_id] * len(blank.words)
            rows.append([tokenizer.cls_token_id, *sides[0][-120:], *masks, *sides[1][:120], tokenizer.sep_token_id])
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self._model.device)
        self._masked = inputs.input_ids == tokenizer.mask_token_id
        logits = self._model(**inputs).logits.masked_fill(self._no_word, -torch.inf)
        return logits.split([len(blank.words) for blank in blanks])

    def _filled(self, blank: _Blank, logits: Tensor) -> str | None:
        scores, tokens = logits.topk(min(_LIKELIEST, logits.shape[1]))
        noise = np.random.RandomState([zlib.crc32(blank.response.encode()), blank.start]).gumbel(size=scores.shape)
        places = (scores.cpu().numpy() + noise).argmax(1)
        words = [self._words[row[place]] for row, place in zip(tokens.tolist(), places, strict=True)]
        if list(map(str.lower, words)) == list(map(str.lower, blank.words)):
            return None
        filling = join_words(" ".join(words))
        if blank.response[blank.start].isupper():  # or an uncased model's fillings would give themselves away
            filling = filling[:1].upper() + filling[1:]
        return blank.response[: blank.start] + filling + blank.response[blank.stop :]
