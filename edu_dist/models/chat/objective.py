"""A chat model's loss: its terms, and which tokens each of them scores.

    NLL(responses)
    + answer_weight · NLL(first token of each response, in a conversation with made questions)
    + entailed_weight · NLL(entailed)
    + α · unlikelihood(contradicted)
    + for a mixture of experts, its own coefficient · `balance`

The NLI terms are the paper's equations 17 and 18, with the premise as the persona and the hypothesis as a response.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from edu_dist.config import Config
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT
from edu_dist.models.base import DIALOGUES, Phase, RowsBySplit, Term
from edu_dist.models.chat.row import ChatRow
from edu_dist.nn.losses import Part
from edu_dist.tokens.batch import NO_IDS, Ids, join
from edu_dist.tokens.prefixes import Branches, pack
from edu_dist.tokens.template import Transcript

TERMS = {"nll": DIALOGUES, "nll_answer": DIALOGUES, "nll_entailed": ENTAILMENT, "unlikelihood": CONTRADICTION}
BALANCE = "balance"


@dataclass(frozen=True)
class Batch:
    text: Branches
    scored: Tensor  # the places in `text` that predict `targets`
    targets: Tensor
    tokens: Sequence[int]  # how many of the targets belong to each of `TERMS`
    # For the balancing loss: the places in `text` of each dialogue's sequences in turn, and their lengths.
    sequences: Tensor
    lengths: Sequence[int]


def phase(config: Config, balance: float) -> Phase:
    def answers(row: ChatRow) -> int:
        return sum(len(_targets("nll_answer", row, transcript)) for transcript in row.transcripts)

    terms = {"nll": Term(DIALOGUES), "nll_answer": Term(DIALOGUES, config.loss.answer_weight, answers)}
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
        (term, row, each) for term, split in TERMS.items() for row in rows.get(split, ()) for each in row.transcripts
    ]
    # A row that two terms score is computed once, like anything else that sequences begin with. The last token
    # predicts nothing.
    packed = pack([transcript.ids[:-1] for *_, transcript in uses])
    scored, targets = [], []
    tokens = dict.fromkeys(TERMS, 0)
    for (term, row, transcript), places in zip(uses, packed.places, strict=True):
        positions = _targets(term, row, transcript)
        scored.append(places[positions - 1])
        targets.append(transcript.ids[positions])
        tokens[term] += len(positions)
    sequences = [places for (term, *_), places in zip(uses, packed.places, strict=True) if term == "nll"]
    lengths = list(map(len, sequences))
    return Batch(packed.branches, join(scored), join(targets), list(tokens.values()), join(sequences), lengths)


def parts(batch: Batch, weights: Mapping[str, float]) -> list[Part]:
    runs = zip(TERMS, batch.tokens, strict=True)
    return [Part(tokens, weights.get(term, 0.0), unlikely=term == "unlikelihood") for term, tokens in runs]


def _targets(term: str, row: ChatRow, transcript: Transcript) -> Ids:
    """Their positions in one of the row's transcripts."""
    scored = transcript.scored
    if term != "nll_answer":
        return np.flatnonzero(scored)
    return np.flatnonzero(scored[1:] & ~scored[:-1]) + 1 if row.is_question else NO_IDS
