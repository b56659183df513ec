import pytest

from edu_dist.character.questions import values
from edu_dist.character.questions.asking import TRAINING
from edu_dist.character.questions.reading import read_persona
from edu_dist.character.questions.wordings import EVALUATION, Style


def only_fact(*persona):
    *_, fact = read_persona(persona).facts.values()
    return fact


@pytest.mark.parametrize(
    ("persona", "statement", "value", "question"),
    [
        (["i work as a plumber."], "I work as a plumber", "plumber", "do you work as an X"),
        (["i m a nurse , but i hate it ."], "I am a nurse", "nurse", "are you an X"),
        (
            ["I drink iced tea with my lunch!"],
            "I drink iced tea with my lunch",
            "iced tea",
            "do you drink X with your lunch",
        ),
        (["Summer is my favorite season."], "my favorite season is Summer", "Summer", "is your favorite season X"),
        (["i've been to spain."], "I have been to spain", "spain", "have you been to X"),
        (["i have lived in big cities."], "I have lived in big cities", "cities", "have you lived in big X"),
        (["i am flying to rome."], "I am flying to rome", "rome", "are you flying to X"),
        (["i can speak french."], "I can speak french", "french", "can you speak X"),
        (["i don t eat meat."], "I do not eat meat", "meat", "do you eat X"),
        (["我是一名老师。"], "我是一名老师", "老师", "你是一名X"),
        (["我不吃肉。"], "我不吃肉", "肉", "你吃X"),
        (["地点：福建 福州"], "我在福建", "福建", "你在X"),
    ],
)
def test_a_sentence_gives_a_statement_a_key_phrase_and_a_question(persona, statement, value, question):
    fact = only_fact(*persona)
    assert (fact.statement, fact.value) == (statement, value)
    assert fact.inversions[0].filled("a-word").replace("a-word", "X") == question
    assert fact.negated == ("not" in statement or "不" in statement)


def test_a_job_is_also_asked_about_in_other_words():
    assert [each.filled("dentist") for each in only_fact("i work as a plumber.").inversions] == [
        "do you work as a dentist",
        "are you a dentist",
    ]


@pytest.mark.parametrize("word", ["terrible speller", "christian", "widower"])
def test_a_description_is_not_taken_for_a_job(word):
    assert only_fact(f"i am a {word}.").topic != "job"


@pytest.mark.parametrize(
    "persona",
    [
        "Ann's husband is a pilot. He works as a plumber too.",
        "I was a spy. I don't talk about that.",
        "I lost my ship, and I never speak of it.",
    ],
)
def test_neither_a_husbands_job_nor_a_secret_becomes_an_answer(persona):
    assert read_persona([persona]).facts == {}


def test_an_open_question_needs_a_verb_that_takes_an_object():
    assert only_fact("i like to wear hats.").open_question.direct == "what do you like to wear"
    assert only_fact("i like to go hunting.").open_question is None


def test_a_past_verb_is_not_put_after_do():
    fact = only_fact("i was raised on a farm.", "i grew up in ohio.")
    assert fact.inversions == () and fact.claims[0].filled("peru") == "you grew up in peru"


@pytest.mark.parametrize(
    "sentence",
    [
        "Answer briefly.",
        "he is a nurse.",
        "You are a pirate.",
        "Mira teaches fencing.",
        "他是一名老师。",
        "i would sail if i could.",
        "i am.",
        "i miss the dad i never met.",
        "i",
        "my",
    ],
)
def test_other_sentences_are_skipped_with_a_reason(sentence):
    reading = read_persona(["i keep bees.", sentence])
    assert list(reading.facts) == ["i keep bees."] and list(reading.skipped) == [sentence]


@pytest.mark.parametrize(
    ("value", "could_be"),
    [("cats", True), ("puppy", True), ("animal", True), ("teacher", True), ("3", True), ("horse", False)],
)
def test_a_value_that_the_persona_gives_in_any_sentence_or_words_is_not_false(value, could_be):
    assert values.could_be_true(value, ["i have three dogs.", "my cat is old.", "i teach math."]) == could_be


def test_evaluation_shares_no_wording_and_no_false_value_with_training():
    for language, forms in TRAINING.items():
        assert not {each for form in forms for each in form} & {each for form in EVALUATION[language] for each in form}
    assert not values.HELD_OUT & {value.lower() for topic in values.TOPICS.values() for value in topic.training}
    trained, held_out = (values.listed_values(values.NUMBER, "five", side) for side in (False, True))
    assert trained and held_out and not {"five", *trained} & set(held_out)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["__SILENCE__", "hi , how are you ?"], "nice . no , i live in paris ."),
        (["Hi, how are you?"], "Nice. No, I live in Paris."),
        (["hi, how are you?"], "nice. no, i live in paris."),
    ],
)
def test_a_made_turn_has_the_conversations_case_and_punctuation(turns, expected):
    assert Style.of(turns).applied("nice. no, I live in Paris.") == expected
