"""A chat template's Jinja text, and what we add to it. An export stores the result, so every program prompts alike."""

import json
import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.tokens import notes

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
_LOOKUP = "{# edu-dist: the model writes a hidden note, as its reasoning, before each reply #}"
_OPENING = "{# edu-dist: what stands before a reply #}"
_GUARD = "{# edu-dist: engines define these unasked, which would change the prompt that the model was trained on #}"
# llama.cpp defines these for every template, and so does a newer Ollama, which is built on it.
_ENGINE_VARIABLES = (
    *REASONING_OFF,
    *("preserve_thinking", "clear_thinking", "truncate_history_thinking", "drop_thinking"),
    *("date_string", "datetime"),
)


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


def looks_up(text: str) -> bool:
    return _LOOKUP in text


def with_lookup(text: str) -> str:
    """Says so, and changes nothing that the template writes."""
    return f"{_LOOKUP}\n{text}"


def with_opening(text: str, opening: str) -> str:
    """The prompt for a reply then ends with `opening`."""
    if not opening:
        return text
    written = json.dumps(opening, ensure_ascii=False)
    text = text.removesuffix("\n")  # as Jinja does
    return f"{text}{{{{ '' }}}}{_OPENING}{{% if add_generation_prompt %}}{{{{ {written} }}}}{{% endif %}}"


def with_guard(text: str) -> str:
    """Undefines the variables that engines define, so that the defaults in the text apply, as they did in training."""
    names = [name for name in _ENGINE_VARIABLES if re.search(rf"\b{name}\b", text)]
    statements = "".join(f"{{% set {name} = never_defined %}}" for name in names)
    return f"{_GUARD}{statements}\n{text}" if names else text


def without_additions(text: str) -> str:
    """Without the guard and the opening, which are worked out anew whenever a template is read."""
    if text.startswith(_GUARD):
        text = text.partition("\n")[2]
    own, found, _ = text.partition("{{ '' }}" + _OPENING)
    return f"{own}\n" if found else text


def with_default_system(text: str, system: str) -> str:
    """A conversation that does not begin with a system message gets this one."""
    message = f"{{'role': 'system', 'content': {_string(system)}}}"
    statement = f"{{% set messages = [{message}] + messages %}}"
    return f"{{% if messages[0]['role'] != 'system' %}}{statement}{{% endif %}}\n{text}"


def with_last_note(text: str) -> str:
    """A conversation that ends with a reply is written with that reply's note. No prompt changes.

    llama.cpp finds a model's markers of reasoning by writing such a conversation, and hides what is between them.
    """
    content = f"{_string(notes.OPENS)} + messages[-1]['reasoning_content'] + {_string(notes.CLOSES)}"
    statements = [
        "{% if not add_generation_prompt and messages[-1]['reasoning_content'] %}",
        f"{{% set noted = {content} + (messages[-1]['content'] or '') %}}",
        "{% set messages = messages[:-1] + [{'role': 'assistant', 'content': noted}] %}",
        "{% endif %}",
    ]
    return f"{''.join(statements)}\n{text}"


def with_system_as_query(text: str) -> str:
    """For a template that has no system role. The text joins the user's first turn, as `Dialect` has it do."""
    statements = [
        "{% if messages[0]['role'] == 'system' %}",
        "{% if messages | length > 1 and messages[1]['role'] == 'user' %}",
        "{% set joined = messages[0]['content'] + '\\n\\n' + messages[1]['content'] %}",
        "{% set messages = [{'role': 'user', 'content': joined}] + messages[2:] %}",
        "{% else %}",
        "{% set messages = [{'role': 'user', 'content': messages[0]['content']}] + messages[1:] %}",
        "{% endif %}",
        "{% endif %}",
    ]
    return f"{''.join(statements)}\n{text}"


def _string(text: str) -> str:
    """As a literal, with only the escapes that llama.cpp's Jinja has too."""
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})) + '"'


@lru_cache(maxsize=16)
def on_day(text: str, day: date) -> str:
    """Some templates write today's date. A run must read the same text on every day, and on every rank."""
    return _NOW.sub(lambda call: json.dumps(day.strftime(call[2]), ensure_ascii=False), text)
