"""Whether two evaluations measured a metric alike, so that their difference is one between the systems."""

from typing import NamedTuple

from edu_dist.evaluation.report import Report

_BY_REFEREE = ("c_score", "contradiction_rate")
_PER_HYPOTHESIS_TOKEN = ("p_ent", "p_ctd", "delta_p")


class Mismatch(NamedTuple):
    cause: str  # it reads as: one system `cause` than the other
    certain: bool  # if not, the scores are still tested


def mismatch(metric: str, first: Report, second: Report) -> Mismatch | None:
    """Both evaluations must have the metric."""
    if first.fingerprints[metric] != second.fingerprints[metric]:
        return Mismatch("was scored on other examples", certain=True)
    if metric.startswith(_BY_REFEREE):
        return _referees(first, second)
    if metric.startswith("question_accuracy") and first.instruments.get("judge") != second.instruments.get("judge"):
        return Mismatch("was marked by another judge", certain=True)  # those that name none were marked by rule
    if metric in _PER_HYPOTHESIS_TOKEN:
        return _tokenizers("hypothesis_tokens", first, second)
    if metric == "ppl_response_mean" or (first.metrics[metric].kind == "perplexity" and metric != "ppl_per_word"):
        return _tokenizers("response_tokens", first, second) or _max_lengths(first, second)
    return None


def _referees(first: Report, second: Report) -> Mismatch | None:
    same = _same("referee", first, second)
    if same is None and first.settings.get("referee") != second.settings.get("referee"):
        return Mismatch("was judged by a referee with another name", certain=False)
    if same is False:
        return Mismatch("was judged by another referee", certain=True)
    return None


def _tokenizers(instrument: str, first: Report, second: Report) -> Mismatch | None:
    same = _same(instrument, first, second)
    if same is False:
        return Mismatch("has another tokenizer", certain=True)
    if same is None and not _same_token_counts(first, second):
        return Mismatch("may have another tokenizer", certain=False)
    return None


def _max_lengths(first: Report, second: Report) -> Mismatch | None:
    if _same_token_counts(first, second):
        return None
    return Mismatch("cuts long responses at another length", certain=False)


def _same(instrument: str, first: Report, second: Report) -> bool | None:
    """None if either does not record it."""
    if instrument in first.instruments and instrument in second.instruments:
        return first.instruments[instrument] == second.instruments[instrument]
    return None


def _same_token_counts(first: Report, second: Report) -> bool:
    """Whether both are known to have scored as many tokens of each response."""
    if "ppl" not in first.metrics or "ppl" not in second.metrics:
        return False
    ours, theirs = ([tokens for _, tokens in report.metrics["ppl"].rows] for report in (first, second))
    return ours == theirs
