"""The variables by which a chat template turns a model's reasoning off and on."""

from collections.abc import Callable

from edu_dist.tokens.template_text import REASONING_OFF

Prompt = Callable[..., str]  # some prompt, as the template writes it under the variables that are given


def turning_off(prompt: Prompt) -> dict[str, bool]:
    return {name: off for name, off in REASONING_OFF.items() if prompt(**{name: off}) != prompt()}


def turning_on(prompt: Prompt) -> dict[str, bool]:
    """Whichever is the template's default."""
    return {name: True for name in REASONING_OFF if prompt(**{name: True}) != prompt(**{name: False})}
