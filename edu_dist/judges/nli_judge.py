"""NLI models as judges: the default for each language, and a trained referee."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.corpora import LABELS
from edu_dist.inference.cache import Cache, key_of
from edu_dist.judges.general_nli import GeneralNli, pieces
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge
from edu_dist.judges.nli_model import NliModel, Pairs
from edu_dist.text import prose

_MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
DEFAULTS = {prose.ENGLISH: "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", prose.CHINESE: _MULTILINGUAL}


def default_judge(text: str) -> str:
    """Its name, for the language of this text."""
    language = prose.language_of(text)
    if language not in DEFAULTS:
        raise UserError(
            f"the default judges serve English and Chinese, and this text seems to be in {language!r}: {text[:60]!r}. "
            f"Name a judge that serves it, such as {_MULTILINGUAL}."
        )
    return DEFAULTS[language]


def nli_judge(name: str) -> Judge:
    model = NliModel(name)
    return Referee(name, model) if model.is_referee else GeneralNli(name, model)


class Referee(Judge):
    """One that `edu-dist referee` trained. Its rows had a persona's sentence as the premise, and no question."""

    threshold = 0.25

    def __init__(self, name: str, model: NliModel) -> None:
        super().__init__(name)
        self._model = model

    def infer(self, pairs: Pairs) -> Tensor:
        return self._model(pairs)

    def answers(self, cases: Sequence[Case]) -> Tensor:
        """The verdict on the piece that most likely contradicts, if any fails, and else on the one that agrees most."""
        groups = [[(case.fact, piece) for piece in pieces(case.reply) or [""]] for case in cases]
        rows = [torch.zeros(0, len(LABELS))]
        for found in self._model([pair for group in groups for pair in group]).split(list(map(len, groups))):
            column = CONTRADICTS if found[:, CONTRADICTS].max() >= self.threshold else KEEPS
            rows.append(found[found[:, column].argmax()][None])
        return torch.cat(rows)

    def remarks(self, cases: Sequence[Case]) -> Tensor:
        return self.answers(cases)


class CachedJudge(Judge):
    """An NLI judge whose verdicts are stored, so that an interrupted command loses none."""

    def __init__(self, judge: Judge, identity: str, stored: Cache) -> None:
        super().__init__(judge.name)
        self.threshold = judge.threshold
        self._judge = judge
        self._identity = identity
        self._cache = stored

    def infer(self, pairs: Pairs) -> Tensor:
        return self._cached(self._judge.infer, pairs)

    def answers(self, cases: Sequence[Case]) -> Tensor:
        return self._cached(self._judge.answers, cases)

    def remarks(self, cases: Sequence[Case]) -> Tensor:
        return self._cached(self._judge.remarks, cases)

    def probes(self, cases: Sequence[Case]) -> Tensor:
        return self._cached(self._judge.probes, cases)

    def _cached(self, method: Callable[[Any], Tensor], rows: Sequence[Sequence[str]]) -> Tensor:
        keys = [key_of(self._identity, method.__name__, row) for row in rows]
        missing = {key: row for key, row in zip(keys, rows, strict=True) if self._cache.get(key) is None}
        if missing:
            self._cache.update(dict(zip(missing, method(list(missing.values())).tolist(), strict=True)))
        return torch.tensor([self._cache.get(key) for key in keys]).view(len(keys), len(LABELS))


class DefaultJudge(Judge):
    """For personas that are not known beforehand, as a server's. Each call goes to the default for its language."""

    def __init__(self) -> None:
        super().__init__("the default judge")
        self._named = cache(nli_judge)

    def infer(self, pairs: Pairs) -> Tensor:
        return self._for([premise for premise, _ in pairs]).infer(pairs)

    def answers(self, cases: Sequence[Case]) -> Tensor:
        return self._for([case.fact for case in cases]).answers(cases)

    def remarks(self, cases: Sequence[Case]) -> Tensor:
        return self._for([case.fact for case in cases]).remarks(cases)

    def probes(self, cases: Sequence[Case]) -> Tensor:
        return self._for([case.fact for case in cases]).probes(cases)

    def _for(self, texts: Sequence[str]) -> Judge:
        return self._named(default_judge(" ".join(dict.fromkeys(texts))))
