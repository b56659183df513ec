"""Metrics from a model's own probabilities: perplexities, Hits@1, ΔP and the AUCs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.common.console import Progress
from edu_dist.common.errors import UserError
from edu_dist.common.iterables import batched
from edu_dist.corpora import Inference
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.measurement import TIE_DECIMALS, Measurement
from edu_dist.evaluation.personas import with_persona
from edu_dist.evaluation.text import words
from edu_dist.export.bundle import Bundle
from edu_dist.models.papers.latent import LatentModel


class Loss(NamedTuple):
    total: float  # of one response, in nats
    tokens: int

    @property
    def mean(self) -> float:
        return self.total / self.tokens


class Scorer:
    def __init__(self, loaded: Bundle, decoder: str | None, batch_size: int) -> None:
        self._bundle, self._batch_size = loaded, batch_size
        # A decoder that rewrites has no perplexity.
        causal = decoder and not loaded.model.decoders[decoder].rewrites
        self._decoder = decoder if decoder and causal else loaded.provenance.replier
        self._note = f"under {self._decoder}"
        if isinstance(loaded.model, LatentModel):
            self._note = f"an importance-weighted upper bound, from {loaded.model.samples} draws of z"

    def perplexities(self, examples: Sequence[Example]) -> dict[str, Measurement]:
        model, trained = self._bundle.model, self._bundle.provenance.trained_decoders
        losses = self._losses(examples, trained, "perplexity:")
        own = losses[self._decoder]
        over_tokens = "exp of the mean loss over all response tokens, end tokens included"
        metrics = {"ppl": Measurement(kind="perplexity", definition=f"{over_tokens}; {self._note}", rows=own)}
        for name in trained if len(trained) > 1 else ():
            decoder = model.decoders[name]
            remark = "; not a perplexity, since this decoder reads its targets" if decoder.rewrites else ""
            definition = f"{over_tokens}; under {name}{remark}"
            metrics[decoder.metric] = Measurement(kind="perplexity", definition=definition, rows=losses[name])
        definition = f"the mean over responses of each one's perplexity; {self._note}"
        metrics["ppl_response_mean"] = Measurement(kind="mean", definition=definition, rows=_row_perplexities(own))
        rows = [[loss.total, count] for loss, count in zip(own, self._word_counts(examples), strict=True)]
        definition = f"exp of the total loss over the words and ends; Chinese by character; {self._note}"
        return metrics | {"ppl_per_word": Measurement(kind="perplexity", definition=definition, rows=rows)}

    def hits(self, offered: Sequence[Example]) -> dict[str, Measurement]:
        """Of examples that have other candidates than their response."""
        groups = [dict.fromkeys([each.response, *each.candidates]) for each in offered]
        options = [each._replace(response=text) for each, group in zip(offered, groups, strict=True) for text in group]
        losses = (loss.mean for loss in self._own_losses(options, "candidates:"))
        ranked = [[next(losses) for _ in group] for group in groups]
        rows = [float(round(min(others) - gold, TIE_DECIMALS) > 0) for gold, *others in ranked]
        definition = f"the share of rows whose response has the lowest perplexity of its candidates; {self._note}"
        return {"hits_at_1": Measurement(kind="mean", definition=definition, rows=rows)}

    def consistency(self, inferences: Sequence[Inference]) -> dict[str, Measurement]:
        """Equation 23. A row is scored as a dialogue: the hypothesis answers an empty query."""
        contradicted = [row.label == "contradiction" for row in inferences]
        examples = [Example([row.premise], [], row.hypothesis) for row in inferences]
        own = self._own_losses(examples, "NLI rows:")
        scored = list(zip(contradicted, _row_perplexities(own), strict=True))
        metrics = {}
        for name, kind, wanted in (("p_ent", "entailed", False), ("p_ctd", "contradicted", True)):
            rows = [perplexity for label, perplexity in scored if label == wanted]
            definition = f"the mean over {kind} rows of each one's perplexity; {self._note}"
            metrics[name] = Measurement(kind="mean", definition=definition, rows=rows)
        metrics["delta_p"] = Measurement(kind="gap", definition="p_ctd − p_ent", rows=scored)
        chance = "the chance that an entailed row has a {} than a contradicted one"
        ranked = [(label, round(loss.mean, TIE_DECIMALS)) for label, loss in zip(contradicted, own, strict=True)]
        metrics["consistency_auc"] = Measurement(kind="auc", definition=chance.format("lower perplexity"), rows=ranked)
        if len({row.premise for row in inferences}) > 1:
            others = self._own_losses(with_persona(examples, "wrong"), "NLI rows, with other personas:")
            ranked = [(label, round(loss.mean, TIE_DECIMALS)) for label, loss in zip(contradicted, others, strict=True)]
            definition = "consistency_auc with each premise replaced by a random one: what the hypotheses give away"
            metrics["shuffled_auc"] = Measurement(kind="auc", definition=definition, rows=ranked)
            trios = zip(contradicted, own, others, strict=True)
            ranked = [(label, round(loss.total - other.total, TIE_DECIMALS)) for label, loss, other in trios]
            definition = chance.format("higher log p(response | its persona) − log p(response | a random one)")
            metrics["persona_gain_auc"] = Measurement(kind="auc", definition=definition, rows=ranked)
        return metrics

    def _word_counts(self, examples: Sequence[Example]) -> list[int]:
        """The words, and the end, in the part of each response that is scored."""
        truncation, tokenizer = self._bundle.model.truncation, self._bundle.tokenizer
        counts = []
        for batch in batched(examples, self._batch_size):
            for example, row in zip(batch, self._bundle.rows(batch), strict=True):
                targets = truncation.targets(row).tolist()
                has_end = targets[-1] == truncation.markers.end
                is_whole = truncation.scores_whole_response(row)
                counts.append(len(words(example.response if is_whole else tokenizer.decode(targets))) + has_end)
        return counts

    def _own_losses(self, examples: Sequence[Example], title: str) -> list[Loss]:
        return self._losses(examples, [self._decoder], title)[self._decoder]

    def _losses(self, examples: Sequence[Example], decoders: Sequence[str], title: str) -> dict[str, list[Loss]]:
        model = self._bundle.model
        found = {name: list[Loss]() for name in decoders}
        with Progress(title, len(examples)) as progress:
            for batch in batched(examples, self._batch_size):
                rows = self._bundle.rows(batch)
                for name, losses in model.response_losses(rows, decoders).items():
                    if not losses.isfinite().all():
                        raise UserError("the model gives a loss that is not finite: its weights are damaged.")
                    by_row = losses.double().split(list(map(model.truncation.target_count, rows)))
                    found[name] += [Loss(float(row.sum()), len(row)) for row in by_row]
                progress.update(len(found[decoders[0]]))
        return found


def _row_perplexities(losses: Sequence[Loss]) -> list[float]:
    return [math.exp(loss.mean) for loss in losses]
