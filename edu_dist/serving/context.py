"""Fitting a request into a model's context. Old turns go; the last message is read whole, or refused."""

from copy import copy
from dataclasses import replace

from edu_dist.corpora.examples import Example
from edu_dist.models.chat.conversation import Conversation
from edu_dist.models.chat.framing import ChatFraming
from edu_dist.serving.errors import too_long
from edu_dist.trained.bundle import Bundle


def framed_for(example: Example, loaded: Bundle, length: int | None) -> Bundle:
    """The same weights. A chat model's caps in training give way to the positions that it has."""
    framing = loaded.model.framing
    if not isinstance(framing, ChatFraming):
        if loaded.count_cut([Example((), example.history[-1:])]):
            raise too_long(f"The last message is too long for this model: {framing.describe_caps()}.")
        return loaded

    conversation = Conversation.of(example.conversation())
    reply = conversation.replies[-1]
    needed = framing.template.prompt_length(conversation.prompt(conversation.query_start(reply), reply))
    if needed >= framing.positions:
        raise too_long(
            f"This model's maximum context length is {framing.positions:,} tokens, with its reply. The persona and the "
            f"last message alone have {needed:,}."
        )
    for_reply = min(length or framing.response_cap, framing.positions // 4)
    (row,) = _with_context(loaded, max(framing.positions - for_reply, needed)).rows([example])
    return _with_context(loaded, len(row.prompt))  # all else is the reply's


def _with_context(loaded: Bundle, tokens: int) -> Bundle:
    model = copy(loaded.model)
    model.framing = replace(model.framing, persona_cap=tokens, query_cap=tokens, context_cap=tokens)
    return replace(loaded, model=model)
