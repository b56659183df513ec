"""The small requests that a writer is given, from `prompts.yaml`."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.speaking import Request, Speaker

_MAX_TOKENS = {"name": 16, "facts": 160, "topic": 4}
_MAX_TOKENS_OTHERWISE = 48


def ask(writer: Speaker, task: str, texts: Sequence[str], attempt: int = 0) -> list[str]:
    """The first attempt is greedy, and later ones are sampled."""
    prompt = _prompts()[task]
    opening = [Message(SYSTEM, prompt["instruction"])]
    for given, answer in prompt["examples"]:
        opening += [Message(USER, given), Message(ASSISTANT, answer)]
    max_tokens = _MAX_TOKENS.get(task, _MAX_TOKENS_OTHERWISE)
    requests = [Request([*opening, Message(USER, text)], max_tokens, attempt or None) for text in texts]
    with Progress(f"writer, {task}:", len(requests)) as progress:
        return writer.say(requests, progress.advance)


@cache
def _prompts() -> dict[str, Any]:
    return dict(yaml.safe_load((files("edu_dist.audit") / "prompts.yaml").read_text(encoding="utf-8")))
