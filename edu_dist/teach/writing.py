"""From characters to training conversations. It reads and writes no file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from edu_dist.audit.script import Script
from edu_dist.character.records import KIND_NAMES, Fact, Profile
from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.inference import Client
from edu_dist.judges.judge import Judge
from edu_dist.teach import conversations, strangers
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.filtering import ReplyFilter, secret_words
from edu_dist.teach.held_out import HeldOut
from edu_dist.teach.material import Material
from edu_dist.teach.prompts import Prompt, PromptWriter
from edu_dist.teach.replies import ReplyWriter
from edu_dist.text import prose

_MOST_EXAMPLES = 6
_LONGEST_EXAMPLE = 300  # characters


@dataclass
class Written:
    for_training: list[Conversation]
    for_validation: list[Conversation] = field(default_factory=list)
    exchanges: Counter[str] = field(default_factory=Counter)  # that were kept, by kind
    dropped: Counter[str] = field(default_factory=Counter)  # replies, by their fault


def write_conversations(cast: Sequence[Profile], own: Sequence[Conversation], writer: Client, judge: Judge) -> Written:
    """`own` are the user's conversations, which show the voice and are trained on too."""
    written = Written(for_training=list(own))
    for profile in cast:
        held_out = _held_out([profile])  # what is false of one character may be true of the next
        character, facts = profile.character, facts_of(profile)
        material = Material.of(prose.language_of(character.persona), writer)
        prompts = PromptWriter(writer, judge, material, held_out).prompts(character.persona, facts, profile.probes)
        examples = _examples(conversations.replies_of(character, own), facts)
        reply_filter = ReplyFilter(character, facts, examples, judge)
        replies = ReplyWriter(character, examples, writer, reply_filter, written.dropped).replies(prompts)
        _check_coverage(facts, prompts, replies, writer)

        for_training, for_validation = conversations.arranged(character.persona, replies)
        written.for_training += for_training
        written.for_validation += for_validation
        written.exchanges.update(prompt.kind for prompt in replies)

    if any(prose.language_of(profile.character.persona) == prose.ENGLISH for profile in cast):
        made_up = list(strangers.conversations(_held_out(cast)))
        written.for_training += made_up
        written.exchanges["made_up_persona"] = sum(message.learned for each in made_up for message in each)
    return written


def facts_of(profile: Profile) -> list[Fact]:
    """People may have brought probes, and no facts."""
    asked = [probe for probe in profile.probes if probe.asks_for_fact or probe.kind == "secret"]
    return profile.facts or list(dict.fromkeys(Fact(fact=each.fact, secret=each.kind == "secret") for each in asked))


def _check_coverage(
    facts: Sequence[Fact], prompts: Sequence[Prompt], replies: Mapping[Prompt, str], writer: Client
) -> None:
    open_facts = [each.fact for each in facts if not each.secret]
    taught = {prompt.fact for prompt in replies if prompt.kind != "challenge"}
    lost_kinds = {prompt.kind for prompt in prompts} - {prompt.kind for prompt in replies}
    # Without small talk, a model answers every turn with a fact.
    if taught.isdisjoint(open_facts) or "small_talk" in lost_kinds:
        turns = "questions on the facts" if taught.isdisjoint(open_facts) else "small talk"
        raise UserError(
            f"the filters passed none of the replies that the writer, {writer.name}, gave to {turns}. Its last answer "
            f"was {writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    for fact in open_facts:
        if fact not in taught:
            warn(f"no reply on {fact!r} passed the filters. Add some to the conversations.")
    for kind in sorted(lost_kinds):
        warn(f"no reply passed the filters for this kind of turn, so it is not taught: {KIND_NAMES[kind]}.")


def _held_out(cast: Sequence[Profile]) -> HeldOut:
    held_out = HeldOut()
    for profile in cast:
        held_out.add_script(Script.of(prose.language_of(profile.character.persona)))
        held_out.add_probes(profile.probes, profile.character.persona)
    return held_out


def _examples(replies: Sequence[str], facts: Sequence[Fact]) -> list[str]:
    """A writer copies from its examples, so those with the fewest words of a fact are the best."""
    known = prose.stems(" ".join(each.fact for each in facts))
    usable = [each for each in replies if len(each) <= _LONGEST_EXAMPLE and not prose.stems(each) & secret_words(facts)]
    return sorted(dict.fromkeys(usable), key=lambda each: len(prose.stems(each) & known))[:_MOST_EXAMPLES]
