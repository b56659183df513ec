"""The baseline: EDU on padded batches, from transformers' own BERT modules with SDPA, as a competent user writes it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import BertConfig
from transformers.models.bert import modeling_bert as bert

from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT
from edu_dist.models import DIALOGUES, RowsBySplit, Spec
from edu_dist.tokens.batch import Ids, Row

IGNORED = -100
# From our parameter names to this model's.
_RENAMES = [
    (r"embeddings\.positions", "embeddings.position_embeddings"),
    (r"embeddings\.types", "embeddings.token_type_embeddings"),
    (r"(attention\.\d)\.block\.out", r"\1.output.dense"),
    (r"(attention\.\d)\.norm", r"\1.output.LayerNorm"),
    (r"(attention\.\d)\.block", r"\1.self"),
    (r"feed_forward\.block\.up", "intermediate.dense"),
    (r"feed_forward\.block\.down", "output.dense"),
    (r"feed_forward\.norm", "output.LayerNorm"),
    (r"head\.(dense|norm)", r"head.transform.\1"),
    (r"head\.bias", "head.decoder.bias"),
    (r"\.norm\.", ".LayerNorm."),
]
_FUSED = {"qkv": ["query", "key", "value"], "kv": ["key", "value"], "q": ["query"]}


class Padded(NamedTuple):
    ids: Tensor  # (rows, length)
    real: Tensor  # (rows, 1, 1, length) bool


@dataclass
class Output:
    loss: Tensor
    tokens: dict[str, tuple[Tensor, Tensor]]  # for each term: the loss at every place, and which places are real


class Layer(nn.Module):
    def __init__(self, config: BertConfig, memories: int) -> None:
        super().__init__()
        crossing = [False] + [True] * memories
        self.attention = nn.ModuleList(bert.BertAttention(config, is_cross_attention=cross) for cross in crossing)
        self.intermediate = bert.BertIntermediate(config)
        self.output = bert.BertOutput(config)

    def forward(self, x: Tensor, mask: Tensor, memories: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        x = self.attention[0](x, mask)[0]
        for attention, (states, allowed) in zip(self.attention[1:], memories, strict=True):
            x = attention(x, encoder_hidden_states=states, encoder_attention_mask=allowed)[0]
        return self.output(self.intermediate(x), x)


class Stack(nn.Module):
    def __init__(self, config: BertConfig, table: nn.Embedding, memories: int) -> None:
        super().__init__()
        self.embeddings = bert.BertEmbeddings(config)
        self.embeddings.word_embeddings = table
        self.layers = nn.ModuleList(Layer(config, memories) for _ in range(config.num_hidden_layers))

    def forward(self, x: Tensor, mask: Tensor, *memories: tuple[Tensor, Tensor]) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask, memories)
        return x


class PaddedEDU(nn.Module):
    """`fixed` pads to the maximum lengths; otherwise dialogues, and each kind of NLI row, to their own longest."""

    def __init__(self, spec: Spec, fixed: bool, dropout: float, attention_dropout: float) -> None:
        super().__init__()
        self.truncation, self.fixed = spec.truncation, fixed
        config = BertConfig.from_pretrained(spec.backbone.name, attn_implementation="sdpa", vocab_size=spec.vocabulary)
        config.hidden_dropout_prob, config.attention_probs_dropout_prob = dropout, attention_dropout
        self.table = nn.Embedding(spec.vocabulary, config.hidden_size)
        self.e, self.d, self.u = (Stack(config, self.table, memories) for memories in range(3))
        self.d_head = bert.BertLMPredictionHead(config)
        self.u_head = bert.BertLMPredictionHead(config)
        for head in (self.d_head, self.u_head):
            head.decoder.weight, head.bias = self.table.weight, head.decoder.bias

    @torch.no_grad()
    def load(self, weights: Iterable[tuple[str, Tensor]]) -> None:
        """Takes the packed model's named weights."""
        for name, weight in renamed(weights):
            self.get_parameter(name).copy_(weight)

    def forward(self, rows: RowsBySplit, alpha: float, beta: float) -> Output:
        frame = self.truncation
        dialogues = rows[DIALOGUES]
        personas = [frame.persona(row) for row in dialogues]
        contexts = [np.append(persona, frame.query(row)) for persona, row in zip(personas, dialogues, strict=True)]
        context = self._pad(contexts, frame.max_persona_tokens + frame.max_query_tokens)
        persona_lengths = torch.tensor([len(persona) for persona in personas], device=context.ids.device)
        types = torch.arange(context.ids.shape[1], device=context.ids.device) >= persona_lengths[:, None]
        h = self.e(self.e.embeddings(context.ids, types.long()), context.real)

        shifted, targets, causal = self._responses(dialogues)
        r1 = self.d(self.d.embeddings(shifted), causal, (h, context.real))
        tokens = {"nll_d": _nll(self.d_head(r1), targets), "nll_u": self._revise(dialogues, r1)}
        tokens["nll_entailed"] = self._revise(rows[ENTAILMENT], None)
        nll, real = self._revise(rows[CONTRADICTION], None)
        tokens["unlikelihood"] = -torch.log(-torch.expm1(-nll.clamp(min=1e-6))), real

        mean = {term: (losses * real).sum() / real.sum() for term, (losses, real) in tokens.items()}
        loss = mean["nll_d"] + beta * mean["nll_u"] + mean["nll_entailed"] + alpha * mean["unlikelihood"]
        return Output(loss, tokens)

    def _revise(self, rows: Sequence[Row], r1: Tensor | None) -> tuple[Tensor, Tensor]:
        persona = self._pad([self.truncation.persona(row) for row in rows], self.truncation.max_persona_tokens)
        shifted, targets, causal = self._responses(rows)
        x = self.u.embeddings(shifted)
        r2 = self.u(x, causal, (self.u.embeddings(persona.ids), persona.real), (x if r1 is None else r1, causal))
        return _nll(self.u_head(r2), targets)

    def _responses(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor, Tensor]:
        frame = self.truncation
        shifted = self._pad([frame.shifted(row) for row in rows], frame.max_response_tokens).ids
        targets = self._pad([frame.targets(row) for row in rows], frame.max_response_tokens, IGNORED).ids
        causal = torch.ones(1, 1, *2 * shifted.shape[1:], dtype=torch.bool, device=shifted.device).tril()
        return shifted, targets, causal

    def _pad(self, sequences: Sequence[Ids], max_length: int, filler: int = 0) -> Padded:
        lengths = np.array([len(sequence) for sequence in sequences])
        real = np.arange(max_length if self.fixed else lengths.max()) < lengths[:, None]
        ids = np.full(real.shape, filler)
        ids[real] = np.concatenate(sequences)
        device = self.table.weight.device
        return Padded(torch.from_numpy(ids).to(device), torch.from_numpy(real).to(device)[:, None, None, :])


def renamed(weights: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """The packed model's weights as `PaddedEDU` names and splits them."""
    for name, weight in weights:
        for old, new in _RENAMES:
            name = re.sub(old, new, name)
        *path, module, kind = name.split(".")
        parts = _FUSED.get(module, [module])
        for part, piece in zip(parts, weight.chunk(len(parts)), strict=True):
            yield ".".join([*path, part, kind]), piece


def _nll(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    losses = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED, reduction="none")
    return losses, targets.flatten() != IGNORED
