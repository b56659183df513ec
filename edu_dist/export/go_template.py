"""A chat template for Ollama, whose templates are Go's and not Jinja.

It is made from the joints of the model's template: the texts that it writes between a message of one role and the next.
"""

import json
from collections.abc import Sequence
from itertools import pairwise

from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.tokens import notes
from edu_dist.tokens.template import Template

_EDGE = ""  # in place of a role, at the prompt's start and end
# Between them, these have every role after every other that can precede it. Ollama joins two turns of one role.
_ORDERS = ([USER, ASSISTANT, USER], [ASSISTANT, USER], [SYSTEM, USER], [SYSTEM, ASSISTANT, USER])
_LONGER_ORDERS = ([SYSTEM, *[USER, ASSISTANT] * 2, USER], [SYSTEM, *[ASSISTANT, USER] * 2])
_IS_LAST_TURN = "(eq (len (slice $.Messages $place)) 1)"

Joints = dict[tuple[str, str], str]  # under the roles before and after


def of(template: Template) -> str | None:
    """None if what stands between two messages depends on more than their roles."""
    for system_is_late in (False, True):  # some of Mistral's write the system message before the last turn
        if joints := _joints(template, system_is_late):
            return _written(joints, system_is_late) + (_hiding_notes() if template.looks_up else "")
    return None


def _written(joints: Joints, system_is_late: bool) -> str:
    def joint_before(role: str) -> str:
        cases = [(before, text) for (before, after), text in joints.items() if after == role]
        return "".join(_if(f'eq $before "{before}"', _literal(text)) for before, text in cases)

    system = joint_before(SYSTEM) + '{{ $.System }}{{ $before = "system" }}'
    turn = [
        _if(f"and $.System {_IS_LAST_TURN}", system) if system_is_late else "",
        *(_if(f'eq .Role "{role}"', joint_before(role)) for role in (USER, ASSISTANT)),
        "{{ .Content }}{{ $before = .Role }}",
    ]
    parts = [
        '{{ $before := "" }}',
        "" if system_is_late else _if(".System", system),
        "{{ range $place, $_ := .Messages }}",
        _if('or (eq .Role "user") (eq .Role "assistant")', "".join(turn)),
        "{{ end }}",
        joint_before(_EDGE),
    ]
    return "".join(parts)


def _hiding_notes() -> str:
    """Ollama keeps reasoning out of a reply only if the template shows its markers, though it need never write them.

    When it is asked for no reasoning, it keeps nothing out. The prompt then ends with an empty note.
    """
    markers = _if("false", notes.OPENS + "{{ .Thinking }}" + notes.CLOSES)
    empty_note = _if("and .IsThinkSet (not .Think)", _literal(notes.written("")))
    return "{{ range .Messages }}" + markers + "{{ end }}" + empty_note


def _joints(template: Template, system_is_late: bool) -> Joints | None:
    joints: Joints = {}
    for roles in (*_ORDERS, *_LONGER_ORDERS):
        found = _joints_of_conversation(template, roles, system_is_late)
        if not found or any(joints.setdefault(pair, text) != text for pair, text in found):
            return None
    return joints


def _joints_of_conversation(
    template: Template, roles: Sequence[str], system_is_late: bool
) -> list[tuple[tuple[str, str], str]] | None:
    messages = [Message(role, f"{place}7, {place}9.") for place, role in enumerate(roles, 1)]
    rest = template.prompt_text(messages)
    if template.engine_adds_bos():
        rest = rest.removeprefix(template.source.bos_token)
    if system_is_late and roles[0] == SYSTEM:
        messages = [*messages[1:-1], messages[0], messages[-1]]
    texts = []
    for message in messages:
        before, found, rest = rest.partition(message.text)
        if not found:
            return None
        texts.append(before)
    pairs = pairwise([_EDGE, *(message.role for message in messages), _EDGE])
    return list(zip(pairs, [*texts, rest], strict=True))


def _if(condition: str, body: str) -> str:
    return "{{ if " + condition + " }}" + body + "{{ end }}"


def _literal(text: str) -> str:
    """As a string of Go's, so that neither Go nor the Modelfile reads anything into it."""
    escaped = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', "\\u0022")
    return f'{{{{ "{escaped}" }}}}'
