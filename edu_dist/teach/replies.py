"""The character's side of the conversations. The writer gets the fact as a hint, which the student never sees."""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from pydantic import BaseModel

from edu_dist.audit.tasks import is_usable
from edu_dist.character.records import Character
from edu_dist.common import yamlfile
from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request
from edu_dist.teach.filtering import ReplyFilter
from edu_dist.teach.prompts import Prompt
from edu_dist.text import prose

_ON_A_FACT = ("open", "true_premise", "false_premise", "user_fact")
_MAX_TOKENS = 40
_MOST_SENTENCES = 3
_YES_OR_NO = re.compile(r"(?:(?:yes|no|you(?:['’]re| are) (?:right|wrong|mistaken))[,.!]\s+)+", re.IGNORECASE)
_AI = re.compile(r"\b(?:AI|language model|chatbot)\b|人工智能")
_INSTRUCTION = "Speak in the first person, in the user's language. Give one or two short sentences, and no narration."


class _Instructions(BaseModel):
    instruction: str
    examples: list[tuple[str, str, str]]
    particulars: list[str] = []
    voice_alone: bool = False  # with the whole persona before it, a writer works a fact into every reply

    @property
    def has_hints(self) -> bool:
        return any(hint for _, hint, _ in self.examples)


@cache
def _instructions() -> dict[str, _Instructions]:
    stored = yamlfile.of_package("edu_dist.teach", "replies.yaml")
    return {kind: _Instructions.model_validate(each) for kind, each in stored.items()}


@dataclass
class ReplyWriter:
    character: Character
    examples: Sequence[str]  # of the character's own replies, to show its voice
    writer: Client
    reply_filter: ReplyFilter
    dropped: Counter[str] = field(default_factory=Counter)  # replies, by their fault

    def replies(self, prompts: Sequence[Prompt]) -> dict[Prompt, str]:
        """A prompt whose reply fails borrows one, or is asked once more, or is left out."""
        found = self._passing(
            [prompt for prompt in prompts if prompt.kind != "earlier" and not prompt.borrows], attempt=0
        )
        failed = [
            prompt for prompt in prompts if prompt not in found and prompt.kind != "earlier" and not prompt.borrows
        ]
        found |= self._passing([prompt for prompt in failed if not _spare_replies(prompt, found)], attempt=1)

        said = {prompt.text: prose.sentences(reply)[0] for prompt, reply in found.items()}
        again = [
            prompt._replace(fact=said[prompt.after])
            for prompt in prompts
            if prompt.kind == "earlier" and prompt.after in said
        ]
        found |= self._passing(again, attempt=0)

        spare = {prompt: _spare_replies(prompt, found) for prompt in prompts if prompt not in found}
        return found | {
            prompt: random.Random(prompt.text).choice(replies) for prompt, replies in spare.items() if replies
        }

    def _passing(self, prompts: Sequence[Prompt], attempt: int) -> dict[Prompt, str]:
        prompts = sorted(
            prompts, key=lambda prompt: prompt.kind
        )  # a server computes once what successive requests share
        requests = [self._request(prompt, attempt) for prompt in prompts]
        with Progress("writer, replies:", len(prompts)) as progress:
            answers = [each.text for each in self.writer.generate(requests, progress.advance, is_usable)]
        answers = [answer if is_usable(answer) else "" for answer in answers]
        replies = list(map(_fact_first, prompts, map(_whole_sentences, answers)))
        marked = zip(prompts, replies, self.reply_filter.faults(prompts, replies), strict=True)
        faults = [fault or self._fault_of_copying(prompt, reply) for prompt, reply, fault in marked]
        self.writer.forget(request for request, fault in zip(requests, faults, strict=True) if fault)
        self.dropped.update(filter(None, faults))
        return {prompt: reply for prompt, reply, fault in zip(prompts, replies, faults, strict=True) if not fault}

    def _fault_of_copying(self, prompt: Prompt, reply: str) -> str:
        """The judge passes such an addition, since no fact speaks against it."""
        said, given = prose.stems(reply), prose.stems(f"{self.character.persona} {prompt.text} {prompt.fact}")
        particulars = map(prose.stems, _instructions()[prompt.kind].particulars)
        is_copied = any(each <= said and not each <= given for each in particulars)
        return "takes a fact from the prompt's examples" if is_copied else ""

    def _request(self, prompt: Prompt, attempt: int) -> Request:
        instructions = _instructions()[prompt.kind]
        parts = [self._voice() if instructions.voice_alone else self.character.persona]
        if self.examples:
            parts.append("\n".join(["Your manner is that of these lines. Do not repeat them.", *self.examples]))
        messages = [Message(SYSTEM, "\n\n".join([*parts, f"{_INSTRUCTION} {instructions.instruction}"]))]
        for turn, hint, reply in instructions.examples:
            messages += [_turn(turn, hint), Message(ASSISTANT, reply)]
        messages.append(_turn(prompt.text, prompt.fact if instructions.has_hints else ""))
        return Request(messages, _MAX_TOKENS, attempt or None)

    def _voice(self) -> str:
        """The parts of the persona that gave no fact are its style and its instructions."""
        # Told never to say that it is an AI, and little else, a writer talks like one.
        parts = [part for part in self.character.unread if not _AI.search(part)]
        return "\n".join([f"You are {self.character.name or 'a person'}, a character in a story.", *parts])


def _spare_replies(prompt: Prompt, found: Mapping[Prompt, str]) -> list[str]:
    """Those of other prompts that fit: the corrections of its false claim, or else what simply states its fact."""
    if prompt.kind not in _ON_A_FACT:
        return []
    on_fact = {other: reply for other, reply in found.items() if other.fact == prompt.fact}
    corrections = [
        reply for other, reply in on_fact.items() if other.kind == "false_premise" and other.claim == prompt.claim
    ]
    return corrections or [reply for other, reply in on_fact.items() if other.kind in ("open", "true_premise")]


def _turn(text: str, hint: str) -> Message:
    return Message(USER, f"{text}\nHint: {hint}" if hint else text)


def _whole_sentences(answer: str) -> str:
    """The first few, without one that was cut off."""
    text = answer.strip().partition("\n")[0]
    if text.count('"') <= 2 and text.startswith('"'):
        text = text.replace('"', "")
    sentences = prose.sentences(text)[:_MOST_SENTENCES]
    if len(sentences) > 1 and not prose.is_finished(sentences[-1]):
        sentences.pop()
    return text[: text.rindex(sentences[-1]) + len(sentences[-1])] if sentences else ""


def _fact_first(prompt: Prompt, reply: str) -> str:
    """A writer opens with yes or no although it is told not to. That goes, if the rest still names the fact."""
    opening = _YES_OR_NO.match(reply)
    if not opening or not prose.stems(prompt.fact) & prose.stems(rest := reply[opening.end() :]):
        return reply
    return rest[0].upper() + rest[1:]
