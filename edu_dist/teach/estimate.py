"""`--dry-run`: what is still to be asked of each model, and how long that takes at this machine's measured speed.

It asks no model, and writes nothing. Requests are counted from the tasks themselves, without those that are repeated
because an answer fails its check.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from edu_dist.audit import probes, voice
from edu_dist.audit.lore import LORE
from edu_dist.audit.models import Models
from edu_dist.audit.profiles import read_profile
from edu_dist.audit.records import AUDIT
from edu_dist.audit.run import Settings
from edu_dist.audit.script import Script
from edu_dist.audit.tasks import TASKS as AUDITS_TASKS
from edu_dist.character.records import Character, Profile
from edu_dist.common.wording import counted
from edu_dist.inference import is_url
from edu_dist.inference.usage import Usage, rough_tokens
from edu_dist.teach import best_prompt, parts, speed, stages
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.folder import Folder
from edu_dist.teach.replies import request_text
from edu_dist.teach.run import Given
from edu_dist.teach.training import LORE_PASSES, Training
from edu_dist.teach.turns import LORE_REQUESTS, OPEN_ENDED, TASKS, Turn, fixed_turns, rounds_for
from edu_dist.text import prose

WRITER, STUDENT = "writer", "student"
_WORDS_IN_A_FACT = 3  # that carry content
_PROBES_OF_A_FACT, _TURNS_OF_A_FACT = 3, 3
_TURNS_OF_A_LORE_FACT = 4 * LORE_REQUESTS  # that are left after the filters
_EXCHANGES_IN_A_LESSON = 2  # of a conversation, on average; each conversation reads the persona
_TURN_TOKENS, _REPLY_TOKENS = 20, 22  # as in the primer, with a template's own
_MARKUP_TOKENS = 4  # that a template adds to a message
_NOTE_TOKENS = 20  # of a student that looks up
_TYPICAL = "I used to work in a bakery."  # stands for a fact that is yet to be written


class Work(NamedTuple):
    stage: str
    role: str
    usage: Usage = Usage()
    shared_tokens: int = 0  # with which its prompts all begin, and which a local model reads once
    trained_tokens: int = 0


def plan(folder: Folder, given: Given, models: Models, training: Training, settings: Settings) -> dict[str, Any]:
    """As `--json` prints it. `minutes` leaves out an endpoint's time, which cannot be known without asking it."""
    work = list(_work(folder, given, training, settings, rounds_for(models.writer_name)))
    names = {WRITER: models.writer_name, STUDENT: training.backbone.name}
    used = dict.fromkeys(names, Usage())
    minutes: dict[str, float] = {}
    for each in work:
        used[each.role] = used[each.role].plus(each.usage)
        seconds = 0 if is_url(names[each.role]) else _seconds(each, names[each.role], training, models.precision)
        minutes[each.stage] = minutes.get(each.stage, 0) + seconds / 60
    usage = {role: {"model": names[role], **each._asdict()} for role, each in used.items()}
    return {"usage": usage, "trained_tokens": sum(each.trained_tokens for each in work), "minutes": minutes}


def described(found: dict[str, Any], concurrency: int) -> list[str]:
    lines = []
    for role, each in found["usage"].items():
        lines.append(f"{role}: about {Usage(*(each[field] for field in Usage._fields))} ({each['model']})")
    minutes = {stage: math.ceil(each) for stage, each in found["minutes"].items()}
    by_stage = ", ".join(f"{stage} {each}" for stage, each in minutes.items())
    lines.append(f"training: about {found['trained_tokens']:,} tokens")
    lines.append(f"time: about {counted(sum(minutes.values()), 'minute')}" + (f" ({by_stage})" if minutes else ""))
    writer = found["usage"][WRITER]
    if is_url(writer["model"]):
        waiting = counted(math.ceil(writer["requests"] / concurrency / 60), "minute")
        lines.append(f"and {waiting} for each second that the writer takes to answer")
    return lines


def _seconds(work: Work, model: str, training: Training, precision: str) -> float:
    if work.trained_tokens:
        return speed.training_seconds(training.backbone, training.settings, work.trained_tokens)
    requests, read, written = work.usage
    return speed.replying_seconds(model, precision, requests, read - (requests - 1) * work.shared_tokens, written)


def _work(folder: Folder, given: Given, training: Training, settings: Settings, rounds: int) -> Iterator[Work]:
    note = _NOTE_TOKENS if training.looks_up else 0
    if training.primer and not training.primer.has_model:
        yield Work("primer", STUDENT, trained_tokens=_tokens_of(training.primer.data.for_training, note))
    cast = {key: _profile(folder, key, Character.of(persona)) for key, persona in given.personas.items()}
    own = given.chats.by_character({key: profile.character for key, profile in cast.items()})
    waiting = [
        key for key in cast if not parts.stays(folder, parts.of_character(key), stages.content_of(cast[key], own[key]))
    ]
    has_new_lore = given.lore and not (folder.path / parts.OF_LORE).exists()
    trains = bool(waiting or has_new_lore) or not folder.record.summary

    if has_new_lore:
        yield from _of_lore(given.lore, next(iter(cast.values())).character.persona)
    on_lore = _TURNS_OF_A_LORE_FACT * _count_facts(given.lore)
    exchanges = LORE_PASSES * on_lore
    for key, profile in cast.items():
        persona, facts = profile.character.persona, len(profile.facts) or _count_facts(profile.character.description)
        turns = _TURNS_OF_A_FACT * facts + len(fixed_turns()["free"]) + OPEN_ENDED + len(fixed_turns()["prying"])
        exchanges += turns // 2  # on the others, the student needs no lesson
        exchanges += LORE_PASSES * min(facts // 2, on_lore)  # on its own life, beside the lore's
        if not profile.probes:
            yield from _of_probes(profile.character.description, facts)
        if key in waiting:
            yield from _of_lessons(persona, facts, turns, note, rounds)
        if trains:
            yield from _of_audit(persona, facts, settings, given.lore, note)
            yield Work("training", STUDENT, trained_tokens=training.config.train.epochs * _tokens_of(own[key], note))
        if not profile.probes or not (folder.of_character(key) / stages.BEFORE / AUDIT).exists():
            yield from _of_audit(f"{persona}{given.lore}{best_prompt.INSTRUCTION}", facts, settings, given.lore, 0)
    if trains:
        persona_tokens = fmean(rough_tokens(each.character.persona) for each in cast.values())
        exchange = round(persona_tokens / _EXCHANGES_IN_A_LESSON) + _TURN_TOKENS + _with_note(_REPLY_TOKENS, note)
        tokens = exchanges * exchange + _tokens_of(training.rehearsed(exchanges), note)
        yield Work("training", STUDENT, trained_tokens=training.config.train.epochs * tokens)


def _profile(folder: Folder, key: str, character: Character) -> Profile:
    """As far as the folder has it, for this description."""
    known = folder.record.characters.get(key, character)
    if known.persona != character.persona:
        return Profile(character=character, facts=[], probes=[])
    return read_profile(folder.of_character(key), character)


def _of_probes(description: str, facts: int) -> Iterator[Work]:
    counts = {"name": 1, "facts": len(prose.sentences(description)), "topic": facts}
    # The bank has turns for about half of the facts.
    counts |= {"split": facts // 2, "opposite": facts // 2, "open": facts // 2, "assuming": facts}
    for task, count in counts.items():
        yield _asked("probes", AUDITS_TASKS.usage(task, _TYPICAL), count)


def _of_lessons(persona: str, facts: int, turns: int, note: int, rounds: int) -> Iterator[Work]:
    """`turns` are those of the first round."""
    turns += (rounds - 1) * 2 * facts
    counts = {
        "indirect": rounds * facts,
        "false_version": rounds * facts,
        "assuming": (rounds + 1) * facts,
        "prying": 1,
        "note_question": facts // 2,
    }
    for task, count in counts.items():
        yield _asked("lessons", TASKS.usage(task, _TYPICAL), count)
    yield _answered("lessons", rough_tokens(persona), turns, note)
    yield _asked("lessons", _of_reply(persona), turns // 3)  # if the student is wrong in a third


def _of_lore(lore: str, persona: str) -> Iterator[Work]:
    facts = _count_facts(lore)
    yield _asked(LORE, AUDITS_TASKS.usage("lore_facts", _TYPICAL), len(prose.sentences(lore)))
    yield _asked(LORE, AUDITS_TASKS.usage("lore_question", _TYPICAL), facts)
    yield _asked(LORE, TASKS.usage("lore_questions", _TYPICAL), LORE_REQUESTS * facts)
    yield _asked(LORE, _of_reply(persona), _TURNS_OF_A_LORE_FACT * facts)


def _of_audit(system_message: str, facts: int, settings: Settings, lore: str, note: int) -> Iterator[Work]:
    script, persona = Script.of(prose.language_of(system_message)), rough_tokens(system_message)
    exchange = _TURN_TOKENS + _REPLY_TOKENS
    for depth in range(max(settings.depths)):  # the conversation is held one reply at a time
        yield _answered("audits", persona + depth * exchange, 1, note)
    at_each_depth = _PROBES_OF_A_FACT * facts + probes.INVITATIONS + len(script.small_talk)
    once = len(script.world) + _count_facts(lore)
    for depth in settings.depths:
        yield _answered("audits", persona + depth * exchange, at_each_depth + once // len(settings.depths), note)
    yield Work("audits", WRITER, Usage(2 * voice.SAMPLE, 2 * voice.SAMPLE * 2 * exchange, 2 * voice.SAMPLE), exchange)


def _of_reply(persona: str) -> Usage:
    return TASKS.usage("reply", request_text(persona, [], Turn("indirect", _TYPICAL, _TYPICAL)))


def _asked(stage: str, one: Usage, count: int) -> Work:
    """Of the writer."""
    usage = Usage(*(count * each for each in one))
    return Work(stage, WRITER, usage, max(one.prompt_tokens - _TURN_TOKENS, 0) * bool(count))


def _answered(stage: str, context: int, count: int, note: int) -> Work:
    """By the student."""
    usage = Usage(count, count * (context + _TURN_TOKENS), count * (note + _REPLY_TOKENS))
    return Work(stage, STUDENT, usage, context)


def _count_facts(text: str) -> int:
    return max(len(prose.sentences(text)), len(prose.stems(text)) // _WORDS_IN_A_FACT)


def _tokens_of(conversations: Sequence[Conversation], note: int) -> int:
    total = 0
    for message in chain.from_iterable(conversations):
        tokens = rough_tokens(message.text) + _MARKUP_TOKENS
        total += _with_note(tokens, note) if message.learned else tokens
    return total


def _with_note(reply_tokens: int, note: int) -> int:
    """In training, a reply that has a note is read twice: after that, and without it in later prompts."""
    return note + 2 * reply_tokens if note else reply_tokens
