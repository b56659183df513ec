"""The one tokenizer of a run: stored with the shards, and again with the exported model."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import tokenizers
from tokenizers import normalizers

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.text.chinese import join_words
from edu_dist.tokens.notes import NoteMarkers

# Common in Chinese text, yet missing from the Chinese BERT vocabulary.
_PLAIN_PUNCTUATION = {"“": '"', "”": '"', "‘": "'", "’": "'", "…": "...", "—": "-"}
_SPLIT_CONTRACTION = re.compile(r"(?<=\w) (['’]) (?=(?:s|t|m|d|re|ve|ll)\b)", re.IGNORECASE)
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?;:])")
_IDEOGRAPH = re.compile("[\u4e00-\u9fff]")
_IDEOGRAPH_OR_REST = re.compile("[\u4e00-\u9fff]|[^\u4e00-\u9fff]+")


@dataclass(frozen=True)
class Markers:
    """The ids of the tokens that frame text. Several may be one token."""

    start: int
    separator: int
    end: int
    unknown: int | None


@dataclass
class Tokenizer:
    name: str
    backend: tokenizers.Tokenizer
    markers: Markers
    # Word-piece tokens do not record whether a space stood before a full stop, so replies follow the corpus's habit.
    spaced_punctuation: bool = False
    note_markers: NoteMarkers | None = None  # of a model that writes a hidden note before its reply

    def __post_init__(self) -> None:
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # a user's "[SEP]" is text
        if isinstance(self.backend.decoder, tokenizers.decoders.WordPiece):
            self.backend.decoder.cleanup = False

    @classmethod
    def from_pretrained(cls, name: str) -> "Tokenizer":
        loaded = from_pretrained("AutoTokenizer", name)
        # For a folder without tokenizer files, transformers makes a tokenizer of special tokens alone.
        if not hasattr(loaded, "backend_tokenizer") or len(loaded) <= len(loaded.all_special_ids):
            raise UserError(f"{name} has no tokenizer that the `tokenizers` library can run.")
        backend = loaded.backend_tokenizer
        _fit_normalizer(backend)

        def marker(fallback: str, *candidates: int | None) -> int:
            known = [token for token in candidates if token is not None]
            if not known:  # the first GPT has no such tokens
                backend.add_special_tokens([fallback])
            return known[0] if known else backend.token_to_id(fallback)

        start = marker("<start>", loaded.cls_token_id, loaded.bos_token_id)
        end = marker("<end>", loaded.sep_token_id, loaded.eos_token_id)
        unknown = None if loaded.unk_token_id == end else loaded.unk_token_id
        return cls(name, backend, Markers(start=start, separator=end, end=end, unknown=unknown))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Tokenizer":
        stored = json.loads(text)
        return cls.restore(stored, json.dumps(stored["backend"]))

    @classmethod
    def restore(cls, settings: Mapping[str, Any], backend_json: str) -> "Tokenizer":
        backend = tokenizers.Tokenizer.from_str(backend_json)
        return cls(settings["name"], backend, Markers(**settings["markers"]), settings["spaced_punctuation"])

    def with_own_markers(self) -> "Tokenizer":
        """For a model that starts random: the CVAE-T paper's four special tokens, and a line break between turns."""
        backend = tokenizers.Tokenizer.from_str(self.backend.to_str())
        backend.add_special_tokens(["__null__", "__start__", "__end__", "__unk__"])
        line_break = backend.encode("\n", add_special_tokens=False).ids if self.byte_level else []
        separator = line_break[0] if len(line_break) == 1 else self.markers.separator
        start, end = (backend.get_vocab()[name] for name in ("__start__", "__end__"))
        return replace(self, backend=backend, markers=Markers(start, separator, end, self.markers.unknown))

    def settings(self) -> dict[str, Any]:
        """What the backend's own JSON does not hold."""
        return {"name": self.name, "markers": vars(self.markers), "spaced_punctuation": self.spaced_punctuation}

    def to_json(self) -> str:
        return json.dumps(self.settings() | {"backend": json.loads(self.backend.to_str())}, ensure_ascii=False)

    @cached_property
    def size(self) -> int:
        return int(max(self.backend.get_vocab().values())) + 1

    @cached_property
    def byte_level(self) -> bool:
        return isinstance(self.backend.decoder, tokenizers.decoders.ByteLevel)

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(index for index, token in self.backend.get_added_tokens_decoder().items() if token.special)

    def note_length(self, ids: Sequence[int]) -> int:
        """How many of these generated tokens are a hidden note."""
        return min(self.note_markers.note_length(ids), len(ids)) if self.note_markers else 0

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Token ids without markers. The ids of two texts can be joined as they are."""
        if self.byte_level:  # there a word's token carries the space before it
            texts = [f" {text}" if text else "" for text in texts]
        piece_ids = self._piece_ids
        if piece_ids and _mostly_chinese(texts):
            return [list(chain.from_iterable(map(piece_ids, _IDEOGRAPH_OR_REST.findall(text)))) for text in texts]
        return [encoding.ids for encoding in self.backend.encode_batch_fast(list(texts), add_special_tokens=False)]

    @cached_property
    def _piece_ids(self) -> Callable[[str], list[int]] | None:
        """BERT reads each Chinese character alone, so its ids can be remembered: many times faster than the library."""
        backend = self.backend
        added = self.backend.get_added_tokens_decoder().values()
        if not isinstance(backend.pre_tokenizer, tokenizers.pre_tokenizers.BertPreTokenizer) or not backend.normalizer:
            return None
        if backend.normalizer.normalize_str("中文") != " 中  文 " or not all(token.special for token in added):
            return None
        return lru_cache(1 << 16)(lambda piece: backend.encode(piece, add_special_tokens=False).ids)

    @cached_property
    def loses_spacing(self) -> bool:
        """Whether ids do not say where spaces stood. Such tokenizers often lower the case too."""
        return isinstance(self.backend.decoder, tokenizers.decoders.WordPiece | tokenizers.decoders.BPEDecoder)

    def decode_stored(self, ids: Sequence[int]) -> str:
        """The text that gave these ids, as nearly as they tell."""
        return self.decode(ids) if self.loses_spacing else str(self.backend.decode(list(ids)).strip())

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.backend.decode(list(ids), skip_special_tokens=True).strip()
        if self.byte_level:
            return text
        text = join_words(_SPLIT_CONTRACTION.sub(r"\1", text))
        return text if self.spaced_punctuation else _SPACE_BEFORE_PUNCTUATION.sub("", text)


def _mostly_chinese(texts: Sequence[str]) -> bool:
    return sum(1 for text in texts if _IDEOGRAPH.search(text)) > len(texts) / 2


def _fit_normalizer(backend: tokenizers.Tokenizer) -> None:
    """Map characters that the vocabulary lacks to ones that it has, where the published settings do not."""
    if not isinstance(backend.model, tokenizers.models.WordPiece):
        return

    def lost(character: str) -> bool:
        return backend.encode(character, add_special_tokens=False).tokens == [backend.model.unk_token]

    steps: list[normalizers.Normalizer] = [normalizers.Lowercase()] if lost("A") and not lost("a") else []
    steps += [
        normalizers.Replace(old, new) for old, new in _PLAIN_PUNCTUATION.items() if lost(old) and not lost(new[0])
    ]
    if steps:
        backend.normalizer = normalizers.Sequence(steps + ([backend.normalizer] if backend.normalizer else []))
