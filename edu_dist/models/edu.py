"""EDU: encoder E, response decoder D and consistency decoder U. Equation numbers are the paper's.

    persona [s] query ─► E ─► H
                              │ cross-attention
    response, shifted ──────► D ─► R1 ─► head ─► NLL_D
                                   │ causal attention
    response, shifted ───────────► U ─► R2 ─► head ─► NLL_U
    persona embeddings ────────────┘

U is causal, unlike the paper's: with a bidirectional mask it reads the token that it is scored on.
With `model.u_residual`, U's head corrects D's prediction in place of making its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.models.base import DIALOGUES, FILLER, Decoder, Decoding, Model, Output, Phase, Rows, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.attention import Cache, Memory
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.residual_head import Copyable, ResidualHead
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Layout, Row, Sequences, join, to_device

ENTAILED, CONTRADICTED = "entailment", "contradiction"
U_TERMS = {"nll_u": DIALOGUES, "nll_entailed": ENTAILED, "unlikelihood": CONTRADICTED}  # equations 15, 17 and 18


@dataclass(frozen=True)
class ConsistencyBatch:
    """U's rows: the dialogues, then the entailed rows, then the contradicted ones."""

    persona: Sequences  # personas and premises
    response: Sequences  # responses and hypotheses, shifted
    targets: Tensor
    tokens: Sequence[int]  # how many of the targets belong to each of `U_TERMS`


@dataclass(frozen=True)
class Batch:
    context: Sequences
    response: Sequences
    targets: Tensor
    filler: bool
    scores_d: bool
    u: ConsistencyBatch | None


class States(NamedTuple):
    r1: Tensor
    r2: Tensor | None = None
    copyable: Copyable | None = None  # the personas, for a residual U


class EDU(Model):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        shape, d_shape = spec.backbone, spec.decoder_backbone
        self.causal_u = spec.u_mask == "causal"
        self.residual_u = spec.details.get("u_residual", False)
        self.table = Embedding(spec.vocabulary, shape.width)
        self.d_table = Embedding(spec.vocabulary, d_shape.width) if d_shape != shape else None
        self.e = Stack(shape, dropouts)
        self.d = Stack(d_shape, dropouts, memory_widths=[shape.width])
        self.d_head = Head(d_shape, self.d_table or self.table)
        self.decoders = {"D": Decoder("nll_d", "ppl_d")}
        if spec.stacks == "EDU":
            self.u_bridge = Linear(d_shape.width, shape.width) if d_shape.width != shape.width else nn.Identity()
            self.u = Stack(shape, dropouts, memory_widths=[shape.width, shape.width])
            self.u_head = ResidualHead(self.d_head, self.table) if self.residual_u else Head(shape, self.table)
            self.decoders["U"] = Decoder("nll_u", "ppl_u") if self.causal_u else Decoder("nll_u", "reconstruction", "D")

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        terms = {"nll_d": Term(DIALOGUES)}
        if "U" not in self.decoders:
            return [Phase("training", 1, terms, ["D"], "D")]
        warm_up = Phase("warm-up", 1, terms, ["D"], "D", frozen=frozenset("U"))

        # Equations 19 and 20: NLL_D + β·NLL_U + NLL(entailed) + α·unlikelihood(contradicted).
        terms, nli_rows = terms | {"nll_u": Term(DIALOGUES, config.loss.beta)}, {}
        if config.loss.nli:
            terms |= {"nll_entailed": Term(ENTAILED), "unlikelihood": Term(CONTRADICTED, config.loss.alpha)}
            nli_rows = dict.fromkeys((ENTAILED, CONTRADICTED), config.train.nli_batch_size or config.train.batch_size)
        first_step = round(config.train.warmup_epochs * steps_per_epoch) + 1
        joint = Phase("joint", first_step, terms, ["D", "U"], "U" if self.causal_u else "D", nli_rows)
        return [warm_up, joint] if first_step > 1 else [joint]

    def collate(self, rows: Rows, decoders: Sequence[str]) -> Batch:
        frame = self.framing
        dialogues = rows.get(DIALOGUES) or [FILLER]
        personas, shifted = [frame.persona(row) for row in dialogues], [frame.shifted(row) for row in dialogues]
        targets = [frame.targets(row) for row in dialogues]
        # Equation 1: persona, separator, query; the persona has type 0 and the query type 1.
        contexts = [np.append(persona, frame.query(row)) for persona, row in zip(personas, dialogues, strict=True)]
        context = Sequences.pack(contexts, second_type_from=[len(persona) for persona in personas])

        u = None
        if "U" in decoders:
            kinds = [dialogues, rows.get(ENTAILED, ()), rows.get(CONTRADICTED, ())]
            nli = [*kinds[1], *kinds[2]]
            u = ConsistencyBatch(
                persona=Sequences.pack(personas + [frame.persona(row) for row in nli]),
                response=Sequences.pack(shifted + [frame.shifted(row) for row in nli]),
                targets=join(targets + [frame.targets(row) for row in nli]),
                tokens=[sum(map(frame.target_count, kind)) for kind in kinds],
            )
        return Batch(context, Sequences.pack(shifted), join(targets), not rows.get(DIALOGUES), "D" in decoders, u)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        skipped = ("nll_d", "nll_u") if batch.filler else ()
        weight = {term: 0.0 if term in skipped else weights.get(term, 0.0) for term in ("nll_d", *U_TERMS)}
        states = self._states(batch)

        total, losses = states.r1.new_zeros(()), {}
        if batch.scores_d:
            d_targets = Targets(batch.targets, [Part(len(batch.targets), weight["nll_d"])])
            total, losses["nll_d"] = self.d_head(states.r1, d_targets)  # equation 14
        if batch.u:
            runs = zip(U_TERMS, batch.u.tokens, strict=True)
            parts = [Part(tokens, weight[term], unlikely=term == "unlikelihood") for term, tokens in runs]
            u_total, u_losses = self._u_scores(states, batch.u.response.layout, Targets(batch.u.targets, parts))
            total = total + u_total
            losses |= zip(U_TERMS, u_losses.split(batch.u.tokens), strict=True)
        return Output(total, {term: tokens for term, tokens in losses.items() if term not in skipped})

    def _states(self, batch: Batch) -> States:
        u_inputs = [batch.u.persona, batch.u.response] if batch.u else []
        # One lookup for all stacks: each lookup's gradient is as large as the table.
        inputs = [batch.context, *u_inputs, *([] if self.d_table else [batch.response])]
        tokens = self.table(torch.cat([part.ids for part in inputs])).split([len(part) for part in inputs])

        h = self._encode(tokens[0], batch.context)
        r1 = self._respond(self.d_table(batch.response.ids) if self.d_table else tokens[-1], batch.response, h)
        if not batch.u:
            return States(r1)
        persona, copyable = self._persona(tokens[1], batch.u.persona)
        return States(r1, self._revise(tokens[2], batch.u.response, persona, r1), copyable)

    def _encode(self, tokens: Tensor, context: Sequences) -> Memory:
        """Equation 6: H."""
        h = self.e(self.e.embeddings(tokens, context), context.layout, False)
        return Memory(h, context.layout, causal=False)

    def _respond(self, tokens: Tensor, response: Sequences, h: Memory, cache: Cache | None = None) -> Tensor:
        """Equations 8 to 10: R1."""
        return self.d(self.d.embeddings(tokens, response), response.layout, True, [h], cache)

    def _persona(self, tokens: Tensor, persona: Sequences) -> tuple[Memory, Copyable | None]:
        x = self.u.embeddings(tokens, persona)
        return Memory(x, persona.layout, causal=False), Copyable.of(x, persona) if self.residual_u else None

    def _revise(
        self, tokens: Tensor, response: Sequences, persona: Memory, r1: Tensor, cache: Cache | None = None
    ) -> Tensor:
        """Equations 11 to 13: R2. NLI rows do not pass through E and D: their own embeddings stand for R1."""
        x = self.u.embeddings(tokens, response)
        draft = Memory(torch.cat([self.u_bridge(r1), x[len(r1) :]]), response.layout, self.causal_u)
        return self.u(x, response.layout, self.causal_u, [persona, draft], cache)

    def _u_scores(self, states: States, layout: Layout | None = None, targets: Targets | None = None) -> Any:
        """Logits, or with targets the losses of equations 15, 17 and 18."""
        if states.copyable is None:
            return self.u_head(states.r2, targets)
        return self.u_head(states.r2, self.d_head.features(states.r1), states.copyable, layout, targets)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        assert decoder == "D" or self.causal_u, "a bidirectional U can only rewrite"
        batch = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device)
        h = self._encode(self.table(batch.context.ids), batch.context)
        persona, copyable = self._persona(self.table(batch.u.persona.ids), batch.u.persona) if batch.u else (None, None)
        cache, positions = Cache(), count()

        def step(ids: Tensor) -> Tensor:
            response = Sequences.single(ids, torch.full_like(ids, next(positions)))
            r1 = self._respond((self.d_table or self.table)(ids), response, h, cache)
            if persona is None:
                return self.d_head(r1)
            return self._u_scores(States(r1, self._revise(self.table(ids), response, persona, r1, cache), copyable))

        def keep(rows: Tensor, contexts: Tensor | None) -> None:
            cache.keep(rows, contexts)
            if copyable:
                copyable.keep(contexts)

        return Decoding(step, keep)

    def rewrite(self, rows: Sequence[Row]) -> Tensor:
        return self.u_head(self._states(to_device(self.collate({DIALOGUES: rows}, ["U"]), self.device)).r2)

    def work(self, batch: Batch) -> Work:
        tokens = len(batch.context) + len(batch.response)
        flops = self.e.flops(batch.context.layout) + self.d.flops(batch.response.layout, [batch.context.layout])
        flops += self.d_head.flops(len(batch.targets))
        if batch.u:
            memories: list[Layout] = [batch.u.persona.layout, batch.u.response.layout]
            flops += self.u.flops(batch.u.response.layout, memories) + self.u_head.flops(len(batch.u.targets))
            if isinstance(self.u_head, ResidualHead):
                flops += self.u_head.correction_flops(len(batch.targets), *reversed(memories))
            nli = slice(len(batch.response.layout.lengths), None)
            tokens += sum(int(layout.lengths[nli].sum()) for layout in memories)
        return Work(tokens, 3 * flops)

    def group(self, parameter: str) -> str:
        return "U" if parameter.startswith("u") else "ED"

    def starts_at_zero(self, parameter: str) -> bool:
        return parameter.startswith(tuple(f"u_head.{name}." for name in ResidualHead.STARTS_AT_ZERO))

    def origin(self, parameter: str) -> tuple[Architecture, str]:
        module, _, rest = parameter.partition(".")
        shape = self.spec.decoder_backbone if module.startswith("d") else self.spec.backbone
        return shape, rest if module in ("e", "d", "u") else f"{module.rpartition('_')[2]}.{rest}"
