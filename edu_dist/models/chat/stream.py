"""Shards as a chat model reads them: a row for each conversation and responder, in place of one for each response."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edu_dist.common.console import Progress
from edu_dist.common.wording import counted
from edu_dist.corpora.records import Dialogue
from edu_dist.models.chat.conversation import Conversation
from edu_dist.models.chat.row import ChatRow
from edu_dist.models.chat.truncation import ChatTruncation, naming_origin
from edu_dist.shards.conversations import from_line
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream

_LONGEST_KEPT = 16


@dataclass
class Survey:
    """A split's rows depend on truncation and the template, so no manifest can list them. It is read through once."""

    preferences: bool = False  # whether a dialogue with a rejected reply is read as a pair
    # For each block, (rows, 4): the dialogue, which of its conversations, and the start and stop of their replies.
    blocks: list[NDArray[np.int32]] = field(default_factory=list)
    conversations: int = 0
    too_long: int = 0  # conversations
    responses: int = 0
    cut_responses: int = 0
    after_tools: int = 0  # responses that are left out
    longest: list[Conversation] = field(default_factory=list)  # of rows, by characters, since tokens take long

    def add(self, dialogue: Dialogue, truncation: ChatTruncation) -> list[tuple[tuple[int, int, int], Conversation]]:
        """Counts it, and returns what each of its rows holds, with where that lies in the dialogue."""
        template, max_length = truncation.template, truncation.max_response_tokens
        dialogue = self.as_read(dialogue)
        rows = []
        self.after_tools += sum(message.learned for message in dialogue.messages)
        for number, conversation in enumerate(Conversation.all_of(dialogue, template)):
            with naming_origin(dialogue.origin):
                runs = truncation.split(conversation)
            rows += [((number, *run), conversation.with_replies(*run)) for run in runs]
            texts = [conversation.turns[reply].text for reply in conversation.replies]
            self.conversations += 1
            self.too_long += len(runs) > 1 or (len(runs) == 1 and not truncation.is_whole(conversation))
            self.responses += len(texts)
            self.after_tools -= len(texts)
            if self.preferences:
                rejected = list(filter(None, (conversation.turns[reply].rejected for reply in conversation.replies)))
                self.responses += len(rejected)
                texts += rejected
            long_texts = [text for text in texts if template.most_reply_tokens(text) > max_length]
            self.cut_responses += sum(template.reply_length(text) > max_length for text in long_texts)
        self.longest += [conversation for _, conversation in rows]
        if len(self.longest) > 2 * _LONGEST_KEPT:
            self.longest = self.longest_first()
        return rows

    def as_read(self, dialogue: Dialogue) -> Dialogue:
        return dialogue.as_preference() if self.preferences else dialogue

    def row(self, conversation: Conversation, truncation: ChatTruncation) -> ChatRow:
        """Of what `add` returned."""
        row = truncation.row(conversation)
        return truncation.with_rejected(row) if self.preferences else row

    def longest_first(self) -> list[Conversation]:
        return heapq.nlargest(_LONGEST_KEPT, self.longest, key=lambda each: each.characters)

    def losses(self, truncation: ChatTruncation) -> Iterator[str]:
        if self.cut_responses:
            yield (
                f"{self.cut_responses:,} of {counted(self.responses, 'response')} cut at "
                f"{truncation.max_response_tokens:,} tokens, with no end token learned"
            )
        if self.too_long:
            yield (
                f"{self.too_long:,} of {counted(self.conversations, 'conversation')} longer than "
                f"{truncation.max_context_tokens:,} tokens, where later responses lose the earliest turns"
            )
        if self.after_tools:
            yield f"{counted(self.after_tools, 'response')} not learned: the template takes no tool results"


@lru_cache(maxsize=16)
def survey(
    shards: ShardSet, split: str, max_dialogues: int | None, truncation: ChatTruncation, preferences: bool
) -> Survey:
    found = Survey(preferences)
    with Progress(f"reading {split}:") as progress:
        for address in shards.addresses(split, max_dialogues):
            lines = shards.lines(address)[: max_dialogues and max_dialogues - address.first_dialogue]
            rows = []
            for index, dialogue in enumerate(map(from_line, lines)):
                rows += [(index, *place) for place, _ in found.add(dialogue, truncation)]
                progress.update(address.first_dialogue + index + 1, "dialogues")
            found.blocks.append(np.array(rows, np.int32))
    return found


class ConversationStream(Stream):
    unit = "conversations"  # as each responder sees them; one that is too long counts for each of its parts

    def __init__(
        self,
        shards: ShardSet,
        split: str,
        seed: int,
        max_dialogues: int | None,
        truncation: ChatTruncation,
        preferences: bool = False,
    ) -> None:
        self._truncation = truncation
        self._survey = survey(shards, split, max_dialogues, truncation, preferences)
        super().__init__(shards, split, seed, max_dialogues)

    def _block_size(self, index: int) -> int:
        return len(self._survey.blocks[index])

    def _read(self, index: int) -> Callable[[int], ChatRow]:
        lines = self._shards.lines(self._addresses[index])

        @lru_cache(maxsize=1)  # a long dialogue gives many rows
        def conversations(dialogue: int) -> list[Conversation]:
            return Conversation.all_of(self._survey.as_read(from_line(lines[dialogue])), self._truncation.template)

        def row(place: int) -> ChatRow:
            dialogue, number, start, stop = self._survey.blocks[index][place].tolist()
            return self._survey.row(conversations(dialogue)[number].with_replies(start, stop), self._truncation)

        return row
