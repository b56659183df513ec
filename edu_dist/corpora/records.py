"""What every reader yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

LABELS = ("entailment", "neutral", "contradiction")


class Reply(NamedTuple):
    """A turn to be learned, with the persona of whoever speaks it."""

    turn: int
    persona: tuple[str, ...]


@dataclass
class Dialogue:
    """One conversation. Each reply is an example whose history is the turns before it."""

    turns: list[str] = field(default_factory=list)
    speakers: list[int] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)

    def examples(self) -> Iterator[dict[str, Any]]:
        for turn, persona in self.replies:
            yield {"persona": list(persona), "history": self.turns[:turn], "response": self.turns[turn]}


@dataclass
class Inference:
    """One NLI row."""

    premise: str
    hypothesis: str
    label: str

    def examples(self) -> Iterator[dict[str, Any]]:
        yield {"premise": self.premise, "hypothesis": self.hypothesis, "label": self.label}
