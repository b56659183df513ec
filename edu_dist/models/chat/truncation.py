"""From conversations to rows that fit the maximum lengths. Old turns go, and the persona stays."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from edu_dist.common.errors import TooLongError, UserError
from edu_dist.corpora.examples import Example
from edu_dist.corpora.fields.personas import lines
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, Message
from edu_dist.models.chat.conversation import Conversation
from edu_dist.models.chat.max_lengths import MaxLengths
from edu_dist.models.chat.row import ChatRow
from edu_dist.models.truncation import Truncation
from edu_dist.tokens.batch import Ids
from edu_dist.tokens.template import Template, Transcript
from edu_dist.tokens.tokenizer import Tokenizer

# Where a conversation is split, this share of each later row is kept for the turns before its first response.
_OVERLAP = 0.25
_FIRST_GUESS = 32


@dataclass(frozen=True)
class ChatTruncation(Truncation):
    """Every response's prompt has at most `max_context_tokens` tokens, in training as in replying."""

    max_context_tokens: int = field(kw_only=True)
    template: Template = field(kw_only=True)
    positions: int = field(kw_only=True)  # the most tokens that the model can read

    @classmethod
    def of(cls, template: Template, max_lengths: MaxLengths, positions: int) -> "ChatTruncation":
        return cls(
            template.tokenizer.markers,
            max_persona_tokens=max_lengths.persona,
            max_query_tokens=max_lengths.context,
            max_response_tokens=max_lengths.response,
            max_context_tokens=max_lengths.context,
            template=template,
            positions=positions,
        )

    def rows(self, tokenizer: Tokenizer, examples: Sequence[Example]) -> list[ChatRow]:
        rows = []
        for example in examples:
            with naming_origin(example.origin):
                whole = Conversation.of(self.template.dialect.with_tools_it_takes(example.conversation()))
                conversation = whole.with_replies(len(whole.replies) - 1, len(whole.replies))
                self._check_persona(conversation)
                rows.append(self.row(conversation))
        return rows

    def for_request(self, tokenizer: Tokenizer, example: Example, reply_tokens: int | None) -> "ChatTruncation":
        """The maximum lengths of training give way to the positions that the model has."""
        conversation = Conversation.of(example.conversation())
        reply = conversation.replies[-1]
        needed = self.template.prompt_length(conversation.prompt(conversation.query_start(reply), reply))
        if needed >= self.positions:
            raise TooLongError(
                f"This model's maximum context length is {self.positions:,} tokens, with its reply. The persona and "
                f"the last message alone have {needed:,}."
            )
        for_reply = min(reply_tokens or self.max_response_tokens, self.positions // 4)
        (row,) = self._with_context(max(self.positions - for_reply, needed)).rows(tokenizer, [example])
        return self._with_context(len(row.prompt))  # all else is the reply's

    def _with_context(self, tokens: int) -> "ChatTruncation":
        return replace(self, max_persona_tokens=tokens, max_query_tokens=tokens, max_context_tokens=tokens)

    def split(self, conversation: Conversation) -> list[tuple[int, int]]:
        """Runs of the replies, each of which fits one row. Refuses a persona that leaves no room."""
        replies = conversation.replies
        if not replies:
            return []
        self._check_persona(conversation)
        if self.is_whole(conversation):
            return [(0, len(replies))]
        self._check_room(conversation.with_replies(0, 1))

        runs = []
        done = 0
        count = _FIRST_GUESS
        while done < len(replies):
            start = conversation.query_start(replies[done])
            room = self.max_context_tokens if done == 0 else int(self.max_context_tokens * (1 - _OVERLAP))
            fits = partial(self._replies_fit, conversation, start, done, room)
            count = max(1, _most(len(replies) - done, fits, guess=count))
            runs.append((done, done + count))
            done += count
        return runs

    def is_whole(self, conversation: Conversation) -> bool:
        """Whether its last reply has all the turns before it."""
        last = conversation.replies[-1]
        prompt = conversation.prompt(0, last)
        if self.template.most_tokens(prompt) <= self.max_context_tokens:
            return True
        return last < self.max_context_tokens and self._fits(prompt, conversation.turns[last])

    def row(self, conversation: Conversation) -> ChatRow:
        """With as many of the turns before the first reply as fit. The replies are one run of `split`."""
        is_whole = self.is_whole(conversation)
        messages = conversation.window(0) if is_whole else self._latest_turns(conversation)
        transcripts = self.template.transcripts(messages, self.max_response_tokens)
        return ChatRow(messages, transcripts, is_cut=not is_whole or any(each.is_cut for each in transcripts))

    def with_rejected(self, row: ChatRow) -> ChatRow:
        """For a row of `Dialogue.as_preference`. The rejected reply gets the chosen one's truncated prompt."""
        *prompt, chosen = row.messages
        if not chosen.rejected:
            return row
        messages = [*prompt, chosen._replace(text=chosen.rejected)]
        (rejected,) = self.template.transcripts(messages, self.max_response_tokens)
        return row._replace(rejected=rejected)

    def _latest_turns(self, conversation: Conversation) -> list[Message]:
        turns, last = conversation.turns, conversation.replies[-1]
        query = conversation.query_start(conversation.replies[0])

        def whole_start(start: int) -> int:
            """Not in the middle of a call of a tool."""
            while start < query and (turns[start].role == TOOL or turns[start].tool_fields):
                start += 1
            return start

        def fits(count: int) -> bool:
            return self._fits(conversation.prompt(whole_start(query - count), last), turns[last])

        if not fits(0):
            return self._with_end_of_query(conversation)
        start = whole_start(query - _most(query, fits, guess=_FIRST_GUESS))
        if 0 < start < query and turns[start].role == ASSISTANT:
            start += 1  # so that the user still speaks first
        return conversation.window(start)

    def _with_end_of_query(self, conversation: Conversation) -> list[Message]:
        """For a first reply whose query is too long to be read whole."""
        self._check_room(conversation)
        first = conversation.replies[0]
        longest = max(
            (len(each.text) for each in conversation.turns[conversation.query_start(first) : first]), default=0
        )

        def fits(characters: int) -> bool:
            *prompt, reply = _shortened(conversation, characters)
            return self._fits(prompt, reply)

        return _shortened(conversation, _most(longest, fits, guess=_FIRST_GUESS))

    def _check_persona(self, conversation: Conversation) -> None:
        # A maximum length that is no lower than the context's adds nothing to it.
        if (
            self.max_persona_tokens >= self.max_context_tokens
            or self.template.most_tokens(conversation.persona) <= self.max_persona_tokens
        ):
            return
        sentences = [line for message in conversation.persona for line in lines(message.text)]
        tokens = sum(map(len, self.template.tokenizer.encode(sentences)))
        if tokens > self.max_persona_tokens:
            raise UserError(
                f"a persona has {tokens:,} tokens, and the maximum length is {self.max_persona_tokens:,}. "
                "Shorten it, or train with a higher data.max_persona_tokens."
            )

    def _check_room(self, conversation: Conversation) -> None:
        *prompt, reply = _shortened(conversation, 0)
        if not self._fits(prompt, reply):
            is_all = self.max_context_tokens >= self.positions - self.positions // 4
            way_out = "use a backbone with more positions" if is_all else "train with a higher data.max_context_tokens"
            raise UserError(
                f"a persona leaves no room for a turn in a context of {self.max_context_tokens:,} tokens. "
                f"Shorten it, or {way_out}."
            )

    def _replies_fit(self, conversation: Conversation, start: int, done: int, room: int, count: int) -> bool:
        last = conversation.replies[done + count - 1]
        return self.template.prompt_length(conversation.prompt(start, last), conversation.turns[last]) <= room

    def _fits(self, prompt: Sequence[Message], reply: Message) -> bool:
        return self.template.prompt_length(prompt, reply) <= self.max_context_tokens

    def filler(self, row: ChatRow) -> ChatRow:
        ids = np.array([self.markers.end] * 2)
        return ChatRow([], [Transcript("", ids, np.zeros((2, 2), np.int64), np.array([False, True]), 1, False)])

    def shown(self, row: ChatRow, tokenizer: Tokenizer) -> dict[str, str]:
        *earlier, reply = row.messages
        persona = " ".join(message.text for message in earlier if message.role == SYSTEM)
        query = next((message.text for message in reversed(earlier) if message.is_turn), "")
        return {"persona": persona, "query": query, "reference": reply.text}

    def context_ids(self, row: ChatRow) -> Ids:
        return row.prompt

    def targets(self, row: ChatRow) -> Ids:
        return np.concatenate([transcript.ids[transcript.scored] for transcript in row.transcripts])

    def target_count(self, row: ChatRow) -> int:
        return sum(int(transcript.scored.sum()) for transcript in row.transcripts)

    def scores_whole_response(self, row: ChatRow) -> bool:
        return not row.transcripts[-1].is_cut

    def length(self, row: ChatRow) -> int:
        """About: sequences before the last add little but their replies."""
        *others, last = row.sequences
        return len(last.ids) + sum(int(transcript.scored.sum()) for transcript in others)

    def is_cut(self, row: ChatRow) -> bool:
        return row.is_cut

    @property
    def longest_reply(self) -> int:
        return self.positions - self.max_context_tokens


@contextmanager
def naming_origin(origin: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if not origin:
            raise
        raise UserError(f"{origin}: {error}") from None


def _shortened(conversation: Conversation, characters: int) -> list[Message]:
    """From the first reply's query on, with only the end of each message before that reply."""
    first = conversation.replies[0]
    query = conversation.turns[conversation.query_start(first) : first]
    ends = [
        message._replace(text=message.text[max(len(message.text) - characters, 0) :], learned=False)
        for message in query
    ]
    return [*conversation.persona, *ends, *conversation.window(first)[len(conversation.persona) :]]


def _most(limit: int, fits: Callable[[int], bool], guess: int) -> int:
    """The highest count up to `limit` that fits, or 0. The search starts at the guess, since each try costs time."""
    fitting, too_many = 0, limit + 1
    tried = min(guess, limit)
    step = 1
    while fitting < tried < too_many:
        if fits(tried):
            fitting, tried = tried, tried + step
        else:
            too_many, tried = tried, tried - step
        step *= 2
    return fitting + bisect_left(range(fitting + 1, too_many), True, key=lambda count: not fits(count))
