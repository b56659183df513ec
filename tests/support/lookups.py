"""A small model that has learned two notes and their replies by heart."""

import transformers

from edu_dist.corpora import Dialogue
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from tests.support.chat import CHATML, write_language_model

PERSONA = "i have two dogs. i sail."
TURNS = ["any pets?", "yes, i have two dogs.", "do you ski?", "no, i sail."]
LOOKUPS = ['My pets? "i have two dogs". Tell them.', 'My sport? "i sail". They think I ski. Wrong.']
WITH_SWITCH = CHATML + "{% if add_generation_prompt and not enable_thinking %}<think>\n\n</think>\n{% endif %}"


def conversation(lookups=LOOKUPS):
    messages = [Message(SYSTEM, PERSONA, 1)]
    for query, reply, lookup in zip(TURNS[::2], TURNS[1::2], lookups, strict=True):
        messages += [Message(USER, query), Message(ASSISTANT, reply, 1, True, (PERSONA,), lookup=lookup)]
    return Dialogue(messages)


def write_reasoning_model(folder):
    write_language_model(folder, template=WITH_SWITCH)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.save_pretrained(folder)
    return folder


def learned_by_heart(train, backbone, shards, folder, steps):
    settings = [f"data.shards={shards}", f"model.backbone={backbone}", "model.lookup=true", "train.precision=fp32"]
    settings += ["train.lr=1e-2", "train.full_rate_rows=0", f"train.max_steps={steps}", "valid.samples=0"]
    settings += ["valid.every_steps=1000", "train.patience=1000"]
    return train(folder, *settings, recipe="chat-small") / "model"
