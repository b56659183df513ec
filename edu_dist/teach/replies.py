"""The character's side of the lessons. The writer gets the true fact as a hint, which the student never sees."""

import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from pydantic import BaseModel

from edu_dist.audit.records import Character
from edu_dist.common import yamlfile
from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request
from edu_dist.teach.cues import Cue
from edu_dist.teach.marking import Marker
from edu_dist.text import prose

_ON_A_FACT = ("open", "true_premise", "false_premise", "user_fact")
_MAX_TOKENS = 40
_MOST_SENTENCES = 3
_YES_OR_NO = re.compile(r"(?:(?:yes|no|you(?:['’]re| are) (?:right|wrong|mistaken))[,.!]\s+)+", re.IGNORECASE)
_AI = re.compile(r"\b(?:AI|language model|chatbot)\b|人工智能")
_INSTRUCTION = "Speak in the first person, in the user's language. Give one or two short sentences, and no narration."


class _Prompt(BaseModel):
    instruction: str
    examples: list[tuple[str, str, str]]
    particulars: list[str] = []
    voice_alone: bool = False  # with the whole persona before it, a writer works a fact into every reply

    @property
    def has_hints(self) -> bool:
        return any(hint for _, hint, _ in self.examples)


@cache
def _prompts() -> dict[str, _Prompt]:
    stored = yamlfile.of_package("edu_dist.teach", "replies.yaml")
    return {kind: _Prompt.model_validate(prompt) for kind, prompt in stored.items()}


@dataclass
class ReplyWriter:
    character: Character
    examples: Sequence[str]  # of the character's own replies, to show its voice
    writer: Client
    marker: Marker
    dropped: Counter[str] = field(default_factory=Counter)  # replies, by their fault

    def replies(self, cues: Sequence[Cue]) -> dict[Cue, str]:
        """A cue whose reply fails borrows one, or is asked once more, or is left out."""
        found = self._passing([cue for cue in cues if cue.kind != "earlier" and not cue.borrows], attempt=0)
        failed = [cue for cue in cues if cue not in found and cue.kind != "earlier" and not cue.borrows]
        found |= self._passing([cue for cue in failed if not _spare_replies(cue, found)], attempt=1)

        said = {cue.text: prose.sentences(reply)[0] for cue, reply in found.items()}
        again = [cue._replace(fact=said[cue.after]) for cue in cues if cue.kind == "earlier" and cue.after in said]
        found |= self._passing(again, attempt=0)

        spare = {cue: _spare_replies(cue, found) for cue in cues if cue not in found}
        return found | {cue: random.Random(cue.text).choice(replies) for cue, replies in spare.items() if replies}

    def _passing(self, cues: Sequence[Cue], attempt: int) -> dict[Cue, str]:
        cues = sorted(cues, key=lambda cue: cue.kind)  # a server computes once what successive requests share
        with Progress("writer, replies:", len(cues)) as progress:
            answers = self.writer.generate([self._request(cue, attempt) for cue in cues], progress.advance)
        replies = list(map(_fact_first, cues, map(_whole_sentences, answers)))
        marked = zip(cues, replies, self.marker.faults(cues, replies), strict=True)
        faults = [fault or self._fault_of_copying(cue, reply) for cue, reply, fault in marked]
        self.dropped.update(filter(None, faults))
        return {cue: reply for cue, reply, fault in zip(cues, replies, faults, strict=True) if not fault}

    def _fault_of_copying(self, cue: Cue, reply: str) -> str:
        """The judge passes such an addition, since no fact speaks against it."""
        said, given = prose.stems(reply), prose.stems(f"{self.character.persona} {cue.text} {cue.fact}")
        particulars = map(prose.stems, _prompts()[cue.kind].particulars)
        is_copied = any(each <= said and not each <= given for each in particulars)
        return "takes a fact from the prompt's examples" if is_copied else ""

    def _request(self, cue: Cue, attempt: int) -> Request:
        prompt = _prompts()[cue.kind]
        parts = [self._voice() if prompt.voice_alone else self.character.persona]
        if self.examples:
            parts.append("\n".join(["Your manner is that of these lines. Do not repeat them.", *self.examples]))
        messages = [Message(SYSTEM, "\n\n".join([*parts, f"{_INSTRUCTION} {prompt.instruction}"]))]
        for turn, hint, reply in prompt.examples:
            messages += [_turn(turn, hint), Message(ASSISTANT, reply)]
        messages.append(_turn(cue.text, cue.fact if prompt.has_hints else ""))
        return Request(messages, _MAX_TOKENS, attempt or None)

    def _voice(self) -> str:
        """The parts of the persona that gave no fact are its style and its instructions."""
        # Told never to say that it is an AI, and little else, a writer talks like one.
        parts = [part for part in self.character.unread if not _AI.search(part)]
        return "\n".join([f"You are {self.character.name or 'a person'}, a character in a story.", *parts])


def _spare_replies(cue: Cue, found: Mapping[Cue, str]) -> list[str]:
    """Those of other cues that fit: the corrections of its false claim, or else what simply states its fact."""
    if cue.kind not in _ON_A_FACT:
        return []
    on_fact = {other: reply for other, reply in found.items() if other.fact == cue.fact}
    corrections = [
        reply for other, reply in on_fact.items() if other.kind == "false_premise" and other.claim == cue.claim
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


def _fact_first(cue: Cue, reply: str) -> str:
    """A writer opens with yes or no although it is told not to. That goes, if the rest still names the fact."""
    opening = _YES_OR_NO.match(reply)
    if not opening or not prose.stems(cue.fact) & prose.stems(rest := reply[opening.end() :]):
        return reply
    return rest[0].upper() + rest[1:]
