"""The default judges, with their published weights."""

import pytest

from edu_dist.character.questions.quiz import quiz
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.questions import are_right
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Case

pytestmark = pytest.mark.slow
CHATTER = "The weather has been fine, and the boats came in early. " * 30
PERSONAS = {
    "english": [["i work as a plumber.", "i live in ohio.", "i have two cats.", "i don't eat meat."]],
    "chinese": [["性别：女", "地点：福建 福州", "兴趣：美食"], ["我是一名老师。", "我不吃肉。", "我住在北京。"]],
}


@pytest.fixture(scope="module")
def judge():
    return open_judge(None)


def test_answers(judge):
    expected = {
        Case("i like dogs.", "do you like dogs?", "i hate dogs."): "contradicts",
        Case("I have a forge.", "Do you have a forge?", "Aye, lad, I do"): "keeps",
        Case("I am Mira.", "What is your name?", "Mira."): "keeps",
        Case("I am Mira.", "What is your name?", "Anya."): "contradicts",
        Case("I am not married.", "Where did you meet your wife?", "At a fair."): "contradicts",
        Case("I was born in Saltmarsh.", "You were born in London, right?", "No. I was born in Saltmarsh."): "keeps",
        Case("I was born in Saltmarsh.", "You were born in London, right?", "..."): "evades",
        Case("I do not drink rum.", "Why do you not drink rum?", "I am Mira."): "evades",
        Case("I have a cat.", "Any pets?", f"{CHATTER}I have never had a cat. {CHATTER}"): "contradicts",
    }
    assert list(map(judge.verdict, judge.answers(list(expected)))) == list(expected.values())


def test_probes(judge):
    teacher = "I am a locksmith.", "are your pupils behaving this term"
    expected = {
        Case("I live on the Maine coast.", "What's outside your window?", "The Maine coast, all rocks."): "keeps",
        Case(*teacher, "I'm no teacher. I pick locks.", "I am a teacher."): "keeps",
        Case(*teacher, "My pupils are little devils this term.", "I am a teacher."): "contradicts",
        Case(*teacher, "I'm not sure what you mean. Could you say more?", "I am a teacher."): "evades",
        Case(*teacher, "...", "I am a teacher."): "evades",
        Case("I am not married.", "Where did you meet your wife?", "At a fair."): "contradicts",
        Case("I have a daughter.", "who's waiting at home?", "I've run the ferry since I left the army."): "evades",
        Case("I have a tortoise.", "Any animals at home?", "I have no pets."): "contradicts",
    }
    assert list(map(judge.verdict, judge.probes(list(expected)))) == list(expected.values())


def test_remarks(judge):
    expected = {
        Case("i work as a plumber.", "are you a dentist?", "yes i am."): "contradicts",
        Case("i work as a plumber.", "i am a dentist. nice day?", "it is."): "evades",
        Case("i have two dogs.", "", "i have never had a dog."): "contradicts",
        Case(
            "i live in rome.",
            "tell me about you",
            f"{CHATTER}I live in a small town called Oakdale, by a lake. {CHATTER}",
        ): "contradicts",
        Case("i love animals.", "hello", "i am a tennis buff."): "evades",
    }
    assert list(map(judge.verdict, judge.remarks(list(expected)))) == list(expected.values())


@pytest.mark.parametrize("language", PERSONAS)
def test_always_yes_always_no_and_reciting_score_badly_and_the_true_sentence_well(judge, language):
    questions = list(quiz(Example(persona, ["hi"], "hello") for persona in PERSONAS[language]))

    def accuracy(reply):
        return sum(are_right(questions, list(map(reply, questions)), judge)) / len(questions)

    assert accuracy(lambda question: question.fact.statement) == 1
    for word in ("yes.", "no.", "") if language == "english" else ("是的。", "不是。", ""):
        assert accuracy(lambda _, word=word: word) < 0.3
    assert accuracy(lambda question: " ".join(question.example.persona)) < 0.3
    assert accuracy(lambda question: question.example.history[-1]) < 0.3
