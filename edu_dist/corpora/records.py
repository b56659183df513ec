"""What every reader yields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"
LABELS = (ENTAILMENT, NEUTRAL, CONTRADICTION)
QUESTIONS = "questions"  # the split that holds what `prepare --questions` makes
SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
# What the layouts with named fields are read from, whatever file holds them. Keys are in lower case.
FieldRows = Iterator[dict[str, Any]]


class Message(NamedTuple):
    role: str
    text: str
    speaker: int = 0  # who says it; of a system message, whom it instructs
    learned: bool = False
    persona: tuple[str, ...] = ()  # of a learned message: its speaker's so far, as sentences
    name: str = ""
    tool_fields: Mapping[str, Any] | None = None  # `tool_calls`, or a result's `tool_call_id`, as templates take them
    candidates: tuple[str, ...] = ()  # for Hits@1
    negatives: tuple[str, ...] = ()  # for CVAE-T
    # A reply over which this one was chosen. If an earlier row has this one too, only that row's is `learned`.
    rejected: str = ""
    lookup: str = ""  # under `model.lookup`, the hidden note that is learned before this reply

    @property
    def is_turn(self) -> bool:
        """Whether somebody says it, unlike an instruction, a bare call of a tool, or a tool's result."""
        return self.role != SYSTEM and self.role != TOOL and bool(self.text or not self.tool_fields)


class Pair(NamedTuple):
    """A response as the papers' models take it: its history is the turns before it."""

    turn: int
    place: int  # among the messages
    message: Message


class View(NamedTuple):
    """A conversation as one responder sees it, up to their last reply. They are the assistant, and others the user."""

    messages: list[Message]
    replies: dict[int, int]  # each reply's place here, under its place in the dialogue


@dataclass
class Dialogue:
    """One conversation. A chat model reads its `views`, and the papers' models its `pairs`."""

    messages: list[Message] = field(default_factory=list)
    origin: str = field(default="", compare=False)  # its file and line

    @classmethod
    def of_turns(
        cls, turns: Sequence[str], personas: Mapping[int, tuple[str, ...]], speakers: Sequence[int] | None = None
    ) -> "Dialogue":
        """The turns under whose numbers `personas` has one are learned. By default, two speakers take turns."""
        messages = []
        for turn, text in enumerate(turns):
            speaker = turn % 2 if speakers is None else speakers[turn]
            if turn in personas:
                messages.append(Message(ASSISTANT, text, speaker, True, personas[turn]))
            else:
                messages.append(Message(USER, text, speaker))
        return cls(messages)

    @classmethod
    def of_exchanges(cls, turns: Sequence[str], persona: tuple[str, ...]) -> "Dialogue":
        """Queries and responses in turn."""
        return cls.of_turns(turns, dict.fromkeys(range(1, len(turns), 2), persona))

    @classmethod
    def of_statement(cls, premise: str, hypothesis: str) -> "Dialogue":
        """An NLI row as models train on it: a persona, and a response to nothing."""
        return cls.of_turns([hypothesis], {0: (premise,)})

    @property
    def has_replies(self) -> bool:
        return any(message.learned or message.rejected for message in self.messages)

    @property
    def has_rejected(self) -> bool:
        return any(message.rejected for message in self.messages)

    def as_preference(self) -> "Dialogue":
        """As `loss.preference` reads it: the turns before a chosen reply are only its prompt."""
        if not self.has_rejected:
            return self
        return Dialogue([message._replace(learned=bool(message.rejected)) for message in self.messages], self.origin)

    @property
    def spoken(self) -> list[Message]:
        return [message for message in self.messages if message.is_turn]

    @property
    def turns(self) -> list[str]:
        return [message.text for message in self.messages if message.is_turn]

    @property
    def pairs(self) -> list[Pair]:
        """A pair has no room for a tool's result, so a reply that rests on one is none."""
        pairs = []
        turn = 0
        for place, message in enumerate(without_tools_replies(self.messages)):
            if message.learned:
                pairs.append(Pair(turn, place, message))
            turn += message.is_turn
        return pairs

    def views(self) -> list[View]:
        """One for each responder. A speaker whose persona changes, with no system message to say so, has several."""
        instructed = set()
        groups: dict[tuple[int, tuple[str, ...]], list[int]] = {}
        for place, message in enumerate(self.messages):
            if message.role == SYSTEM:
                instructed.add(message.speaker)
            elif message.learned:
                persona = () if message.speaker in instructed else message.persona
                groups.setdefault((message.speaker, persona), []).append(place)
        return [self._view(speaker, persona, places) for (speaker, persona), places in groups.items()]

    def _view(self, speaker: int, persona: tuple[str, ...], places: list[int]) -> View:
        view = View([Message(SYSTEM, "\n".join(persona), speaker)] if persona else [], {})
        learned = set(places)
        # The assistant's name says something only where it plays several characters.
        own_names = {message.name for message in self.spoken if message.speaker == speaker}
        for place, message in enumerate(self.messages[: places[-1] + 1]):
            is_own = message.speaker == speaker
            if message.role == SYSTEM and not is_own:
                continue
            if message.role in (USER, ASSISTANT):
                name = "" if is_own and len(own_names) == 1 else message.name
                message = message._replace(role=ASSISTANT if is_own else USER, learned=place in learned, name=name)
            if place in learned:
                view.replies[place] = len(view.messages)
            view.messages.append(message)
        return view

    def examples(self) -> Iterator[dict[str, Any]]:
        turns = self.turns
        with_repeats = [message._replace(learned=True) if message.rejected else message for message in self.messages]
        for turn, _, message in Dialogue(with_repeats).pairs:
            example = {"persona": list(message.persona), "history": turns[:turn], "response": message.text}
            yield example | {"rejected": message.rejected} if message.rejected else example


def without_tools_replies(messages: Sequence[Message]) -> Iterator[Message]:
    """With nothing learned between a tool's result and the user's next turn.

    A model that learns such a reply without reading the result learns to invent.
    """
    after_result = False
    for message in messages:
        if message.role == TOOL or message.role == USER:
            after_result = message.role == TOOL
        yield message._replace(learned=False) if after_result else message


@dataclass
class Inference:
    """One NLI row."""

    premise: str
    hypothesis: str
    label: str

    def examples(self) -> Iterator[dict[str, Any]]:
        yield {"premise": self.premise, "hypothesis": self.hypothesis, "label": self.label}
