"""EDU: encoder E, response decoder D and consistency decoder U. Equation numbers are the paper's.

    persona [s] query ─► E ─► H
                              │ cross-attention
    response, shifted ──────► D ─► R1 ─► head ─► NLL_D
                                   │ causal attention
    response, shifted ───────────► U ─► R2 ─► head ─► NLL_U
    persona embeddings ────────────┘

U is causal, unlike the paper's: with a bidirectional mask it reads the token that it is scored on.
With `model.u_residual`, U's head corrects D's prediction in place of making its own.
With `loss.nli_as_dialogue`, NLI rows take this whole path too. In the paper they pass through U alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT
from edu_dist.models.base import DIALOGUES, Decoder, Decoding, Model, Output, Phase, RowsBySplit, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.pretrained import Origin
from edu_dist.nn.residual_head import Copyable, ResidualHead
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Layout, Row, Sequences, join, to_device

U_TERMS = {"nll_u": DIALOGUES, "nll_entailed": ENTAILMENT, "unlikelihood": CONTRADICTION}  # equations 15, 17 and 18


@dataclass(frozen=True)
class ConsistencyBatch:
    """U's rows: the dialogues, then the entailed rows, then the contradicted ones."""

    persona: Sequences  # personas and premises
    response: Sequences  # responses and hypotheses, shifted
    targets: Tensor
    tokens: Sequence[int]  # how many of the targets belong to each of `U_TERMS`


@dataclass(frozen=True)
class Batch:
    context: Sequences  # the dialogues', and then under `loss.nli_as_dialogue` the NLI rows'
    response: Sequences  # likewise
    targets: Tensor  # D's: those of the dialogues alone
    scores_d: bool
    u: ConsistencyBatch | None


class States(NamedTuple):
    r1: Tensor
    r2: Tensor | None = None
    copyable: Copyable | None = None  # the personas, for a residual U


class EDU(Model):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        architecture, d_architecture = spec.backbone, spec.decoder_backbone
        self.causal_u = spec.u_mask == "causal"
        self.table = Embedding(spec.vocabulary, architecture.width)
        self.d_table = Embedding(spec.vocabulary, d_architecture.width) if d_architecture != architecture else None
        self.e = Stack(architecture, dropouts)
        self.d = Stack(d_architecture, dropouts, memory_widths=[architecture.width])
        self.d_head = Head(d_architecture, self.d_table or self.table)
        self.decoders = {"D": Decoder("nll_d", "ppl_d")}
        if spec.stacks == "EDU":
            self.u_bridge = (
                Linear(d_architecture.width, architecture.width)
                if d_architecture.width != architecture.width
                else nn.Identity()
            )
            self.u = Stack(architecture, dropouts, memory_widths=[architecture.width, architecture.width])
            self.u_head = ResidualHead(self.d_head, self.table) if spec.u_residual else Head(architecture, self.table)
            if self.causal_u:
                self.decoders["U"] = Decoder("nll_u", "ppl_u")
            else:
                self.decoders["U"] = Decoder("nll_u", "reconstruction", rewrites="D")

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        terms = {"nll_d": Term(DIALOGUES)}
        if "U" not in self.decoders:
            return [Phase.whole_run(terms)]
        warm_up = Phase("warm-up", first_step=1, terms=terms, decoders=["D"], replier="D", frozen=frozenset({"U"}))

        # Equations 19 and 20: NLL_D + β·NLL_U + NLL(entailed) + α·unlikelihood(contradicted).
        terms = terms | {"nll_u": Term(DIALOGUES, config.loss.beta)}
        nli_rows = {}
        if config.loss.nli:
            terms |= {"nll_entailed": Term(ENTAILMENT), "unlikelihood": Term(CONTRADICTION, config.loss.alpha)}
            nli_batch_size = config.train.nli_batch_size or config.train.batch_size
            nli_rows = {ENTAILMENT: nli_batch_size, CONTRADICTION: nli_batch_size}
        joint = Phase(
            "joint",
            first_step=round(config.train.warmup_epochs * steps_per_epoch) + 1,
            terms=terms,
            decoders=["D", "U"],
            replier="U" if self.causal_u else "D",
            extra_rows=nli_rows,
            optional_splits=frozenset({ENTAILMENT}),  # DECODE has no such rows
        )
        return [warm_up, joint] if joint.first_step > 1 else [joint]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation = self.truncation
        dialogues = rows[DIALOGUES]
        nli = [*rows.get(ENTAILMENT, ()), *rows.get(CONTRADICTION, ())] if "U" in decoders else []
        # The rows that pass through E and D, and those that U reads without a draft.
        drafted, undrafted = ([*dialogues, *nli], []) if self.spec.nli_as_dialogue else (dialogues, nli)
        personas = [truncation.persona(row) for row in drafted]
        shifted = [truncation.shifted(row) for row in drafted]
        targets = [truncation.targets(row) for row in dialogues]
        # Equation 1: persona, separator, query; the persona has type 0 and the query type 1.
        contexts = [np.append(persona, truncation.query(row)) for persona, row in zip(personas, drafted, strict=True)]
        context = Sequences.pack(contexts, second_type_from=[len(persona) for persona in personas])

        u = None
        if "U" in decoders:
            u = ConsistencyBatch(
                persona=Sequences.pack(personas + [truncation.persona(row) for row in undrafted]),
                response=Sequences.pack(shifted + [truncation.shifted(row) for row in undrafted]),
                targets=join(targets + [truncation.targets(row) for row in nli]),
                tokens=[sum(map(truncation.target_count, rows.get(split, ()))) for split in U_TERMS.values()],
            )
        return Batch(context, Sequences.pack(shifted), join(targets), scores_d="D" in decoders, u=u)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        states = self._states(batch)
        total = states.r1.new_zeros(())
        losses = {}
        if batch.scores_d:
            d_targets = Targets(batch.targets, [Part(len(batch.targets), weights.get("nll_d", 0.0))])
            total, losses["nll_d"] = self.d_head(states.r1[: len(batch.targets)], d_targets)  # equation 14
        if batch.u:
            parts = [
                Part(tokens, weights.get(term, 0.0), unlikely=term == "unlikelihood")
                for term, tokens in zip(U_TERMS, batch.u.tokens, strict=True)
            ]
            u_total, u_losses = self._u_scores(states, batch.u.response.layout, Targets(batch.u.targets, parts))
            total = total + u_total
            losses.update(zip(U_TERMS, u_losses.split(batch.u.tokens), strict=True))
        return Output(total, losses)

    def _states(self, batch: Batch) -> States:
        # One lookup for all the stacks that share the table: each lookup's gradient is as large as the table.
        inputs = {"context": batch.context}
        if batch.u:
            inputs |= {"persona": batch.u.persona, "u_response": batch.u.response}
        if self.d_table is None:
            inputs["d_response"] = batch.response
        looked_up = self.table(torch.cat([sequences.ids for sequences in inputs.values()]))
        tokens = dict(zip(inputs, looked_up.split([len(sequences) for sequences in inputs.values()]), strict=True))

        h = self._encode(tokens["context"], batch.context)
        d_tokens = tokens["d_response"] if self.d_table is None else self.d_table(batch.response.ids)
        r1 = self._respond(d_tokens, batch.response, h)
        if not batch.u:
            return States(r1)
        persona, copyable = self._persona(tokens["persona"], batch.u.persona)
        r2 = self._revise(tokens["u_response"], batch.u.response, persona, r1)
        return States(r1, r2, copyable)

    def _encode(self, tokens: Tensor, context: Sequences) -> Memory:
        """Equation 6: H."""
        h = self.e(self.e.embeddings(tokens, context), context.layout, causal=False)
        return Memory(h, context.layout, causal=False)

    def _respond(self, tokens: Tensor, response: Sequences, h: Memory, cache: KVCache | None = None) -> Tensor:
        """Equations 8 to 10: R1."""
        return self.d(self.d.embeddings(tokens, response), response.layout, causal=True, memories=[h], cache=cache)

    def _persona(self, tokens: Tensor, persona: Sequences) -> tuple[Memory, Copyable | None]:
        x = self.u.embeddings(tokens, persona)
        return Memory(x, persona.layout, causal=False), Copyable.of(x, persona) if self.spec.u_residual else None

    def _revise(
        self, tokens: Tensor, response: Sequences, persona: Memory, r1: Tensor, cache: KVCache | None = None
    ) -> Tensor:
        """Equations 11 to 13: R2."""
        x = self.u.embeddings(tokens, response)
        # U's tokens are the dialogues' and then the NLI rows'. Where those have not passed through E and D, R1 covers
        # the dialogues alone, and the NLI rows' own embeddings stand in for it.
        nli_embeddings = x[len(r1) :]
        draft = Memory(torch.cat([self.u_bridge(r1), nli_embeddings]), response.layout, self.causal_u)
        return self.u(x, response.layout, causal=self.causal_u, memories=[persona, draft], cache=cache)

    def _u_scores(self, states: States, layout: Layout | None = None, targets: Targets | None = None) -> Any:
        """Logits, or with targets the losses of equations 15, 17 and 18."""
        if states.copyable is None:
            return self.u_head(states.r2, targets)
        return self.u_head(states.r2, self.d_head.features(states.r1), states.copyable, layout, targets)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        assert decoder == "D" or self.causal_u, "a bidirectional U can only rewrite"
        batch = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device)
        h = self._encode(self.table(batch.context.ids), batch.context)
        persona = copyable = None
        if batch.u:
            persona, copyable = self._persona(self.table(batch.u.persona.ids), batch.u.persona)
        cache = KVCache()
        positions = count()

        def step(ids: Tensor) -> Tensor:
            response = Sequences.single(ids, torch.full_like(ids, next(positions)))
            r1 = self._respond((self.d_table or self.table)(ids), response, h, cache)
            if persona is None:
                return self.d_head(r1)
            r2 = self._revise(self.table(ids), response, persona, r1, cache)
            return self._u_scores(States(r1, r2, copyable))

        def reorder(rows: Tensor, contexts: Tensor | None) -> None:
            cache.reorder(rows, contexts)
            if copyable:
                copyable.reorder(contexts)

        return Decoding(step, reorder)

    def rewrite(self, rows: Sequence[Row]) -> Tensor:
        batch = to_device(self.collate({DIALOGUES: rows}, ["U"]), self.device)
        return self.u_head(self._states(batch).r2)

    def work(self, batch: Batch) -> Work:
        tokens = len(batch.context) + len(batch.response)
        flops = self.e.flops(batch.context.layout) + self.d.flops(batch.response.layout, [batch.context.layout])
        flops += self.d_head.flops(len(batch.targets))
        if batch.u:
            persona, response = batch.u.persona.layout, batch.u.response.layout
            flops += self.u.flops(response, memories=[persona, response]) + self.u_head.flops(len(batch.u.targets))
            if isinstance(self.u_head, ResidualHead):
                flops += self.u_head.correction_flops(len(batch.response), response, persona)
            drafted = len(batch.response.layout.lengths)  # these rows' tokens are counted already
            tokens += int(persona.lengths[drafted:].sum() + response.lengths[drafted:].sum())
        return Work(tokens, 3 * flops)

    def parameter_groups(self) -> Mapping[str, Iterable[nn.Module | None]]:
        groups: dict[str, list[nn.Module | None]] = {"ED": [self.table, self.d_table, self.e, self.d, self.d_head]}
        if "U" in self.decoders:
            groups["U"] = [self.u_bridge, self.u, self.u_head]
        return groups

    def origins(self) -> Mapping[nn.Module, Origin]:
        backbone, d_backbone = self.spec.backbone, self.spec.decoder_backbone
        origins = {
            self.table: Origin(backbone, "table"),
            self.e: Origin(backbone, "stack"),
            self.d: Origin(d_backbone, "stack"),
            self.d_head: Origin(d_backbone, "head"),
        }
        if self.d_table is not None:
            origins[self.d_table] = Origin(d_backbone, "table")
        if "U" in self.decoders:
            origins[self.u] = Origin(backbone, "stack")
            origins[self.u_head] = Origin(backbone, "head")
        return origins

    def zero_initialised(self) -> Iterable[nn.Module]:
        if self.spec.u_residual:
            assert isinstance(self.u_head, ResidualHead)
            return [self.u_head.shift, self.u_head.copy]
        return []
