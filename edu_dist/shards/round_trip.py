"""Whether a tokenizer gives back the text that it was given. A model can only say what it does give back."""

from collections.abc import Sequence
from itertools import islice

from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.tokens.tokenizer import Tokenizer

_SAMPLED_RESPONSES = 1000
_SAMPLED_FILES = 10
_CHANGED_SHARE_LIMIT = 0.01
_SHOWN_CHARS = 60


def round_trip_warning(sources: Sequence[Source], tokenizer: Tokenizer) -> str | None:
    responses = [text for source in sources[:_SAMPLED_FILES] for text in _first_responses(source)]
    returned = map(tokenizer.decode, tokenizer.encode(responses))
    changed = [(text, back) for text, back in zip(responses, returned, strict=True) if text != back]
    if len(changed) <= _CHANGED_SHARE_LIMIT * len(responses):
        return None
    beyond_case = [(text, back) for text, back in changed if text.lower() != back.lower()]
    text, back = _around_difference(*(beyond_case or changed)[0])
    lower_case = " It also writes lower case only." if tokenizer.decode(tokenizer.encode(["A"])[0]) == "a" else ""
    advice = (
        "" if tokenizer.byte_level else " A byte-level tokenizer, such as openai-community/gpt2, keeps text as it is."
    )
    return (
        f"{tokenizer.name} cannot give the text back: {len(changed):,} of the first {len(responses):,} responses "
        f"change, and a model's replies will too. {text!r} returns as {back!r}.{lower_case}{advice}"
    )


def _first_responses(source: Source) -> list[str]:
    dialogues = read_all([source.quiet_copy()], Dialogue)
    responses = (pair.message.text for dialogue in dialogues for pair in dialogue.pairs)
    return list(islice(responses, _SAMPLED_RESPONSES))


def _around_difference(text: str, back: str) -> tuple[str, str]:
    differences = (
        index for index, (one, other) in enumerate(zip(text, back, strict=False)) if one.lower() != other.lower()
    )
    start = max(next(differences, 0) - _SHOWN_CHARS // 2, 0)
    return text[start : start + _SHOWN_CHARS], back[start : start + _SHOWN_CHARS]
