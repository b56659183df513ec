"""Lost in Conversation (Golovanov et al. 2019): one pretrained GPT is both encoder and decoder.

It reads the persona and the history apart, as a language model, and is trained as one on them too. While it writes,
each layer averages its attention over the persona, the history and the response so far.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.models.base import DIALOGUES, Decoding, Model, Output, Phase, RowsBySplit, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Embedding
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.multi_input import MultiInputLayer
from edu_dist.nn.pretrained import Origin
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Layout, Row, Sequences, join, to_device


@dataclass(frozen=True)
class Batch:
    inputs: Sequences  # all the personas, and then all the histories
    personas: Layout
    histories: Layout
    predicting: Tensor  # the places in `inputs` that have a next token
    response: Sequences  # shifted
    targets: Tensor
    labels: Tensor  # `label` of each row


class LostInConversation(Model):
    input_loss_weight = 0.5

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        self.table = Embedding(spec.vocabulary, spec.backbone.width)
        self.stack = Stack(spec.backbone, dropouts, layer=MultiInputLayer)
        self.head = Head(spec.backbone, self.table)

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [Phase.whole_run(self.terms())]

    def terms(self) -> dict[str, Term]:
        def predictions(row: Row) -> int:
            return sum(len(ids) - 1 for ids in self.truncation.persona_and_history(row))

        return {"nll": Term(DIALOGUES), "nll_inputs": Term(DIALOGUES, self.input_loss_weight, predictions)}

    def label(self, row: Row) -> float:
        """For a subclass that learns its routes."""
        return 0.0

    def route(self, batch: Batch, history: Memory, weights: Mapping[str, float]) -> tuple[Tensor, Output]:
        """Each row's share of attention for the persona, and the loss of whatever chose it."""
        return history.states.new_full(batch.labels.shape, 1 / 3), Output(history.states.new_zeros(()), {})

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation, dialogues = self.truncation, rows[DIALOGUES]
        personas, histories = zip(*map(truncation.persona_and_history, dialogues), strict=True)
        inputs = Sequences.pack([*personas, *histories], [*map(len, personas), *[0] * len(histories)])
        return Batch(
            inputs,
            personas=Layout.of(np.array(list(map(len, personas)))),
            histories=Layout.of(np.array(list(map(len, histories)))),
            predicting=inputs.positions.nonzero()[:, 0] - 1,
            response=Sequences.pack([truncation.shifted(row) for row in dialogues], [0] * len(dialogues)),
            targets=join([truncation.targets(row) for row in dialogues]),
            labels=torch.tensor([self.label(row) for row in dialogues]),
        )

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        # One lookup: each lookup's gradient is as large as the table.
        tokens = self.table(torch.cat([batch.inputs.ids, batch.response.ids]))
        input_tokens, response_tokens = tokens.split([len(batch.inputs), len(batch.response)])
        encoded, persona, history = self._encode(input_tokens, batch)
        shares, routing = self.route(batch, history, weights)
        layout = batch.response.layout
        states = self._decode(response_tokens, batch.response, persona, history, shares[layout.slots // layout.longest])

        predicting = batch.predicting if "nll_inputs" in weights else batch.predicting[:0]
        sizes = {"nll": len(batch.targets), "nll_inputs": len(predicting)}
        parts = [Part(size, weights.get(term, 0.0)) for term, size in sizes.items()]
        targets = Targets(torch.cat([batch.targets, batch.inputs.ids[predicting + 1]]), parts)
        total, losses = self.head(torch.cat([states, encoded[predicting]]), targets)
        own_losses = dict(zip(sizes, losses.split(list(sizes.values())), strict=True))
        return Output(total + routing.total, own_losses | routing.losses)

    def _encode(self, tokens: Tensor, batch: Batch) -> tuple[Tensor, Memory, Memory]:
        states = self.stack(self.stack.embeddings(tokens, batch.inputs), batch.inputs.layout, causal=True)
        personas, histories = states.split([len(batch.personas.slots), len(batch.histories.slots)])
        return states, Memory(personas, batch.personas, causal=False), Memory(histories, batch.histories, causal=False)

    def _decode(
        self,
        tokens: Tensor,
        response: Sequences,
        persona: Memory,
        history: Memory,
        shares: Tensor,
        cache: KVCache | None = None,
    ) -> Tensor:
        """The response so far always has a third. The history has what the persona leaves of the other two."""
        memories = [persona._replace(share=shares[:, None]), history._replace(share=2 / 3 - shares[:, None])]
        return self.stack(self.stack.embeddings(tokens, response), response.layout, True, memories, cache)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        batch = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device)
        _, persona, history = self._encode(self.table(batch.inputs.ids), batch)
        shares, _ = self.route(batch, history, {})
        cache = KVCache()
        positions = count()

        def step(ids: Tensor) -> Tensor:
            response = Sequences.single(ids, torch.full_like(ids, next(positions)), token_type=1)
            return self.head(self._decode(self.table(ids), response, persona, history, shares, cache))

        def reorder(rows: Tensor, contexts: Tensor | None) -> None:
            nonlocal shares
            shares = shares[rows]
            cache.reorder(rows, contexts)

        return Decoding(step, reorder)

    def work(self, batch: Batch) -> Work:
        flops = self.stack.flops(batch.inputs.layout)
        flops += self.stack.flops(batch.response.layout, [batch.personas, batch.histories])
        flops += self.head.flops(len(batch.targets) + len(batch.predicting))
        return Work(len(batch.inputs) + len(batch.response), 3 * flops)

    def origins(self) -> Mapping[nn.Module, Origin]:
        backbone = self.spec.backbone
        return {
            self.table: Origin(backbone, "table"),
            self.stack: Origin(backbone, "stack"),
            self.head: Origin(backbone, "head"),
        }
