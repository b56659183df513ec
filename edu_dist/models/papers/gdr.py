"""Generate, Delete, Rewrite (Song et al. 2020).

    persona, query ─► encoder ─► generator ─► draft ─► matcher ─► draft without its contradicting words ─► rewriter

The draft is the generator's own greedy reply, in training too. It never depends on the response, so the rewriter's
perplexity is a true one. It has a fixed length, so that every rank takes the same steps and none reads a value back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.corpora.records import CONTRADICTION, LABELS, NEUTRAL
from edu_dist.models.base import DIALOGUES, Decoding, Model, Output, Phase, RowsBySplit, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.pretrained import Origin
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Layout, Row, Sequences, join, to_device, to_grid

_DELETED_SHARE = 0.1  # of a contradicting draft's tokens, rounded up


@dataclass(frozen=True)
class Batch:
    context: Sequences
    response: Sequences  # shifted
    targets: Tensor
    drafts: Sequences  # blank as yet
    # What the matcher reads: the dialogues' personas and drafts, and then the NLI rows.
    premises: Sequences
    hypotheses: Sequences
    nli_rows: Sequence[int]  # for each of `LABELS`


class GenerateDeleteRewrite(Model):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        architecture, width = spec.backbone, spec.backbone.width
        self.table = Embedding(spec.vocabulary, width)
        self.encoder = Stack(architecture, dropouts)
        self.generator = Stack(architecture, dropouts, [width])
        self.matcher = Stack(architecture, dropouts, [width])
        self.judge = Linear(width, 1 + len(LABELS))  # each token's importance, and its vote for each label
        self.rewriter = Stack(architecture, dropouts, [width, width])
        self.head = Head(architecture, self.table)

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        labels = LABELS if config.loss.nli else ()
        terms = {"nll": Term(DIALOGUES), "nll_draft": Term(DIALOGUES)}
        terms |= {f"nli_{label}": Term(label, 1 / len(LABELS), entries=lambda row: 1) for label in labels}
        nli_rows = dict.fromkeys(labels, config.train.nli_batch_size or config.train.batch_size)
        return [replace(Phase.whole_run(terms), extra_rows=nli_rows, optional_splits=frozenset({NEUTRAL}))]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation, dialogues = self.truncation, rows[DIALOGUES]
        nli = [row for label in LABELS for row in rows.get(label, ())]
        blanks = [np.zeros(truncation.max_response_tokens, np.int64)] * len(dialogues)
        return Batch(
            context=Sequences.pack([truncation.context_ids(row) for row in dialogues]),
            response=Sequences.pack([truncation.shifted(row) for row in dialogues]),
            targets=join([truncation.targets(row) for row in dialogues]),
            drafts=Sequences.pack(blanks),
            premises=Sequences.pack([truncation.persona(row) for row in (*dialogues, *nli)]),
            hypotheses=Sequences.pack(blanks + [truncation.targets(row) for row in nli]),
            nli_rows=[len(rows.get(label, ())) for label in LABELS],
        )

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        context = self._memory(self.encoder, batch.context)
        generated = self._states(self.generator, batch.response, [context])
        drafts, nli_scores = self._corrected_drafts(batch, context)
        rewritten = self._states(self.rewriter, batch.response, [context, drafts])

        parts = [Part(len(batch.targets), weights.get(term, 0.0)) for term in ("nll", "nll_draft")]
        total, token_losses = self.head(torch.cat([rewritten, generated]), Targets(batch.targets.repeat(2), parts))
        losses = dict(zip(("nll", "nll_draft"), token_losses.chunk(2), strict=True))
        for column, scores in enumerate(nli_scores.split(batch.nli_rows)):
            term = f"nli_{LABELS[column]}"
            total = total - weights.get(term, 0.0) * scores[:, column].sum()
            losses[term] = -scores[:, column].detach()
        return Output(total, losses)

    def _states(
        self, stack: Stack, text: Sequences, memories: Sequence[Memory], cache: KVCache | None = None
    ) -> Tensor:
        return stack(stack.embeddings(self.table(text.ids), text), text.layout, True, memories, cache)

    def _memory(self, stack: Stack, text: Sequences, memories: Sequence[Memory] = ()) -> Memory:
        states = stack(stack.embeddings(self.table(text.ids), text), text.layout, False, memories)
        return Memory(states, text.layout, causal=False)

    def _decoding(self, stack: Stack, memories: Sequence[Memory]) -> Decoding:
        cache = KVCache()
        positions = count()

        def step(ids: Tensor) -> Tensor:
            text = Sequences.single(ids, torch.full_like(ids, next(positions)))
            return self.head(self._states(stack, text, memories, cache))

        return Decoding(step, cache.reorder)

    @torch.no_grad()
    def _draft(self, context: Memory, layout: Layout) -> Tensor:
        """`(rows, response maximum length)`. The end token fills a row up."""
        markers, step = self.truncation.markers, self._decoding(self.generator, [context]).step
        ids = torch.full((len(layout.lengths),), markers.start, device=context.states.device)
        ended = torch.zeros_like(ids, dtype=torch.bool)
        columns = []
        for _ in range(layout.longest):
            ids = step(ids).argmax(1).masked_fill(ended, markers.end)
            ended = ids == markers.end
            columns.append(ids)
        return torch.stack(columns, 1)

    def _corrected_drafts(self, batch: Batch, context: Memory) -> tuple[Memory, Tensor]:
        """Also the NLI rows' log-probability of each label: one pass of the matcher serves both."""
        draft = self._draft(context, batch.drafts.layout)
        ids = torch.cat([draft.flatten(), batch.hypotheses.ids[draft.numel() :]])
        hypotheses = replace(batch.hypotheses, ids=ids)
        premises = self.matcher.embeddings(self.table(batch.premises.ids), batch.premises)
        matched = self._memory(self.matcher, hypotheses, [Memory(premises, batch.premises.layout, causal=False)])
        judged = to_grid(self.judge(matched.states), hypotheses.layout).float()
        is_word = hypotheses.layout.real & (to_grid(ids, hypotheses.layout) != self.truncation.markers.end)
        importance = judged[..., 0].masked_fill(~is_word, -1e4).softmax(1)
        scores = F.log_softmax((importance[..., None] * judged[..., 1:]).sum(1), 1)

        rows = len(draft)
        contradicts = scores[:rows].argmax(1, keepdim=True) == LABELS.index(CONTRADICTION)
        ranks = importance[:rows].argsort(dim=1, descending=True, stable=True).argsort(1)
        deleted = contradicts & (ranks < _DELETED_SHARE * is_word[:rows].sum(1, keepdim=True))
        tokens = (self.table(draft) * ~deleted[..., None]).flatten(0, 1)  # a deleted token keeps only its position
        return Memory(self.rewriter.embeddings(tokens, batch.drafts), batch.drafts.layout, causal=False), scores[rows:]

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        batch = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device)
        context = self._memory(self.encoder, batch.context)
        drafts, _ = self._corrected_drafts(batch, context)
        return self._decoding(self.rewriter, [context, drafts])

    def work(self, batch: Batch) -> Work:
        context, response, drafts = batch.context.layout, batch.response.layout, batch.drafts.layout
        trained = self.encoder.flops(context) + self.generator.flops(response, [context])
        trained += self.matcher.flops(batch.hypotheses.layout, [batch.premises.layout])
        trained += self.rewriter.flops(response, [context, drafts]) + self.head.flops(2 * len(batch.targets))
        drafting = self.generator.flops(drafts, [context]) + self.head.flops(len(batch.drafts))
        return Work(len(batch.context) + len(batch.response), 3 * trained + drafting)

    def origins(self) -> Mapping[nn.Module, Origin]:
        backbone = self.spec.backbone
        origins: dict[nn.Module, Origin] = {self.table: Origin(backbone, "table"), self.head: Origin(backbone, "head")}
        for stack in (self.encoder, self.generator, self.matcher, self.rewriter):
            origins[stack] = Origin(backbone, "stack")
        return origins
