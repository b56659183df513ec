"""How replies are searched for, under transformers' names."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from edu_dist.common.errors import UserError, suggest
from edu_dist.config.schema import Section

_SAMPLING = ("temperature", "top_k", "top_p", "min_p")
SEEDS = 2**31


class Search(Section):
    num_beams: Annotated[int, Field(ge=1, le=1024)] = 1
    """Beam width, up to 1,024; 1 is greedy."""
    do_sample: bool = False
    """Sample each token. The next four imply it."""
    temperature: PositiveFloat = 1.0
    """Divides the logits."""
    top_k: NonNegativeInt = 0
    """Sample among this many likeliest tokens; 0 is all."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Sample among the likeliest tokens that hold this much probability."""
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Sample among the tokens that have this share of the likeliest one's probability."""
    min_new_tokens: NonNegativeInt = 0
    """A reply has at least this many tokens."""
    max_new_tokens: PositiveInt | None = None
    """And at most this many. Unset: the maximum length in training, which only a chat model can exceed."""
    length_penalty: Annotated[float, Field(ge=-50, le=50)] = 1.0
    """A beam's log-probability is divided by its length to this power, from -50 to 50."""
    repetition_penalty: PositiveFloat = 1.0
    """Above 1, tokens that the reply already has become less likely."""
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)] = 0.0
    """Taken from a token's logit for each time that the reply has it, as in OpenAI's interface."""
    presence_penalty: Annotated[float, Field(ge=-2, le=2)] = 0.0
    """The same, once."""
    no_repeat_ngram_size: NonNegativeInt = 0
    """No n-gram of this size occurs twice in a reply; 0 is off."""
    encoder_no_repeat_ngram_size: NonNegativeInt = 0
    """No n-gram of this size is copied from the context; 0 is off."""
    num_return_sequences: Annotated[int, Field(ge=1, le=4096)] = 1
    """Replies for each context: the best beams, samples, or for a CVAE one for each draw of z."""
    seed: Annotated[int, Field(ge=0, lt=SEEDS)] | None = 0
    """Decides samples and a CVAE's z. In `chat`, they are drawn afresh unless this is given."""

    def draw_seed(self) -> int:
        """The seed; or if there is none, a fresh one."""
        return secrets.randbelow(SEEDS) if self.seed is None else self.seed

    @classmethod
    def of(cls, chosen: Mapping[str, Any], defaults: Mapping[str, Any]) -> "Search":
        """The user's choices over a model's defaults."""
        if unknown := [name for name in chosen if name not in cls.model_fields]:
            raise UserError(f"unknown decoding option {unknown[0]}.{suggest(unknown[0], cls.model_fields)}")
        sampling = chosen.get("do_sample", any(name in chosen for name in _SAMPLING))
        implied = {"num_beams": 1, "do_sample": True} if sampling else {}
        try:
            search = cls(**{**defaults, **implied, **chosen})
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{problem['loc'][0]}={problem['input']}: {problem['msg']}.") from None
        if search.do_sample and search.num_beams > 1:
            raise UserError("choose either sampling or beam search: num_beams must be 1 to sample.")
        if search.min_new_tokens > (search.max_new_tokens or search.min_new_tokens):
            raise UserError("min_new_tokens is larger than max_new_tokens.")
        return search
