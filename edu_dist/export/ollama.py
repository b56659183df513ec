"""A folder for `ollama create`: the model, and a Modelfile.

Ollama's templates are Go's, not Jinja. Ours is made from what the model's template writes between two messages.
"""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.tokens.template import Template

MODELFILE = "Modelfile"
_START = ""  # in place of a role
_QUOTES = '"""'
# Between them, these have every role after every other that can precede it. Ollama joins two turns of one role.
_ORDERS = ([USER, ASSISTANT, USER], [ASSISTANT, USER], [SYSTEM, USER], [SYSTEM, ASSISTANT, USER])
_LONGER_ORDERS = ([SYSTEM, *[USER, ASSISTANT] * 2, USER], [SYSTEM, *[ASSISTANT, USER] * 2])
_SAMPLING = {"temperature": 1, "top_k": 50, "top_p": 1, "min_p": 0}  # transformers' defaults, which are not Ollama's

Joints = dict[tuple[str, str], str]  # under the roles before and after


def modelfile(folder: Path, template: str | None, stops: Sequence[str], context: int, persona: str) -> str:
    """For the model in `folder`."""
    generation = json.loads((folder / "generation_config.json").read_bytes())
    parameters = {"num_ctx": context, "repeat_penalty": generation.get("repetition_penalty", 1), "temperature": 0}
    if generation.get("do_sample"):
        parameters |= {name: generation.get(name) or default for name, default in _SAMPLING.items()}
    lines = ["FROM ."]
    lines += [f"TEMPLATE {_QUOTES}{template}{_QUOTES}"] if template else []
    lines += [f"PARAMETER stop {_quoted(stop, 'a stop token')}" for stop in stops]
    lines += [f"PARAMETER {name} {value}" for name, value in parameters.items()]
    lines += [f"SYSTEM {_quoted(persona, 'the persona')}"] if persona else []
    return "\n".join(lines) + "\n"


def check_quotable(text: str, name: str) -> None:
    if _QUOTES in text:
        raise UserError(f"{name} has three quotation marks in a row, which a Modelfile cannot hold. Take them out.")


def _quoted(text: str, name: str) -> str:
    check_quotable(text, name)
    return f"{_QUOTES}{text}{_QUOTES}"


def go_template(template: Template) -> str | None:
    """None if what stands between two messages depends on more than their roles."""
    joints: Joints = {}
    for roles in (*_ORDERS, *_LONGER_ORDERS):
        found = _joints(template, roles)
        if not found or any(joints.setdefault(pair, text) != text for pair, text in found):
            return None
    ending = joints.pop((USER, _START))
    opening = _literal(joints.pop((_START, SYSTEM)))
    cases = (
        _if(f'and (eq $before "{before}") (eq .Role "{after}")', _literal(text))
        for (before, after), text in joints.items()
    )
    turn = "".join([*cases, "{{ .Content }}{{ $before = .Role }}"])
    parts = [
        '{{ $before := "" }}',
        _if(".System", opening + '{{ .System }}{{ $before = "system" }}'),
        "{{ range .Messages }}" + _if('or (eq .Role "user") (eq .Role "assistant")', turn) + "{{ end }}",
        _if('eq $before "user"', _literal(ending)),
    ]
    return "".join(parts)


def _if(condition: str, body: str) -> str:
    return "{{ if " + condition + " }}" + body + "{{ end }}"


def _joints(template: Template, roles: Sequence[str]) -> list[tuple[tuple[str, str], str]] | None:
    messages = [Message(role, f"{place}7, {place}9.") for place, role in enumerate(roles, 1)]
    rest = template.prompt_text(messages)
    if template.source.encode("a")[0] == template.source.bos_token_id:  # Ollama adds that one itself
        rest = rest.removeprefix(template.source.bos_token)
    texts = []
    for message in messages:
        before, found, rest = rest.partition(message.text)
        if not found:
            return None
        texts.append(before)
    return list(zip(pairwise([_START, *roles, _START]), [*texts, rest], strict=True))


def _literal(text: str) -> str:
    """As a string of Go's, so that neither Go nor the Modelfile reads anything into it."""
    escaped = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', "\\u0022")
    return f'{{{{ "{escaped}" }}}}'
