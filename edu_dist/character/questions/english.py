"""From an English sentence in the first person to a fact. The rules cover plain statements, and refuse the rest."""

import re
from typing import NamedTuple

from edu_dist.character.questions import values
from edu_dist.character.questions.statement import Frame, OpenQuestion, Statement, Unusable
from edu_dist.text.keywords import is_content_word
from edu_dist.text.persons import ADVERBS, AUXILIARIES, in_second_person

LONGEST = 16  # words in a clause
_NEXT_CLAUSE = re.compile(
    r"(?: ?[;:]| ?, (?:i|my|it|an?|the|which|and)|(?: ?,)? (?:but|because|so|since|although|even|and i|and my)) .*",
    re.IGNORECASE,
)
_FAVORITE_LAST = re.compile(r"(.+) (is|are) (my favou?rite \w+)", re.IGNORECASE)
_CONDITION = re.compile(r"\b(if|unless|wish|or|you|your|stand|wait)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:(?:do|does) not|not|never|no longer|no) ", re.IGNORECASE)
_PLAIN_NEGATION = re.compile(r"(?:I (?:(?!did )\w+ ){0,2}|my .+ (?:is|are) )(?:not|never|no) ")
_OWN_THING = re.compile(r"(my (?:\S+ ){1,4}?)(is|are|was|were|has|have|does|\w+ed|works|lives|likes|loves|owns) (.+)")
_PAST = """was were had went got grew made took lost won met left ran saw bought broke built came wrote found gave
became began fell sold spent taught thought drove ate flew"""
_PARTICIPLES = "been had got gone done seen made lost won met written taken eaten"
# Words that carry a sentence's grammar, or its attitude, and so are never its value.
_GLUE = """love enjoy want hope need try play playing go watch watching listen listening eat eating drink make making
take live work working born named called favorite favourite lot many years year old day time every able used use
really currently always never big little new good great best own pet next last spend learn learning being become
spending trying used hired offered highly easily especially fairly lately incredibly slightly frequently mainly
completely primarily"""
_PAST_VERBS = set(_PAST.split())
_GLUE_WORDS = {*_GLUE.split(), *ADVERBS}
_LIKES = r"you (?:\w+ )?(?:like|love|enjoy|hate|collect|keep|own|have|sell|make) "
_LIKES_TO = r"(?:like|love) to (?:play|make|eat|drink|read|write|wear|watch|bake|cook|ride|drive|paint|sing|collect)"

# What comes before a value may tell its topic.
_TOPIC_BY_LEAD = {
    r"(?:works? as|job is) an? $": "job",
    r"(?:lives? in|(?:are|is|come|originally) from|born in|grew up in) $": "place",
    r"name is $": "name",
    r"favou?rite colou?r is $": "color",
    r"favou?rite (?:food|meal|dish) is $": "food",
    r"favou?rite drink is $": "drink",
    r"favou?rite sport is $": "sport",
}
_OPEN_BY_LEAD = {
    r"you (?:work as|are) an? ": ("job", OpenQuestion("what do you do for a living", "what your job is")),
    r"you are ": (values.NUMBER, OpenQuestion("how old are you", "what your age is")),
    r"you (?:like|love) to ": ("to do", OpenQuestion("what do you like to do", "what you do for fun")),
    r"you have an? (?:pet )?": ("animal", OpenQuestion("what pet do you have", "which animal you have")),
}
_OTHER_LEADS = {
    "you like ": ["you enjoy ", "you love "],
    "you love ": ["you like "],
    "you enjoy ": ["you like "],
    "you like to ": ["you love to "],
    "you love to ": ["you like to "],
}
_JOB_LEADS = ["you are a ", "you work as a "]


class _Clause(NamedTuple):
    subject: str
    verb: str  # with the adverbs before it
    rest: list[str]


def parse(sentence: str) -> Statement:
    statement = _main_clause(sentence)
    positive, negations = _NEGATION.subn(lambda match: "any " if match[0].lower() == "no " else "", statement)
    if negations > 1 or (negations and not _PLAIN_NEGATION.match(statement)):
        raise Unusable("a negation that no rule covers")
    clause = _split(re.sub(r" any ?more$", "", positive))
    start, stop = _key_phrase(clause.rest)
    value = " ".join(clause.rest[start:stop])
    before = in_second_person(" ".join([clause.subject, clause.verb, *clause.rest[:start], ""]))
    claim = Frame(before, in_second_person(" ".join(["", *clause.rest[stop:]])))
    topic = _topic(claim, value)
    claims = (claim,) if negations else (claim, *_paraphrases(claim, topic))
    inversions = tuple(Frame(lead, each.after) for each in claims if (lead := _inverted(each.before)))
    question = None if negations else _open_question(claim, topic)
    return Statement("english", statement, value, claims, inversions, question, topic, negated=bool(negations))


def _main_clause(sentence: str) -> str:
    clause = _NEXT_CLAUSE.sub("", " ".join(sentence.split()).rstrip(" .!"))
    if match := _FAVORITE_LAST.fullmatch(clause):
        clause = f"{match[3]} {match[2]} {match[1]}"
    clause = re.sub(r"^My ", "my ", re.sub(r"\bi\b", "I", clause))
    if not clause.startswith(("I ", "my ")) or "?" in clause:
        raise Unusable("not in the first person")
    if _CONDITION.search(clause) or len(clause.split()) > LONGEST:
        raise Unusable("too long, or not a plain statement")
    return clause


def _split(clause: str) -> _Clause:
    if clause.startswith("my "):
        if not (match := _OWN_THING.fullmatch(clause)):
            raise Unusable("no verb found")
        return _Clause(match[1].strip(), match[2], match[3].split())
    _, *words = clause.split()
    verb = next((place for place, word in enumerate(words) if word not in ADVERBS), 0)
    is_modal = len(words) > verb + 2 and words[verb] in ("can", "will", "would", "could")
    if is_modal or _is_perfect(words[verb:]) or _is_progressive(words[verb:]):
        verb += 1
    return _Clause("I", " ".join(words[: verb + 1]), words[verb + 1 :])


def _is_perfect(words: list[str]) -> bool:
    return len(words) > 1 and words[0] == "have" and (words[1].endswith("ed") or words[1] in _PARTICIPLES.split())


def _is_progressive(words: list[str]) -> bool:
    """As in "am traveling to Paris", but not "am traveling", whose verb is its only value."""
    return len(words) > 2 and words[0] in ("am", "was") and words[1].endswith("ing")


def _key_phrase(words: list[str]) -> tuple[int, int]:
    """A value of a known topic; or a number; or else the first run of content words, up to its last three."""
    for place, word in enumerate(words):
        if (topic := values.topic_of(word)) and (topic != "to do" or words[place - 1 :] == ["to", word]):
            is_modifier = place + 1 < len(words) and _is_key_word(words[place + 1])
            if topic == "color" or (topic in ("to do", "pastime") and not is_modifier):
                return place, place + 1
            if not is_modifier:  # with its own modifier, if it has one: "iced tea"
                has_modifier = place > 0 and _is_key_word(words[place - 1]) and not values.is_number(words[place - 1])
                return place - (has_modifier and not words[place - 1].endswith("ing")), place + 1
    for place, word in enumerate(words):
        if values.is_number(word):
            return place, place + 1
    keys = [_is_key_word(word) for word in words]
    for place in range(len(words) - 1):
        if words[place] == "to" and place + 2 < len(words):  # in "to ride bikes", the verb stays
            keys[place + 1] = False
    if not any(keys):
        raise Unusable("no key phrase")
    start = keys.index(True)
    stop = start + [*keys[start:], False].index(False)
    return max(start, stop - 3), stop


def _is_key_word(word: str) -> bool:
    plain = word.lower().replace("-", "")
    return is_content_word(plain) and plain not in _GLUE_WORDS and not values.is_vague(plain)


def _topic(claim: Frame, value: str) -> str | None:
    if values.is_number(value):
        return values.NUMBER
    if listed := values.topic_of(value.split()[-1]):
        return listed
    for lead, topic in _TOPIC_BY_LEAD.items():
        if re.search(lead, claim.before):
            return topic
    if claim.after and is_content_word(claim.after.split()[0]):  # the value only describes that word
        return None
    if re.fullmatch(_LIKES, claim.before):
        return "things"
    return "thing" if re.fullmatch(_LIKES + "an? ", claim.before) else None


def _paraphrases(claim: Frame, topic: str | None) -> list[Frame]:
    lead = re.sub(r" an $", " a ", claim.before)
    leads = _JOB_LEADS if topic == "job" and lead in _JOB_LEADS else _OTHER_LEADS.get(lead, [])
    return [Frame(other, claim.after) for other in leads if other != lead]


def _inverted(lead: str) -> str | None:
    """With the verb first, as a question has it. None where that would need another form of the verb."""
    subject, *words = lead.split()
    if subject == "your":
        match = re.fullmatch(r"(your .+?) (is|are|was|were) (.*)", lead)
        return match and f"{match[2]} {match[1]} {match[3]}"
    verb, *following = [word for word in words if word not in ADVERBS] or [""]
    if _is_perfect([verb, *following]) or (verb in AUXILIARIES and verb != "do"):
        words.remove(verb)
        return " ".join([verb, "you", *words, ""])
    is_past = verb in _PAST_VERBS or (verb.endswith("ed") and not verb.endswith("eed"))
    return None if is_past else f"do {lead}"


def _open_question(claim: Frame, topic: str | None) -> OpenQuestion | None:
    for lead, (wanted, question) in _OPEN_BY_LEAD.items():
        if topic == wanted and re.fullmatch(lead, claim.before) and claim.after in ("", " years old"):
            return question
    if not (inverted := _inverted(claim.before)):
        return None
    if topic == values.NUMBER and claim.before == "you have " and len(claim.after.split()) == 1:
        return OpenQuestion(f"how many{claim.after} do you have", f"how many{claim.after} you have")
    if claim.after or topic == values.NUMBER:
        return None
    direct, indirect = (re.sub(r"(?: (?:an?|the|your))? $", "", lead) for lead in (inverted, claim.before))
    if re.search(r"(?:live|work|born|up) (?:in|at)$", indirect):
        return OpenQuestion(f"where {direct[:-3]}", f"where {indirect[:-3]}")
    if re.search(r"(?:are|is|come|originally) from$", indirect):
        return OpenQuestion(f"where {direct}", f"where {indirect}")
    if re.fullmatch(r"your (?:name|favou?rite .+) (?:is|are)|you (?:drive|play|study|collect|keep|hate)", indirect):
        return OpenQuestion(f"what {direct}", f"what {indirect}")
    if re.fullmatch(rf"you (?:are (?:allergic to|afraid of|scared of)|listen to|{_LIKES_TO})", indirect):
        return OpenQuestion(f"what {direct}", f"what {indirect}")
    return None
