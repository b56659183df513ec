"""What the conditional VAEs share: Gaussian z, their loss, and an honest perplexity.

    loss = NLL + anneal·KL⁺ + bag-of-words + l_d,      l_d = max(ε, KL⁺ − KL⁻)

KL⁺ and KL⁻ are the divergences of q(z | c, y) and q(z | c, y⁻) from the prior p(z | c). They are logged as means over
rows, and enter the loss divided by the number of tokens, as NLL does: NLL + KL⁺ is then the negative ELBO.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.models.base import DIALOGUES, Decoder, Decoding, Model, Output, Phase, RowsBySplit, Sums, Term
from edu_dist.models.spec import Spec
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.tokens.batch import Ids, Row, Sequences, join, to_device
from edu_dist.tokens.tokenizer import Tokenizer

ACTIVE_VARIANCE = 0.01
_COUNT_SMOOTHING = 0.2


class Gaussian(NamedTuple):
    mean: Tensor  # (rows, latent size), fp32
    log_variance: Tensor

    def rows(self, chosen: Tensor | slice) -> "Gaussian":
        return Gaussian(self.mean[chosen], self.log_variance[chosen])

    def sample(self, noise: Tensor) -> Tensor:
        return self.mean + noise * (self.log_variance / 2).exp()

    def log_density(self, z: Tensor) -> Tensor:
        """Without the constant, which cancels in every ratio."""
        return -(self.log_variance + (z - self.mean).square() / self.log_variance.exp()).sum(1) / 2

    def divergence_from(self, prior: "Gaussian") -> Tensor:
        log_ratio = self.log_variance - prior.log_variance
        distance = (self.mean - prior.mean).square() / prior.log_variance.exp()
        return (log_ratio.exp() + distance - 1 - log_ratio).sum(1) / 2


class Encoded(NamedTuple):
    memory: Any  # what the decoder reads
    context: Tensor  # (rows, width)
    pairs: Tensor  # a vector for each context with its response, and then for each one with a negative


@dataclass(frozen=True)
class Batch:
    inputs: Any  # the encoder's
    response: Sequences  # shifted
    targets: Tensor
    owners: Tensor  # each target's row
    with_negative: Tensor  # the rows that have one
    noise: Tensor | None  # (samples, rows, latent size); without it, z is the prior's mean


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, width), nn.Tanh(), Linear(width, outputs))


class LatentModel(Model):
    decoders = MappingProxyType({"D": Decoder("nll", "ppl_bound")})
    search_defaults = MappingProxyType({"num_beams": 10, "no_repeat_ngram_size": 3, "encoder_no_repeat_ngram_size": 3})
    latent = True

    def __init__(self, spec: Spec, pair_width: int) -> None:
        super().__init__(spec)
        assert spec.latent
        self.samples = spec.latent.samples
        self.epsilon = spec.latent.epsilon
        self.size = spec.latent.latent_size
        width = spec.backbone.width
        self.table = Embedding(spec.vocabulary, width)
        self.head = Head(spec.backbone, self.table)
        self.prior = _mlp(width, width, 2 * self.size)
        self.recognition = _mlp(pair_width, width, 2 * self.size)
        self.bag = _mlp(self.size + width, width, spec.vocabulary)

    @abstractmethod
    def _inputs(self, rows: Sequence[Row], answers: Sequence[tuple[int, Ids]]) -> Any:
        """The encoder's batch: the rows' contexts, and answers to them, each with the index of its row."""

    @abstractmethod
    def _encode(self, inputs: Any) -> Encoded: ...

    @abstractmethod
    def _decode(self, encoded: Encoded, z: Tensor, response: Sequences) -> Tensor:
        """The final state at each token of the shifted responses."""

    @abstractmethod
    def _decoding(self, encoded: Encoded, z: Tensor, rows: Sequence[Row]) -> Decoding: ...

    def initial_weights(
        self, tokenizer: Tokenizer, seed: int, pretrained: bool, sample: Iterable[Row] = ()
    ) -> Iterator[Tensor]:
        """The bag of words starts at the responses' token frequencies, and the posterior close to the prior.

        Otherwise the bag's quickest way to those frequencies is a constant input. It drives the encoder to one, the
        tanh units saturate, and z never comes to depend on the response.
        """
        counts = np.full(self.spec.vocabulary, _COUNT_SMOOTHING)
        for row in sample:
            np.add.at(counts, self.truncation.targets(row), 1)
        weights = super().initial_weights(tokenizer, seed, pretrained)
        for (name, _), weight in zip(self.named_parameters(), weights, strict=True):
            if name == "bag.2.bias":
                yield torch.from_numpy(np.log(counts / counts.sum())).float()
            else:
                yield weight * 0.1 if name in ("prior.2.weight", "recognition.2.weight") else weight

    def _shifted(self, rows: Sequence[Row]) -> Sequences:
        return Sequences.pack([self.truncation.shifted(row) for row in rows])

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        def has_negative(row: Row) -> int:
            return bool(row.negatives)

        terms = {
            "nll": Term(DIALOGUES),
            "kl_pos": Term(DIALOGUES, 1.0, lambda row: 1, normalised_by="nll", ramp_steps=config.loss.kl_anneal_steps),
            "kl_neg": Term(DIALOGUES, 0.0, has_negative),
            "bow": Term(DIALOGUES),
        }
        if config.loss.l_d:
            terms["l_d"] = Term(DIALOGUES, 1.0, has_negative, normalised_by="nll")
        return [Phase.whole_run(terms, needs_negatives=config.loss.l_d)]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation = self.truncation
        dialogues = rows[DIALOGUES]
        targets = [truncation.targets(row) for row in dialogues]
        negatives = {}  # one for each row that has any, under the row's index
        for index, row in enumerate(dialogues):
            if row.negatives:
                chosen = row.negatives[row.draw("y⁻").randint(len(row.negatives))]
                negatives[index] = truncation.targets(row._replace(response=chosen))
        return Batch(
            inputs=self._inputs(dialogues, [*enumerate(targets), *negatives.items()]),
            response=self._shifted(dialogues),
            targets=join(targets),
            owners=torch.from_numpy(np.repeat(np.arange(len(targets)), list(map(len, targets)))),
            with_negative=torch.tensor(list(negatives), dtype=torch.long),
            noise=self._noise(dialogues),
        )

    def _noise(self, rows: Sequence[Row]) -> Tensor:
        draws = [row.draw("z").standard_normal((self.samples, self.size)) for row in rows]
        return torch.from_numpy(np.stack(draws, 1)).float()

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        encoded = self._encode(batch.inputs)
        prior = _gaussian(self.prior(encoded.context))
        recognised = _gaussian(self.recognition(encoded.pairs))
        rows = len(prior.mean)
        posterior = recognised.rows(slice(rows))
        negative = recognised.rows(slice(rows, None))
        kl_pos = posterior.divergence_from(prior)
        kl_neg = negative.divergence_from(prior.rows(batch.with_negative))
        losses = {"kl_pos": kl_pos, "kl_neg": kl_neg}

        total = kl_pos.new_zeros(())
        if batch.noise is None:  # scoring token by token
            _, losses["nll"] = self._reconstruct(batch, encoded, prior.mean, weight=0.0)
        elif not weights:  # validation
            losses["nll"] = self._bound(batch, encoded, prior, posterior, batch.noise)
            losses["shift"] = posterior.mean - prior.mean
        else:  # training
            z = posterior.sample(batch.noise[0])
            losses["l_d"] = (kl_pos[batch.with_negative] - kl_neg).clamp(min=self.epsilon)
            bag_logits = self.bag(torch.cat([z.to(encoded.context.dtype), encoded.context], 1))
            losses["bow"] = -bag_logits.log_softmax(1, dtype=torch.float32)[batch.owners, batch.targets]
            other_terms = sum(weights.get(term, 0.0) * entries.sum() for term, entries in losses.items())
            weighted_nll, losses["nll"] = self._reconstruct(batch, encoded, z, weights.get("nll", 0.0))
            total = weighted_nll + other_terms
        return Output(total, {term: entries.detach() for term, entries in losses.items()})

    def _reconstruct(self, batch: Batch, encoded: Encoded, z: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        states = self._decode(encoded, z.to(encoded.context.dtype), batch.response)
        return self.head(states, Targets(batch.targets, [Part(len(batch.targets), weight)]))

    def _bound(self, batch: Batch, encoded: Encoded, prior: Gaussian, posterior: Gaussian, noise: Tensor) -> Tensor:
        """The importance-weighted bound on each row's −log p(y | c), spread evenly over its tokens.

        The reconstruction loss alone would flatter the model, since z has seen the response.
        """
        log_weights = []
        for z in map(posterior.sample, noise):
            nll = self._reconstruct(batch, encoded, z, 0.0)[1]
            log_weights.append((prior.log_density(z) - posterior.log_density(z)).index_add(0, batch.owners, -nll))
        bounds = math.log(len(noise)) - torch.stack(log_weights).logsumexp(0)
        return (bounds / batch.response.layout.offsets.diff())[batch.owners]

    def token_losses(self, rows: Sequence[Row], decoders: Sequence[str]) -> dict[str, Tensor]:
        """The bound belongs to a whole response, so these are taken with z at the prior's mean."""
        return self._decoder_losses(replace(self.collate({DIALOGUES: rows}, decoders), noise=None), decoders)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        encoded = self._encode(to_device(self._inputs(rows, []), self.device))
        z = _gaussian(self.prior(encoded.context)).sample(self._noise(rows)[0].to(self.device))
        return self._decoding(encoded, z.to(encoded.context.dtype), rows)

    def validation_sums(self, rows: Sequence[Row], losses: Mapping[str, Tensor], phase: Phase) -> Sums:
        sums = super().validation_sums(rows, losses, phase)
        for term in ("kl_pos", "kl_neg", "shift"):
            sums |= {term: losses[term].sum(0), f"{term} rows": torch.tensor(float(len(losses[term])))}
        return sums | {"shift squared": losses["shift"].square().sum(0)}

    def validation_metrics(self, sums: Sums, phase: Phase) -> dict[str, float]:
        metrics = super().validation_metrics(sums, phase)
        metrics |= {kl: float(sums[kl] / sums[f"{kl} rows"]) for kl in ("kl_pos", "kl_neg") if sums[f"{kl} rows"]}
        # A unit is active if the response moves it. The posterior's mean alone would vary with the context too.
        variance = sums["shift squared"] / sums["shift rows"] - (sums["shift"] / sums["shift rows"]).square()
        return metrics | {"active_units": int((variance > ACTIVE_VARIANCE).sum())}

    def _latent_flops(self, batch: Batch) -> int:
        """The forward pass's, for the head and the three small networks."""
        weights = (w for net in (self.prior, self.recognition, self.bag) for w in net.parameters() if w.dim() == 2)
        rows = len(batch.response.layout.lengths)
        return self.head.flops(len(batch.targets)) + 2 * rows * sum(weight.numel() for weight in weights)


def _gaussian(parameters: Tensor) -> Gaussian:
    return Gaussian(*parameters.float().chunk(2, 1))
