"""A small synthetic corpus, made from templates, in which the persona decides what a reply says.

With `varied`, an answer's wording is left to chance, so that no honest model reaches a perplexity of 1, the sign of a
leak. Without it there is one wording, which even a tiny model with random weights learns in seconds.
"""

import random
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from edu_dist.corpora.records import Dialogue, Inference


class Topic(NamedTuple):
    facts: list[str]  # ways to state a value in a persona
    questions: list[str]
    answers: list[str]
    values: list[str]


TOPICS = [
    Topic(
        ["i have two {}.", "i keep two {} at home."],
        ["any pets?", "do you have pets?", "what animals do you keep?"],
        ["yes, i have two {}.", "i keep two {}.", "two {} live with me.", "my pets are {}."],
        ["dogs", "cats", "rabbits", "horses", "birds", "snakes", "goats", "turtles"],
    ),
    Topic(
        ["i am a {}.", "i work as a {}."],
        ["what is your job?", "what do you do for a living?", "where do you work?"],
        ["i earn my living as a {}.", "i am a {}.", "my job is being a {}.", "you are talking to a {}."],
        ["teacher", "nurse", "pilot", "chef", "farmer", "lawyer", "painter", "doctor"],
    ),
    Topic(
        ["i live in {}.", "my home is in {}."],
        ["where do you live?", "which city are you from?", "where is home?"],
        ["{} is my city.", "i live in {}.", "my home is {}.", "you can find me in {}."],
        ["paris", "tokyo", "london", "boston", "cairo", "sydney", "berlin", "toronto"],
    ),
    Topic(
        ["my favorite food is {}.", "i love eating {}."],
        ["what do you like to eat?", "what is your favorite food?", "what is for dinner?"],
        ["i could eat {} every day.", "{} is my favorite.", "my favorite is {}.", "nothing beats {}."],
        ["pizza", "rice", "soup", "pasta", "steak", "salad", "cheese", "chocolate"],
    ),
    Topic(
        ["i play {}.", "i like playing {} on weekends."],
        ["do you play any sports?", "what do you do for fun?", "what is your sport?"],
        ["i play a lot of {}.", "{} is my sport.", "my game is {}.", "you can find me playing {}."],
        ["tennis", "golf", "soccer", "hockey", "baseball", "chess", "rugby", "cricket"],
    ),
]
OPENERS = ["", "well, ", "oh, "]
GREETINGS = ["hello!", "hi, how are you?", "good morning."]
GREETING_ANSWER = "hello, nice to meet you."
_FACTS_IN_A_PERSONA = 3


def dialogues(count: int, seed: int, varied: bool = False) -> Iterator[Dialogue]:
    """Each asks about every fact of its persona, and some open with a greeting."""
    draw = random.Random(seed)
    for _ in range(count):
        facts = [(topic, draw.choice(topic.values)) for topic in draw.sample(TOPICS, _FACTS_IN_A_PERSONA)]
        persona = tuple(draw.choice(topic.facts).format(value) for topic, value in facts)
        turns = [draw.choice(GREETINGS), GREETING_ANSWER] if draw.random() < 0.2 else []
        for topic, value in draw.sample(facts, len(facts)):
            turns += [draw.choice(topic.questions), _answer(draw, topic, value, varied)]
        yield Dialogue.of_exchanges(turns, persona)


def inferences(count: int, seed: int, varied: bool = False) -> Iterator[Inference]:
    """For each of `count` facts, an answer that it entails, one that it contradicts, and one on another topic."""
    draw = random.Random(seed)
    for _ in range(count):
        topic, other_topic = draw.sample(TOPICS, 2)
        value, other_value = draw.sample(topic.values, 2)
        premise = draw.choice(topic.facts).format(value)
        yield Inference(premise, _answer(draw, topic, value, varied), "entailment")
        yield Inference(premise, _answer(draw, topic, other_value, varied), "contradiction")
        yield Inference(premise, _answer(draw, other_topic, draw.choice(other_topic.values), varied), "neutral")


def _answer(draw: random.Random, topic: Topic, value: str, varied: bool) -> str:
    if not varied:
        return topic.answers[0].format(value)
    return draw.choice(OPENERS) + draw.choice(topic.answers).format(value)


def vocabulary(varied: bool = False) -> list[str]:
    """Word pieces in BERT's form: the corpus's words, and single characters to spell any other English text."""
    texts = [*GREETINGS, GREETING_ANSWER]
    for topic in TOPICS:
        answers = [*OPENERS, *topic.answers] if varied else topic.answers[:1]
        texts += [*topic.facts, *topic.questions, *answers, *topic.values]
    words = re.findall(r"\w+", " ".join(texts))
    letters = string.ascii_lowercase + string.digits
    pieces = {*words, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)}
    return ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(pieces)]
