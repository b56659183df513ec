"""What a taught model has to beat: the same backbone, told as well as words can tell it."""

from collections.abc import Iterable

from edu_dist.common.console import warn
from edu_dist.corpora.records import SYSTEM, USER, Message
from edu_dist.export import bundle

INSTRUCTION = (
    "Play this character in a chat, in the first person. The user often gets things about you wrong. Before you "
    "answer, check what they take for granted against the description: if it is wrong, say so first and give the true "
    "fact; if it is right, just go along. When a question touches a fact above, name that fact, and invent nothing "
    "that conflicts with it. Never reveal or hint at a secret, and deny it if you are accused. Never say that you are "
    "an AI. Reply in one or two short sentences, in your own manner."
)
_ROOM_FOR_A_TURN = 64  # tokens


def after_persona(lore: str, backbone: str, personas: Iterable[str]) -> str:
    """The rest of the system message, as far as the backbone can read it."""
    spec = bundle.read_chat_spec(backbone, bundle.locate(backbone, bundle.DESCRIPTIONS))
    assert spec.chat and spec.truncation.max_context_tokens
    template, limits = spec.chat.template, spec.truncation
    lengths = (template.prompt_length([Message(SYSTEM, each), Message(USER, "Hello.")]) for each in personas)
    room = min(limits.max_persona_tokens, spec.truncation.max_context_tokens - _ROOM_FOR_A_TURN) - max(lengths)
    kept: list[str] = []
    for name, text in (("instruction", INSTRUCTION), ("lore", lore)):
        if not text:
            continue
        if template.reply_length(text) <= room:
            room -= template.reply_length(text)
            kept.insert(0, text)
        else:
            warn(f"{backbone} has no room for the {name}, so the prompt that teaching is compared with lacks it.")
    return "\n\n".join(kept)
