"""One responder's conversation, in the parts that truncation deals with: the persona stays, and old turns may go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edu_dist.corpora.records import SYSTEM, Dialogue, Message
from edu_dist.tokens.template import Template


@dataclass(frozen=True)
class Conversation:
    persona: Sequence[Message]  # the system messages that open it
    turns: Sequence[Message]  # all the others
    replies: Sequence[int]  # the places among `turns` that are learned, in order

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Conversation":
        opening = next((place for place, message in enumerate(messages) if message.role != SYSTEM), len(messages))
        turns = messages[opening:]
        return cls(messages[:opening], turns, [place for place, message in enumerate(turns) if message.learned])

    @classmethod
    def all_of(cls, dialogue: Dialogue, template: Template) -> list["Conversation"]:
        """As the template takes them, which may leave one without a reply."""
        return [cls.of(template.dialect.with_tools_it_takes(view.messages)) for view in dialogue.views()]

    @property
    def characters(self) -> int:
        """Of the persona, and of the turns from its first reply's query to its last reply."""
        turns = self.turns[max(self.replies[0] - 1, 0) : self.replies[-1] + 1]
        return sum(len(message.text) + len(message.rejected) for message in (*self.persona, *turns))

    def with_replies(self, start: int, stop: int) -> "Conversation":
        return replace(self, replies=self.replies[start:stop])

    def prompt(self, start: int, reply: int) -> list[Message]:
        """The persona, and the turns from `start` up to the reply."""
        return [*self.persona, *self.turns[start:reply]]

    def window(self, start: int) -> list[Message]:
        """The same up to the last reply, and with it. Only `replies` are learned."""
        learned = set(self.replies)
        messages = list(self.persona)
        for place in range(start, self.replies[-1] + 1):
            message = self.turns[place]
            messages.append(message._replace(learned=place in learned) if message.learned else message)
        return messages

    def query_start(self, reply: int) -> int:
        """The turn that a reply answers. Calls of tools, their results and instructions may lie between the two."""
        start = max(reply - 1, 0)
        while start > 0 and (not self.turns[start].is_turn or self.turns[start].tool_fields):
            start -= 1
        return start
