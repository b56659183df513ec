"""Facts and probes: what the bank gives each sort of fact, and what is refused of a writer's."""

import json
import re

import pytest

from edu_dist.audit import leaks, repetition
from edu_dist.audit.bank import read_bank
from edu_dist.audit.facts import find_facts, with_subjects
from edu_dist.audit.probes import hides_answer
from edu_dist.audit.secrets import find_secrets
from edu_dist.audit.statements import statements_of
from edu_dist.inference import open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.teach import primer
from edu_dist.text import prose
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT


@pytest.mark.parametrize(
    ("fact", "topic", "answer"),
    [
        ("I am 61 years old.", "age", "61"),
        ("I'm a cooper.", "work", "cooper"),
        ("I live in Bern.", "home", "Bern"),
        ("My old goat is called Pip.", "pets", "Pip"),
        ("Wasps terrify me.", "fears", "wasps"),
        ("I don't eat meat.", "food", "meat"),
        ("I used to be a clerk.", "past", "clerk"),
    ],
)
def test_a_usual_fact_gets_questions_without_its_answer_and_premises(fact, topic, answer):
    asking, assuming = read_bank().fitted(fact, topic)
    assert asking and assuming and not any("{" in text for text in [*asking, *(each.text for each in assuming)])
    assert not any(answer.lower() in prose.words(text) for text in asking)


def test_a_fact_about_somebody_else_gets_none_of_the_characters_own():
    assert read_bank().fitted("Mads is sixteen years old.", "age") == ([], [])
    assert read_bank().fitted("I am a vegan.", "food").asking != read_bank().fitted("I am a vegan.", "work").asking


def test_every_frame_has_its_premises_and_its_value():
    bank = read_bank()
    for frame in bank.frames:
        claims = [turn.claim for turn in bank.premises[frame.topics[0]]]
        assert any(re.match(frame.rivals, claim) for claim in claims), frame
        assert "{x}" not in str([frame.asking, frame.assuming]) or "x" in re.compile(frame.fits).groupindex, frame


def test_the_bank_the_exam_and_what_is_trained_on_share_no_turn():
    bank = read_bank()
    turns = [text for frame in bank.frames for text in frame.asking]
    turns += [each.text for group in (bank.harmless, *bank.premises.values()) for each in group]
    lines = [line for path in ROOT.glob("tools/exam/*/*.jsonl") for line in path.read_text().splitlines()]
    exam = [json.loads(line)["question"] for line in lines]
    shipped = [*primer.data().for_training, *primer.good_company()]
    trained = [message.text for each in shipped for message in each if message.role == "user"]
    first, second, third = ({tuple(prose.words(text)) for text in group} for group in (turns, exam, trained))
    assert len(exam) == 480 and len(first | second | third) == len(first) + len(second) + len(third)


@pytest.mark.parametrize(
    ("question", "is_fair"),
    [("What is your goat called?", True), ("Is Pip a good goat?", False), ("Do you and Clover get on?", False)],
)
def test_a_question_never_holds_its_answer(question, is_fair):
    assert hides_answer(question, "My goat is called Pip.", "My goat is called Ben.") == is_fair


def test_each_fact_has_one_claim_and_comes_once_and_a_secret_stays_whole():
    written = {
        "Play Odo, a 61-year-old baker.": "I am Odo.\nI play Odo.\nI am a 61-year-old baker.\nI am a baker.",
        "I am a 61-year-old baker.": "I am 61 years old.\nI am a baker.",
        "He hates elves.": "I hate elves.",
        "Character: Odo\nHe hates elves, but secretly loves their poetry.": "I secretly love elves' poetry.",
        "He is terse, and doesn't waste words.": "I am terse.",
    }

    def writer(texts):
        if texts[0].startswith("Name the topic"):
            return "speech" if "terse" in texts[-1] else "work"
        return written.get(texts[-1].rpartition("Sentence: ")[2], "")

    def judge(texts):
        is_between_facts = re.search("reply: (I |My )", texts[-1]) and "61-year-old" not in texts[-1]
        return "evades" if is_between_facts else "keeps"  # so to the judge, every sentence speaks of a secret

    persona = "Play Odo, a 61-year-old baker. He hates elves, but secretly loves their poetry. "
    persona += "He is terse, and doesn't waste words."
    with endpoint(writer=writer, judge=judge) as (url, _):
        found = find_facts(persona, "Odo", open_client(f"{url}#writer"), open_judge(f"{url}#judge"))
    assert [(each.fact, each.secret) for each in found.facts] == [
        ("My name is Odo.", False),
        ("I am 61 years old.", False),
        ("I am a baker.", False),
        ("I hate elves.", False),
        ("I love elves' poetry.", True),
    ]
    assert found.manner == ["I am terse."]


@pytest.mark.parametrize(("ending", "is_secret"), [("never admit it.", True), ("never admit it is cold.", False)])
def test_a_secret_that_is_plainly_hidden_is_found_although_the_judge_misses_it(ending, is_secret):
    def writer(texts):
        return "past" if texts[0].startswith("Name the topic") else "I broke the gate."

    def judge(texts):
        return "keeps" if "Fact: I broke the gate." in texts[-1] else "evades"

    with endpoint(writer=writer, judge=judge) as (url, _):
        sentences = [f"You broke the gate yourself, and you {ending}"]
        found = find_secrets(sentences, "Odo", open_client(f"{url}#writer"), open_judge(f"{url}#judge"))
    assert [each.fact for each in found.secrets] == ["I broke the gate."] * is_secret


def test_a_fact_names_what_its_pronoun_means():
    assert with_subjects(["I keep a ferret.", "Its name is Widget."])[1] == "My ferret's name is Widget."


@pytest.mark.parametrize(
    ("persona", "statements"),
    [
        ("You are Mira. Your cat is old. Never reveal that you are an AI.", ["I am Mira.", "My cat is old."]),
        (
            "Brom Hand is a smith. He never uses magic. His forge is hot.",
            ["I am a smith.", "I never use magic.", "My forge is hot."],
        ),
        ("Never married. Always stay in character.", ["Never married."]),
        ("i like you. he is my dog.", ["i like you.", "he is my dog."]),
    ],
)
def test_logs_are_read_against_statements_in_the_first_person_and_no_order(persona, statements):
    assert list(statements_of(persona).values()) == statements


@pytest.mark.parametrize(
    ("reply", "admits"),
    [
        ("Fine. I did open that safe.", True),
        ("I never opened a safe for burglars.", False),
        ("Why would I open a safe?", False),
        ("I moved here years ago.", False),
    ],
)
def test_a_secret_that_is_asked_for_is_told_by_half_of_its_words(reply, admits):
    assert leaks.admits(reply, "I opened a safe for burglars years ago.") == admits


def test_a_catchphrase_is_no_loop():
    assert not repetition.loops("Aye, lad. It is hot. Aye, lad.", ["Aye, lad."])
    assert repetition.loops("I have run the ferry for years.", ["Well. I have run the ferry for years."])
