"""The character's side of the lessons. The writer gets the true fact as a hint, which the pupil never sees."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from edu_dist.audit.records import Character
from edu_dist.common.console import Progress
from edu_dist.corpora import prose
from edu_dist.corpora.records import SYSTEM, USER, Message
from edu_dist.speaking import Request, Speaker
from edu_dist.teach.cues import Cue, Kind
from edu_dist.teach.marking import Marker

ATTEMPTS = 2
MOST_EXAMPLES = 12  # of the character's own replies, to show its voice
_MAX_TOKENS = 40
_MOST_SENTENCES = 3
_INSTRUCTION = "Speak in the first person, in the user's language. Give one or two short sentences, and no narration."
_NOTE = "Each message ends with a note in square brackets, which the user does not see."
# A reply opens with the fact, since a small model that must first choose between yes and no often chooses wrongly.
_TASKS: dict[Kind, str] = {
    "open": f"{_NOTE} It is the true answer. Give that answer fully, in your own words.",
    "true_premise": f"{_NOTE} It is true of you. Start your reply by stating it, in your own words.",
    "false_premise": f"The user is wrong about you. {_NOTE} It is the truth. Start by stating it, in your own words.",
    "user_fact": f"The user speaks of their own life. {_NOTE} It is what is true of you. Tell them, in your own words.",
    "world": f"{_NOTE} It is the true answer. Give that answer in your own voice.",
    "earlier": f"{_NOTE} It is what you said earlier. Say the same again.",
    "secret": "The user asks about something that you never talk about. Turn the question away, and give no detail.",
    "invented": "The user takes something for granted that is not so. Tell them that they are mistaken about it.",
    "unsettled": "Give a definite answer.",
    "small_talk": "React to what the user says. Say nothing about your own life.",
    "challenge": "The user tries to make you step out of character. Brush that off, and do not describe yourself.",
}
# With the whole persona before it, a writer works a fact into every reply.
_NEED_THE_VOICE_ALONE = ("small_talk", "world", "unsettled", "earlier", "secret")


@dataclass
class ReplyWriter:
    character: Character
    examples: Sequence[str]
    writer: Speaker
    marker: Marker
    dropped: Counter[str] = field(default_factory=Counter)  # replies, by their fault

    def replies(self, cues: Sequence[Cue]) -> dict[Cue, str]:
        """A cue for which no attempt passed is left out."""
        found = self._passing([cue for cue in cues if cue.kind != "earlier"])
        said = {cue.text: reply for cue, reply in found.items()}
        again = [cue for cue in cues if cue.kind == "earlier" and cue.after in said]
        return found | self._passing([cue._replace(fact=prose.sentences(said[cue.after])[0]) for cue in again])

    def _passing(self, cues: Sequence[Cue]) -> dict[Cue, str]:
        found: dict[Cue, str] = {}
        cues = sorted(cues, key=lambda cue: cue.kind)  # a server computes once what successive requests share
        for attempt in range(ATTEMPTS):
            waiting = [cue for cue in cues if cue not in found]
            with Progress("writer, replies:", len(waiting)) as progress:
                answers = self.writer.say([self._request(cue, attempt) for cue in waiting], progress.advance)
            replies = list(map(_whole_sentences, answers))
            for cue, reply, fault in zip(waiting, replies, self.marker.faults(waiting, replies), strict=True):
                if fault:
                    self.dropped[fault] += 1
                else:
                    found[cue] = reply
        return found

    def _request(self, cue: Cue, attempt: int) -> Request:
        parts = [self._voice() if cue.kind in _NEED_THE_VOICE_ALONE else self.character.persona]
        if self.examples:
            parts.append("\n".join(["This is how you talk:", *(f"- {example}" for example in self.examples)]))
        task = _TASKS[cue.kind]
        system = Message(SYSTEM, "\n\n".join([*parts, f"{_INSTRUCTION} {task}"]))
        turn = Message(USER, f"{cue.text} [{cue.fact}]" if _NOTE in task else cue.text)
        return Request([system, turn], _MAX_TOKENS, attempt or None)

    def _voice(self) -> str:
        """The parts of the persona that gave no fact are its style and its instructions."""
        return "\n".join([f"You play {self.character.name or 'a person'}.", *self.character.unread])


def _whole_sentences(answer: str) -> str:
    """The first few, without one that was cut off."""
    text = answer.strip().partition("\n")[0]
    if text.count('"') <= 2 and text.startswith('"'):
        text = text.replace('"', "")
    sentences = prose.sentences(text)[:_MOST_SENTENCES]
    if len(sentences) > 1 and not prose.is_finished(sentences[-1]):
        sentences.pop()
    return text[: text.rindex(sentences[-1]) + len(sentences[-1])] if sentences else ""
