"""Which conversations a chat template takes, and how any other is put to it. It is asked with made-up ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edu_dist.common.errors import UserError
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER, Message, without_tools_replies

# From messages to a prompt's text. It raises `UserError` where the template refuses them.
Render = Callable[[Sequence[Message]], str]
_CALL = {"type": "function", "id": "call00001", "function": {"name": "find_kites", "arguments": {}}}
_CALL_AND_RESULT = [
    Message(USER, "Hello."),
    Message(ASSISTANT, "", tool_fields={"tool_calls": [_CALL]}),
    Message(TOOL, "None.", tool_fields={"tool_call_id": _CALL["id"]}),
]


@dataclass(frozen=True)
class Dialect:
    render: Render
    takes_system: bool
    takes_later_system: bool  # in its place
    takes_any_order: bool
    takes_silence: bool  # of the assistant
    needs_query: bool  # before any reply
    writes_names: bool
    writes_calls: bool

    @classmethod
    def of(cls, render: Render) -> "Dialect":
        return cls(
            render,
            takes_system=writes(render, _numbered(SYSTEM, USER)),
            takes_later_system=writes(render, _numbered(SYSTEM, SYSTEM, USER, ASSISTANT, SYSTEM, USER)),
            takes_any_order=writes(render, _numbered(ASSISTANT, ASSISTANT, USER, USER)),
            takes_silence=writes(render, [Message(USER, "Hello."), Message(ASSISTANT, ""), Message(USER, "Well?")]),
            needs_query=not (writes(render, _numbered(SYSTEM)) and writes(render, _numbered(ASSISTANT))),
            writes_names=writes(render, [Message(USER, "Hello.", name="Wren")], ["Wren"]),
            writes_calls=writes(render, _CALL_AND_RESULT, ["find_kites"]),
        )

    def with_tools_it_takes(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Where the template does not write a tool's result, the reply that rests on it is not learned."""
        if not any(message.role == TOOL or message.tool_fields for message in messages):
            return messages
        without_calls = (each if each.role == TOOL else each._replace(tool_fields=None) for each in messages)
        bare = [each for each, old in zip(without_calls, messages, strict=True) if old.role != ASSISTANT or old.is_turn]
        for attempt in (messages, bare) if self.writes_calls else (bare,):
            if self._writes_results(attempt):
                return attempt
        said = [each for each in without_tools_replies(messages) if each.role == SYSTEM or each.is_turn]
        return [message._replace(tool_fields=None) for message in said]

    def acceptable(self, messages: Sequence[Message]) -> list[Message]:
        """The messages themselves, as far as the template takes them."""
        messages = [self._with_name(message) if message.name else message for message in messages]
        opening = next((place for place, message in enumerate(messages) if message.role != SYSTEM), len(messages))
        system, turns = messages[:opening], messages[opening:]
        if not self.takes_later_system:
            system = [Message(SYSTEM, _paragraphs(*(message.text for message in system)))] if system else []
            turns = _with_instructions_as_queries(turns)
        if not self.takes_any_order:
            turns = _alternating(turns)
        if not self.takes_silence:
            turns = _without_silence(turns)
        if self.needs_query and not (turns and turns[0].role == USER):
            turns.insert(0, Message(USER, ""))
        if system and not self.takes_system:
            return _with_instructions_as_queries([*system, *turns])
        return [*system, *turns] or [Message(USER, "")]

    def label(self, message: Message) -> str:
        """What stands before a message's text, where the template would drop its name."""
        return f"{message.name}:" if message.name and message.is_turn and not self.writes_names else ""

    def _with_name(self, message: Message) -> Message:
        label = self.label(message)
        return message._replace(text=f"{label} {message.text}", name="") if label else message

    def _writes_results(self, messages: Sequence[Message]) -> bool:
        """A result may be written in any form, such as JSON, so a plain word stands in for each."""
        standing_in = [
            each._replace(text=f"Result{n}.") if each.role == TOOL else each for n, each in enumerate(messages)
        ]
        results = [message.text for message in standing_in if message.role == TOOL]
        return writes(self.render, self.acceptable(standing_in), results)


def writes(render: Render, messages: Sequence[Message], expected: Sequence[str] | None = None) -> bool:
    """Whether a template takes the messages, and writes their texts, or the expected ones, in order."""
    try:
        text = render(messages).lower()
    except UserError:
        return False
    position = 0
    for part in [message.text for message in messages] if expected is None else expected:
        position = text.find(part.lower(), position)
        if position < 0:
            return False
    return True


def _numbered(*roles: str) -> list[Message]:
    return [Message(role, f"Message{number}.") for number, role in enumerate(roles)]


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _with_instructions_as_queries(messages: Sequence[Message]) -> list[Message]:
    """A system message joins the user's turn that it stands beside, or becomes one."""
    result: list[Message] = []
    was_instruction = False
    for message in messages:
        is_instruction = message.role == SYSTEM
        if is_instruction:
            message = Message(USER, message.text)
        if (is_instruction or was_instruction) and result and result[-1].role == message.role == USER:
            message = message._replace(text=_paragraphs(result.pop().text, message.text))
        result.append(message)
        was_instruction = is_instruction
    return result


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Begins and ends with the user. Where one side speaks twice, the other says nothing in between."""
    result: list[Message] = []
    expected = USER
    for message in messages:
        if message.is_turn and not message.tool_fields:
            if message.role != expected:
                result.append(Message(expected, ""))
            expected = ASSISTANT if message.role == USER else USER
        result.append(message)
    return [*result, Message(USER, "")] if expected == USER else result


def _without_silence(messages: Sequence[Message]) -> list[Message]:
    """Where the assistant says nothing, the user's turns on either side become one."""
    result: list[Message] = []
    for message in messages:
        if result and result[-1].role == message.role == USER:
            result[-1] = result[-1]._replace(text=_paragraphs(result[-1].text, message.text))
        elif message.role != ASSISTANT or message.text or message.tool_fields:
            result.append(message)
    return result
