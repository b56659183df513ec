"""Moving a backbone's token embeddings to another vocabulary."""

from collections.abc import Iterator

import tokenizers
import torch
from torch import Tensor

from edu_dist.tokens.tokenizer import Tokenizer


class Transplant:
    """Matches tokens by the text that they stand for, so "Ġdog", "dog</w>" and BERT's "dog" are one token.

    A token that the source has is copied. One that it can spell is the mean of its pieces. Any other is drawn from
    the mean and spread of the source's own rows.
    """

    def __init__(self, source: Tokenizer, target: Tokenizer) -> None:
        same = source.backend.get_vocab() == target.backend.get_vocab()
        self._pieces = [[index] for index in range(target.size)] if same else _pieces(source, target)
        self._source_size = source.size

    def __call__(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        """An embedding matrix or an output bias, reordered for the target vocabulary."""
        rows = rows[: self._source_size].float()
        # A marker that was added to the source's tokenizer has no row there.
        pieces = [[piece for piece in token if piece < len(rows)] for token in self._pieces]
        counts = torch.tensor([len(token) for token in pieces])
        flat = torch.tensor([piece for token in pieces for piece in token], dtype=torch.long)
        matrix = rows.view(len(rows), -1)
        result = torch.nn.functional.embedding_bag(flat, matrix, counts.cumsum(0) - counts, mode="mean")
        if missing := int((counts == 0).sum()):
            noise = torch.randn(missing, matrix.shape[1], generator=generator)
            result[counts == 0] = matrix.mean(0) + matrix.std(0) * noise
        return result.view(len(pieces), *rows.shape[1:])


def _pieces(source: Tokenizer, target: Tokenizer) -> list[list[int]]:
    """For each target token, the source tokens that stand for it."""
    known = {(text, inside): index for index, text, inside in _surfaces(source)}
    pieces: list[list[int]] = [[] for _ in range(target.size)]
    surfaces = list(_surfaces(target))
    # Spelled without the space that opens a word: in a byte vocabulary it would be a piece of every Chinese character.
    spelled = source.backend.encode_batch_fast([text for _, text, _ in surfaces], add_special_tokens=False)
    for (index, text, inside), spelling in zip(surfaces, spelled, strict=True):
        shared = known.get((text, inside), known.get((text, not inside)))
        if shared is not None:
            pieces[index] = [shared]
        elif source.markers.unknown not in spelling.ids:
            pieces[index] = spelling.ids
    for role, index in vars(target.markers).items():
        if index is not None and getattr(source.markers, role) is not None:
            pieces[index] = [getattr(source.markers, role)]
    return pieces


def _surfaces(tokenizer: Tokenizer) -> Iterator[tuple[int, str, bool]]:
    """Each ordinary token's id, its text, and whether it is only part of a word."""
    model = tokenizer.backend.model
    prefix = getattr(model, "continuing_subword_prefix", None)
    suffix = getattr(model, "end_of_word_suffix", None)
    for token, index in sorted(tokenizer.backend.get_vocab().items(), key=lambda item: item[1]):
        if index in tokenizer.special_ids:
            continue
        if tokenizer.byte_level:
            text = tokenizer.backend.decoder.decode([token])
            if "\ufffd" not in text:  # else it is part of a character
                yield index, text.removeprefix(" ") or text, not text.startswith(" ")
        elif suffix:
            yield index, token.removesuffix(suffix), not token.endswith(suffix)
        elif isinstance(model, tokenizers.models.WordPiece) and prefix:
            yield index, token.removeprefix(prefix) or token, token.startswith(prefix) and token != prefix
        else:  # SentencePiece
            yield index, token.removeprefix("▁") or token, not token.startswith("▁")
