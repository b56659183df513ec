"""From a persona in any person to short facts in the first. The writer writes them, and the judge checks each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from edu_dist.audit import guards
from edu_dist.audit.bank import read_bank
from edu_dist.audit.secrets import find_secrets
from edu_dist.audit.support import are_supported, introduced
from edu_dist.audit.tasks import TASKS
from edu_dist.audit.topics import MANNER, NO_FACTS, topics_of
from edu_dist.character.records import Fact
from edu_dist.inference import Client
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import prose

_CLAUSE_END = re.compile(r"[,;，；]| and | but | who ")
# Between the fields of a form that stands on one line, as in "[Age: 19] [Job: smith]" or "Age(19) Job(smith)".
_FIELD_END = re.compile(r"(?<=\])\s*(?=\[)|(?<=\))\s+(?=\w+\()|;\s+(?=[A-Z][\w ]{0,20}[:=])")
_NAMING = re.compile(r"(?:My name is |我叫)(.+?)[.。]?", re.IGNORECASE)
_PLAYING = prose.stems("play role roleplay act pretend portray character assistant")
_MANNER_LABEL = re.compile(r"\W*(?:personality|speech|style|manner|voice|tone|traits)\b[\w ]*[:=(]", re.IGNORECASE)
_ADJECTIVE = re.compile(r"I am [a-z-]+\.")
_SCENARIO_LABEL = re.compile(r"\W*scenario\b", re.IGNORECASE)
_MAY_BE_MANNER = (*MANNER, "body", "health", "habits", "beliefs", "likes", "dislikes", "skills")  # topics
_PRONOUN = re.compile(r"(?:he|she|it|they|his|her|its|their)\b|[他她它]", re.IGNORECASE)
_SUBJECT_PRONOUN = re.compile(r"(?:He|She|It|They)\b|(His|Her|Its|Their)\b")
_OWNED = re.compile(r"I (?:have|keep|own) (?:an?|one) (?:[\w-]+ )?(\w+)\.")
_DANGLING = re.compile(r"^(?:He|She|It|They|His|Her|Its|Their|This|That)\b|\b(?:did|do|does) (?:this|that|it)\b")
_OWN_SUBJECT = re.compile(r"My \w+(?: [A-Z]\w+)?(?= (?:is|are|was|were|has|have|\w+(?:s|ed))\b)")
_SIGN_OF_SEVERAL = re.compile(
    r", |，| (?:and|but|who) |-year-old |^I (?:have|keep|own) .* (?:called|named) "
    r"|^I am (?:an?|the) .* (?:in|at|from) [A-Z]"
)
LONGEST_FACT = 200  # characters
_SURELY_THE_SAME = 0.9


class Reading(NamedTuple):
    facts: list[Fact]
    manner: list[str]  # how the character speaks and behaves, in the first person
    unread: list[str]  # the parts of the persona that gave no fact


class _Part(NamedTuple):
    sentence: str
    before: str  # the sentence before it, which says whom its pronouns mean
    missed: Sequence[str] = ()


def find_name(persona: str, writer: Client) -> str:
    """Empty if it has none."""

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [_is_a_name(answer.strip(" .'"), persona) for _, answer in pairs]

    name = TASKS.line_for_each(writer, "name", [persona], check).get(persona, "").strip(" .'")
    return "" if name.lower() == "none" else name


def _is_a_name(answer: str, persona: str) -> bool:
    """A writer says NONE where there is none. A word such as "You" would be found in every reply."""
    return answer.lower() == "none" or (answer.lower() in persona.lower() and bool(prose.stems(answer)))


def name_in(facts: Sequence[str]) -> str:
    """For probes that come without a writer."""
    return next((found[1] for fact in facts if (found := _NAMING.fullmatch(fact))), "")


def find_facts(persona: str, name: str, writer: Client, judge: Judge) -> Reading:
    """Writers drop details, so a sentence with words that are in no fact is given again, with those named."""
    sentences = [field for sentence in prose.sentences(persona) for field in _FIELD_END.split(sentence)]
    secrets, open_parts = find_secrets(sentences, name, writer, judge)
    parts = [_Part(part, before) for before, part in zip(["", *open_parts], open_parts, strict=False) if part]
    found = _facts_of(parts, name, writer, judge)
    said = prose.stems(" ".join([name, *(each.fact for each in found)])) | _PLAYING
    again = [part._replace(missed=_missed_words(part.sentence, said)) for part in parts]
    found += _facts_of([part for part in again if part.missed], name, writer, judge)

    found = _with_one_claim_each(found, name, writer, judge)
    found = _distinct(_with_one_name(found, name, prose.language_of(persona)), judge)
    topics = topics_of([each.fact for each in found], writer)
    manner = _manner(found, topics)
    facts = [each for each in found if topics[each.fact] not in NO_FACTS and each.fact not in manner]
    # Where the two meet is soon past. A job or an age that the scenario gives still holds.
    facts = [each for each in facts if not _SCENARIO_LABEL.match(each.source) or _is_usual(each, topics)] + secrets
    manner += [sentence for sentence in sentences if _MANNER_LABEL.match(sentence)]
    unread: list[str] = []
    for sentence in sentences:
        if all(sentence not in each.source for each in secrets):
            clauses = _uncovered(sentence, facts, name)
            unread += [sentence] if clauses and len(clauses) == len(_clauses(sentence, name)) else clauses
    return Reading(facts, manner, unread)


def _manner(facts: Sequence[Fact], topics: Mapping[str, str]) -> list[str]:
    """By itself, "I am dry." seems to be on the body. Its sentence, which also gave "I am brisk.", shows otherwise."""
    unusual = [each for each in facts if not _is_usual(each, topics)]
    on_manner = {each.source for each in facts if topics[each.fact] in MANNER}
    adjectives = Counter(each.source for each in unusual if _ADJECTIVE.fullmatch(each.fact))

    def is_manner(fact: Fact) -> bool:
        is_in_a_list = adjectives[fact.source] > 1 and _ADJECTIVE.fullmatch(fact.fact)
        is_beside_manner = fact.source in on_manner and topics[fact.fact] in _MAY_BE_MANNER
        return bool(_MANNER_LABEL.match(fact.source) or is_in_a_list or is_beside_manner)

    return [each.fact for each in unusual if is_manner(each)]


def _is_usual(fact: Fact, topics: Mapping[str, str]) -> bool:
    return bool(read_bank().fitted(fact.fact, topics[fact.fact]).asking)


def _missed_words(sentence: str, said: set[str]) -> list[str]:
    """Not those of a label, as in "Age: 19"."""
    return [word for word in prose.words(sentence.split(": ", 1)[-1]) if prose.stems(word) - said]


def _facts_of(parts: Sequence[_Part], name: str, writer: Client, judge: Judge) -> list[Fact]:
    given = []
    for sentence, before, missed in parts:
        lines = [introduced(name)]
        if before and _PRONOUN.match(sentence):  # only then, since a writer repeats that sentence's facts
            lines.append(f"Before it: {before}")
        if missed:
            lines.append(f"Only the facts about: {', '.join(missed)}")
        given.append("\n".join([*lines, f"Sentence: {sentence}"]))
    candidates = []
    for (sentence, before, _), answer in zip(parts, TASKS.ask(writer, "facts", given), strict=True):
        for line in _lines_on(sentence, answer):
            candidates.append((f"{before} {sentence}".strip(), Fact(fact=line, source=sentence)))
    supported = are_supported([(text, each.fact) for text, each in candidates], name, judge)
    facts = [each for (_, each), is_supported in zip(candidates, supported, strict=True) if is_supported]
    sources = {each.source for each in facts}
    TASKS.forget(
        writer, "facts", [text for text, part in zip(given, parts, strict=True) if part.sentence not in sources]
    )
    return facts


def _lines_on(text: str, answer: str) -> list[str]:
    lines = with_subjects(prose.sentences("\n".join(prose.list_items(answer))))
    lines = [line for line in lines if not _DANGLING.search(line) and not guards.is_from_outside(line, name="")]
    return [line for line in lines if len(line) <= LONGEST_FACT and prose.stems(line) & prose.stems(text)]


def with_subjects(lines: Sequence[str]) -> list[str]:
    """A fact is asked about by itself. So after "My son Luc lives abroad.", "He" becomes "My son Luc"."""
    whole = list(lines[:1])
    for line in lines[1:]:
        subject, pronoun = _subject_of(whole[-1]), _SUBJECT_PRONOUN.match(line)
        if subject and pronoun:
            line = subject + ("'s" if pronoun[1] else "") + line[pronoun.end() :]
        whole.append(line)
    return whole


def _subject_of(fact: str) -> str:
    if owned := _OWNED.fullmatch(fact):
        return f"My {owned[1]}"
    subject = _OWN_SUBJECT.match(fact)
    return subject[0] if subject else ""


def _with_one_claim_each(facts: Sequence[Fact], name: str, writer: Client, judge: Judge) -> list[Fact]:
    """A fact stays whole unless its pieces have all its names and numbers."""
    several = [each.fact for each in facts if _SIGN_OF_SEVERAL.search(each.fact)]
    pieces = {}
    for fact, answer in zip(several, TASKS.ask(writer, "split", several), strict=True):
        lines = _lines_on(fact, answer)
        supported = are_supported([(fact, line) for line in lines], name, judge)
        lines = [line for line, is_supported in zip(lines, supported, strict=True) if is_supported]
        if lines and prose.names_and_numbers(fact) <= prose.stems(" ".join(lines)):
            pieces[fact] = lines
    return [Fact(fact=line, source=each.source) for each in facts for line in pieces.get(each.fact, [each.fact])]


def _with_one_name(facts: Sequence[Fact], name: str, language: str) -> list[Fact]:
    """In place of "I am Odo.", "I play Odo." and "I play a role."."""
    if language != prose.ENGLISH:
        return list(facts)
    own = prose.stems(name)
    source = next((each.source for each in facts if own & prose.stems(each.source)), "")
    # Where the writer gave nothing, a card's name alone must not pass for its facts.
    naming = [Fact(fact=f"My name is {name}.", source=source)] if name and facts else []
    return naming + [each for each in facts if not prose.stems(each.fact) <= own | _PLAYING]


def _distinct(facts: Sequence[Fact], judge: Judge) -> list[Fact]:
    """Without those that say what an earlier one does, or add no word to those before them from their sentence."""
    kept: list[Fact] = []
    for each in facts:
        stems = prose.stems(each.fact)
        of_sentence = prose.stems(" ".join(other.fact for other in kept if other.source == each.source))
        if not stems <= of_sentence and all(stems != prose.stems(other.fact) for other in kept):
            kept.append(each)

    alike = [(one.fact, other.fact) for one, other in combinations(kept, 2) if _share_a_word(one, other)]
    both_ways = judge.infer([*alike, *(pair[::-1] for pair in alike)])[:, KEEPS].view(2, len(alike))
    repeats = {later for (_, later), same in zip(alike, both_ways.amin(0), strict=True) if same > _SURELY_THE_SAME}
    return [each for each in kept if each.fact not in repeats]


def _share_a_word(one: Fact, other: Fact) -> bool:
    return not prose.stems(one.fact).isdisjoint(prose.stems(other.fact))


def _uncovered(sentence: str, facts: Sequence[Fact], name: str) -> list[str]:
    """Its clauses of which two words, or the only one, are in no fact."""
    said = set().union(*(prose.stems(each.fact) for each in facts))
    stems = {clause: prose.stems(clause) - prose.stems(name) - _PLAYING for clause in _clauses(sentence, name)}
    return [clause for clause, own in stems.items() if len(own - said) >= min(2, len(own))]


def _clauses(sentence: str, name: str) -> list[str]:
    return [clause.strip(" .") for clause in _CLAUSE_END.split(sentence) if prose.stems(clause) - prose.stems(name)]
