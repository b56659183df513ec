"""The primer: conversations of made-up characters, on which a backbone learns to keep any character.

They come in twins, who get the same turns, so that what is true of one is false of the other. A model can then answer
rightly only by reading its persona. That is the same for every cast, so the primed model is kept for later commands.
"""

import os
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from edu_dist.teach import conversations
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.trainer import Data, TrainerRun

RECIPE = "primer"
FILE = Path(__file__).with_name("primer.jsonl")
# These are meant for the lessons. Other settings, which say what the model is and how it is computed, hold for both.
_OF_THE_LESSONS = ("train.lr", "train.epochs", "train.patience", "train.full_rate_rows", "loss.", "valid.", "data.")


@cache
def data() -> Data:
    *for_training, last = conversations.read(FILE)
    return Data(for_training, [last])


@cache
def good_company() -> list[Conversation]:
    """Short conversations, mostly of play, favours and true premises, which are trained beside any cast's lessons.

    The primer leaves a student looking for a false premise in every turn, and above all in a first one.
    """
    return conversations.read(FILE.with_name("good_company.jsonl"))


def sample(exchanges: int) -> list[Conversation]:
    """Some of its conversations, with about so many exchanges in all."""
    found = []
    for each in random.Random(0).sample(data().for_training, len(data().for_training)):
        if exchanges <= 0:
            break
        found.append(each)
        exchanges -= conversations.count_exchanges([each])
    return found


def home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "edu-dist" / "primed"


def run_for(settings: Sequence[str]) -> TrainerRun:
    shared = [each for each in settings if not each.lower().startswith(_OF_THE_LESSONS)]
    return TrainerRun(RECIPE, shared, data(), home())
