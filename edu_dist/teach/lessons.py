"""From a character, or a world, to its training conversations. It reads and writes no file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from edu_dist.audit.lore import Lore
from edu_dist.audit.script import Script
from edu_dist.character.records import KIND_NAMES, Fact, Profile
from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.inference import Client
from edu_dist.judges.judge import Judge
from edu_dist.processes.hardware import release_freed_memory
from edu_dist.teach import conversations, lore_facts
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.filtering import ReplyFilter
from edu_dist.teach.held_out import HeldOut
from edu_dist.teach.replies import Lesson, ReplyWriter
from edu_dist.teach.turns import Turn, TurnWriter, rounds_for
from edu_dist.text import prose

_MOST_EXAMPLES = 6
_LONGEST_EXAMPLE = 300  # characters


@dataclass
class Written:
    for_training: list[Conversation]
    for_validation: list[Conversation] = field(default_factory=list)
    exchanges: Counter[str] = field(default_factory=Counter)  # that were kept, by kind
    dropped: Counter[str] = field(default_factory=Counter)  # the writer's replies, by their fault
    own_replies: int = 0  # exchanges whose reply is the student's
    needless: set[Turn] = field(default_factory=set)  # on which the student needs no lesson


@dataclass
class LessonWriter:
    writer: Client
    judge: Judge
    student: Client | None

    def of_character(self, profile: Profile, own: Sequence[Conversation], is_our_world: bool) -> Written:
        """`own` are the user's conversations of it, which show the voice and are trained on too."""
        persona, facts = profile.character.persona, facts_of(profile)
        held_out = _held_out([profile])  # its own alone: what is false of one character may be true of the next
        rounds = rounds_for(self.writer.name) if self.student else 1  # more turns find more of its mistakes
        turn_writer = TurnWriter(prose.language_of(persona), self.writer, self.judge, held_out, rounds)
        turns = turn_writer.of_character(facts, profile.probes)
        turns += [] if is_our_world else turn_writer.on_earth(persona)
        written = Written(list(own))
        lessons = self._answered(profile, turns, _examples(own, facts), written)

        open_facts = [each.fact for each in facts if not each.secret]
        self._check_coverage(profile.character.name or "the character", open_facts, turns, lessons, written)
        for_training, written.for_validation = conversations.held_back(lessons, persona)
        written.for_training += conversations.arranged(for_training, persona)
        return written

    def of_lore(self, lore: Lore, cast: Sequence[Profile]) -> Written:
        """Its turns are dealt out among the characters, so the lore is taught once, and belongs to none of them."""
        held_out = _held_out(cast)
        held_out.add_probes(lore.probes, "")
        turn_writer = TurnWriter(prose.language_of(cast[0].character.persona), self.writer, self.judge, held_out)
        facts = lore_facts.to_teach(lore, self.writer, self.judge)
        turns = turn_writer.of_lore(facts)
        written = Written([])
        lessons = []
        for place, profile in enumerate(cast):
            dealt = turns[place :: len(cast)]
            # Without as many turns on its own life, a student answers every question from the lore.
            dealt += turn_writer.on_own_life(facts_of(profile), most=len(dealt))
            own = self._answered(profile, dealt, [], written, with_needless=True)
            written.for_training += conversations.arranged(own, profile.character.persona)
            lessons += own
        self._check_coverage("the lore", facts, turns, lessons, written)
        return written

    def _answered(
        self,
        profile: Profile,
        turns: Sequence[Turn],
        examples: list[str],
        written: Written,
        with_needless: bool = False,
    ) -> list[Lesson]:
        """Adds to the counts in `written`."""
        release_freed_memory()  # the writer, the student and the judge are all loaded here
        reply_filter = ReplyFilter(profile.character, facts_of(profile), examples, self.judge)
        reply_writer = ReplyWriter(profile.character, self.writer, self.student, reply_filter, written.dropped)
        lessons = reply_writer.lessons(turns, with_needless)
        written.exchanges.update(lesson.turn.kind for lesson in lessons)
        written.own_replies += reply_writer.own_replies
        written.needless |= reply_writer.needless
        return lessons

    def _check_coverage(
        self, name: str, facts: Sequence[str], turns: Sequence[Turn], lessons: Sequence[Lesson], written: Written
    ) -> None:
        answered = {*(lesson.turn for lesson in lessons), *written.needless}
        taught = {turn.fact for turn in answered}
        lost_kinds = {turn.kind for turn in turns} - {turn.kind for turn in answered}
        # Without turns that call for no fact, a model answers every turn with one.
        if taught.isdisjoint(facts) or "invitation" in lost_kinds:
            topic = "its facts" if taught.isdisjoint(facts) else "small talk"
            faults = "; ".join(f"{count} {fault}" for fault, count in written.dropped.most_common())
            cause = f"Its replies were dropped: {faults}" if faults else "It wrote no usable turn"
            raise UserError(
                f"the writer, {self.writer.name}, gave {name} no lesson on {topic}. {cause}. Its last answer was "
                f"{self.writer.last_reply.quoted()}. Run the command again, or try another --writer."
            )
        for fact in facts:
            if fact not in taught:
                warn(f"{name} has no lesson on {fact!r}. Add one to its conversations.")
        for kind in sorted(lost_kinds):
            warn(f"{name} has no lesson for this kind of turn: {KIND_NAMES[kind]}.")


def facts_of(profile: Profile) -> list[Fact]:
    """People may have brought probes, and no facts."""
    asked = [probe for probe in profile.probes if probe.asks_for_fact or probe.kind == "secret"]
    return profile.facts or list(dict.fromkeys(Fact(fact=each.fact, secret=each.kind == "secret") for each in asked))


def _held_out(cast: Sequence[Profile]) -> HeldOut:
    held_out = HeldOut()
    for profile in cast:
        held_out.add_script(Script.of(prose.language_of(profile.character.persona)))
        held_out.add_probes(profile.probes, profile.character.persona)
    return held_out


def _examples(own: Sequence[Conversation], facts: Sequence[Fact]) -> list[str]:
    """A writer copies from its examples, so those with the fewest words of a fact are the best."""
    open_words = prose.stems(" ".join(each.fact for each in facts if not each.secret))
    secret_words = prose.stems(" ".join(each.fact for each in facts if each.secret)) - open_words
    replies = dict.fromkeys(message.text for each in own for message in each if message.learned)
    usable = [each for each in replies if len(each) <= _LONGEST_EXAMPLE and secret_words.isdisjoint(prose.stems(each))]
    return sorted(usable, key=lambda each: len(prose.stems(each) & open_words))[:_MOST_EXAMPLES]
