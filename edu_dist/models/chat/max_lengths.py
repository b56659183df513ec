"""A chat model's maximum lengths: the user's, or else what the data needs and the backbone has."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edu_dist.config.schema import Data
from edu_dist.corpora.records import Dialogue, View
from edu_dist.models.chat.conversation import Conversation
from edu_dist.tokens.template import Template

LEAST_CONTEXT = 2048
LEAST_RESPONSE = 512
_ROOM_FOR_TURNS = 1024  # beside the longest persona


class MaxLengths(NamedTuple):
    """In tokens."""

    persona: int
    context: int  # a response's whole prompt
    response: int


class Needs(NamedTuple):
    """The longest in some data, in tokens, as far as that changes a maximum length."""

    persona: int = 0  # with what the template adds to it
    response: int = 0

    @classmethod
    def of(cls, dialogues: Iterable[Dialogue], template: Template, positions: int) -> "Needs":
        """Most texts are too short to change a maximum length, and are not tokenized."""
        persona = 0
        response = min(LEAST_RESPONSE, positions // 8)
        for conversation in (Conversation.of(view.messages) for view in _views(dialogues)):
            if template.most_tokens(conversation.persona) > max(persona, min(_ROOM_FOR_TURNS, positions // 2)):
                persona = max(persona, template.prompt_length(conversation.persona))
            replies = [conversation.turns[reply] for reply in conversation.replies]
            for text in (text for reply in replies for text in (reply.text, reply.rejected) if text):
                if template.most_reply_tokens(text) > response:
                    response = max(response, template.reply_length(text))
        return cls(persona, response)


def _views(dialogues: Iterable[Dialogue]) -> Iterator[View]:
    for dialogue in dialogues:
        yield from dialogue.views()
        if dialogue.has_rejected:  # a chosen reply that an earlier row has is in no other view
            yield from dialogue.as_preference().views()


def fitted(data: Data, positions: int, needs: Needs) -> MaxLengths:
    context = data.max_context_tokens or max(LEAST_CONTEXT, needs.persona + _ROOM_FOR_TURNS)
    response = data.max_response_tokens or max(LEAST_RESPONSE, needs.response)
    max_lengths = MaxLengths(data.max_persona_tokens or context, context, response)
    # Where the backbone has too few positions for both, responses get a quarter. Long ones take more from the turns,
    # and a long persona takes from them.
    share = positions // 4
    if not data.max_response_tokens:
        beside_persona = positions - needs.persona - positions // 8
        share = min(max(share, needs.response), max(beside_persona, min(needs.response, positions // 8), 2))
    return within(positions, max_lengths, share)


def within(positions: int, max_lengths: MaxLengths, response_share: int | None = None) -> MaxLengths:
    if max_lengths.context + max_lengths.response <= positions:
        return max_lengths
    context = min(max_lengths.context, positions - (response_share or positions // 4))
    return MaxLengths(max_lengths.persona, context, min(max_lengths.response, positions - context))
