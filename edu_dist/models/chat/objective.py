"""A chat model's loss: its terms, and which tokens each of them scores.

    NLL(responses)
    + answer_weight · NLL(first token of each response, in a conversation with made questions)
    + entailed_weight · NLL(entailed)
    + α · unlikelihood(contradicted)
    + chosen_weight · NLL(chosen replies) + preference_weight · `preference_loss`
    + for a mixture of experts, its own coefficient · `balance`

The NLI terms are the paper's equations 17 and 18, with the premise as the persona and the hypothesis as a response.
Under `loss.preference`, a row with a rejected reply is in the two preference terms, and not in the first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from edu_dist.config import Config
from edu_dist.config.schema import Loss
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT
from edu_dist.models.base import DIALOGUES, PREFERENCE_LOSS, Phase, RowsBySplit, Term
from edu_dist.models.chat import preference
from edu_dist.models.chat.preference import CHOSEN, REJECTED, Pairs
from edu_dist.models.chat.row import ChatRow
from edu_dist.nn.losses import Part, Targets
from edu_dist.tokens.batch import NO_IDS, Ids, join
from edu_dist.tokens.prefixes import Branches, pack
from edu_dist.tokens.template import Transcript

# The runs of a batch's targets, in order, with the split that each comes from.
_RUNS = {
    "nll": DIALOGUES,
    "nll_answer": DIALOGUES,
    "nll_entailed": ENTAILMENT,
    "unlikelihood": CONTRADICTION,
    CHOSEN: DIALOGUES,
    REJECTED: DIALOGUES,
}
BALANCE = "balance"


@dataclass(frozen=True)
class Batch:
    text: Branches
    scored: Tensor  # the places in `text` that predict `targets`
    targets: Tensor
    tokens: Sequence[int]  # how many of the targets belong to each of `_RUNS`
    pairs: Pairs
    # For the balancing loss: the places in `text` of each dialogue's sequences in turn, and their lengths.
    sequences: Tensor
    lengths: Sequence[int]


def phase(config: Config, balance: float) -> Phase:
    def answers(row: ChatRow) -> int:
        return sum(len(_targets("nll_answer", row, transcript)) for transcript in row.transcripts)

    def responses(row: ChatRow) -> int:
        return sum(int(transcript.scored.sum()) for transcript in _transcripts("nll", row))

    terms = {"nll": Term(DIALOGUES, 1.0, responses), "nll_answer": Term(DIALOGUES, config.loss.answer_weight, answers)}
    terms |= preference.terms(config.loss)
    if balance:
        terms[BALANCE] = Term(DIALOGUES, balance, lambda row: len(row.transcripts))
    nli_rows = {}
    if config.loss.nli:
        terms["nll_entailed"] = Term(ENTAILMENT, config.loss.entailed_weight)
        terms["unlikelihood"] = Term(CONTRADICTION, config.loss.alpha)
        nli_rows = dict.fromkeys([ENTAILMENT, CONTRADICTION], config.train.nli_batch_size or config.train.batch_size)
    return replace(
        Phase.whole_run(terms),
        extra_rows=nli_rows,
        extra_rows_until=config.loss.nli_until,
        optional_splits=frozenset(nli_rows),
    )


def collate(rows: RowsBySplit) -> Batch:
    uses = [
        (term, row, each)
        for term, split in _RUNS.items()
        for row in rows.get(split, ())
        for each in _transcripts(term, row)
    ]
    # A row that two terms score is computed once, like anything else that sequences begin with, such as the prompt
    # of a pair. The last token predicts nothing.
    packed = pack([transcript.ids[:-1] for *_, transcript in uses])
    scored, target_ids = [], []
    tokens = dict.fromkeys(_RUNS, 0)
    for (term, row, transcript), places in zip(uses, packed.places, strict=True):
        positions = _targets(term, row, transcript)
        scored.append(places[positions - 1])
        target_ids.append(transcript.ids[positions])
        tokens[term] += len(positions)
    sequences = [places for (term, *_), places in zip(uses, packed.places, strict=True) if term in ("nll", CHOSEN)]
    lengths = list(map(len, sequences))
    pairs = Pairs.of(rows[DIALOGUES])
    return Batch(
        packed.branches, join(scored), join(target_ids), list(tokens.values()), pairs, join(sequences), lengths
    )


def targets(batch: Batch, weights: Mapping[str, float], loss: Loss) -> Targets:
    """What the head is to compute."""
    runs = zip(_RUNS, batch.tokens, strict=True)
    parts = {term: Part(tokens, weights.get(term, 0.0), unlikely=term == "unlikelihood") for term, tokens in runs}
    weight = weights.get(PREFERENCE_LOSS, 0.0)
    if loss.preference == "unlikelihood":
        parts[REJECTED] = parts[REJECTED]._replace(weight=weight, unlikely=True)

    def dpo_loss(token_losses: Tensor) -> Tensor:
        return weight * entries(batch, token_losses, loss)[PREFERENCE_LOSS].sum()

    has_dpo = loss.preference == "dpo" and weight and len(batch.pairs)
    return Targets(batch.targets, list(parts.values()), dpo_loss if has_dpo else None)


def entries(batch: Batch, token_losses: Tensor, loss: Loss) -> dict[str, Tensor]:
    """Each term's, from the head's losses."""
    terms = dict(zip(_RUNS, token_losses.split(batch.tokens), strict=True))
    rejected = terms.pop(REJECTED)
    return terms | preference.entries(batch.pairs, terms[CHOSEN], rejected, loss)


def _transcripts(term: str, row: ChatRow) -> Sequence[Transcript]:
    """Those of a row that have targets in this run."""
    if row.rejected:
        return {CHOSEN: row.transcripts, REJECTED: [row.rejected]}.get(term, ())
    return () if term in (CHOSEN, REJECTED) else row.transcripts


def _targets(term: str, row: ChatRow, transcript: Transcript) -> Ids:
    """Their positions in one of the row's transcripts."""
    scored = transcript.scored
    if term != "nll_answer":
        return np.flatnonzero(scored)
    return np.flatnonzero(scored[1:] & ~scored[:-1]) + 1 if row.is_question else NO_IDS
