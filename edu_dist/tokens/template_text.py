"""A chat template's Jinja text, and what we add to it. An export stores the result, so every program prompts alike."""

import json
import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError

# For a backbone that has none.
PLAIN = (
    "{% for message in messages %}"
    "{{ message['role'] | capitalize }}: {{ message['content'] }}"
    "{% if message['role'] == 'assistant' %}{{ eos_token }}{% endif %}{{ '\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
REASONING_OFF = {"enable_thinking": False, "thinking": False}
_NOW = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_ARGUMENTS = "{# edu-dist: the arguments that the model was trained with #}"
_OPENING = "{# edu-dist: what stands before a reply #}"


def chosen(value: str) -> str:
    """`model.chat_template` is the text itself, or a file."""
    if "{{" in value or "{%" in value:
        return value
    try:
        return Path(value).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"model.chat_template={value}: it is neither Jinja nor a UTF-8 file ({error}).") from None


def has_arguments(text: str) -> bool:
    return text.startswith(_ARGUMENTS)


def with_arguments(text: str, arguments: Mapping[str, Any]) -> str:
    """They become the template's defaults."""
    for name in arguments:
        if not name.isidentifier() or not re.search(rf"\b{name}\b", text):
            raise UserError(f"model.template_args: the chat template has no {name}.")
    defaults = [
        f"{{% if {n} is not defined %}}{{% set {n} = {value!r} %}}{{% endif %}}" for n, value in arguments.items()
    ]
    # Jinja drops a line break after a tag.
    return f"{_ARGUMENTS}{''.join(defaults)}\n{text}" if arguments else text


def with_opening(text: str, opening: str) -> str:
    """The prompt for a reply then ends with `opening`."""
    if not opening:
        return text
    written = json.dumps(opening, ensure_ascii=False)
    text = text.removesuffix("\n")  # as Jinja does
    return f"{text}{{{{ '' }}}}{_OPENING}{{% if add_generation_prompt %}}{{{{ {written} }}}}{{% endif %}}"


def without_opening(text: str) -> str:
    own, found, _ = text.partition("{{ '' }}" + _OPENING)
    return f"{own}\n" if found else text


@lru_cache(maxsize=16)
def on_day(text: str, day: date) -> str:
    """Some templates write today's date. A run must read the same text on every day, and on every rank."""
    return _NOW.sub(lambda call: json.dumps(day.strftime(call[2]), ensure_ascii=False), text)
