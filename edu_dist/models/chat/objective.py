"""A chat model's loss: its terms, and which tokens each of them scores.

    NLL(responses)
    + answer_weight · NLL(first token of each response, in a conversation with made questions)
    + entailed_weight · NLL(entailed)
    + α · unlikelihood(contradicted)

The last two are the paper's equations 17 and 18, with the premise as the persona and the hypothesis as a response.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from edu_dist.config import Config
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT
from edu_dist.models.base import DIALOGUES, Phase, RowsBySplit, Term
from edu_dist.models.chat.framing import ChatFraming
from edu_dist.models.chat.packed import share_prefixes
from edu_dist.nn.losses import Part
from edu_dist.tokens.batch import NO_IDS, Ids, Row, Sequences, join

TERMS = {"nll": DIALOGUES, "nll_answer": DIALOGUES, "nll_entailed": ENTAILMENT, "unlikelihood": CONTRADICTION}


@dataclass(frozen=True)
class Batch:
    text: Sequences
    scored: Tensor  # the places in `text` that predict `targets`
    targets: Tensor
    tokens: Sequence[int]  # how many of the targets belong to each of `TERMS`


def phase(config: Config, framing: ChatFraming) -> Phase:
    def answers(row: Row) -> int:
        return len(_targets("nll_answer", row, framing))

    terms = {"nll": Term(DIALOGUES), "nll_answer": Term(DIALOGUES, config.loss.answer_weight, answers)}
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


def collate(rows: RowsBySplit, framing: ChatFraming) -> Batch:
    uses = [(term, row) for term, split in TERMS.items() for row in rows.get(split, ())]
    sequences = [framing.transcript_of(row).ids for _, row in uses]
    # A row that two terms score is computed once, and so are the examples of one conversation, as `evaluate` gives
    # them. The last token predicts nothing.
    text, owners = share_prefixes([ids[:-1] for ids in sequences])
    starts = text.layout.offsets.numpy()[owners]
    scored, targets = [], []
    tokens = dict.fromkeys(TERMS, 0)
    for (term, row), ids, start in zip(uses, sequences, starts, strict=True):
        places = _targets(term, row, framing)
        scored.append(start + places - 1)
        targets.append(ids[places])
        tokens[term] += len(places)
    return Batch(text, join(scored), join(targets), list(tokens.values()))


def parts(batch: Batch, weights: Mapping[str, float]) -> list[Part]:
    runs = zip(TERMS, batch.tokens, strict=True)
    return [Part(tokens, weights.get(term, 0.0), unlikely=term == "unlikelihood") for term, tokens in runs]


def _targets(term: str, row: Row, framing: ChatFraming) -> Ids:
    """Their places in the row's transcript."""
    scored = framing.transcript_of(row).scored
    if term != "nll_answer":
        return np.flatnonzero(scored)
    return np.flatnonzero(scored[1:] & ~scored[:-1]) + 1 if row.is_question else NO_IDS
