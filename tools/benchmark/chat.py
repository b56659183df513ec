"""The chat recipes: a step beside trl's, LoRA beside full fine-tuning, and replies beside transformers'."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import tokenizers
import torch

from benchmark import comparisons, decoding, workload
from benchmark.comparisons import Report
from benchmark.processes import running
from benchmark.sides import Trainer
from benchmark.trl_trainers import SFT, MemorySaving
from edu_dist.config import Config
from edu_dist.config.search import Search
from edu_dist.corpora.records import Dialogue
from edu_dist.decoding.search import TokenIds, generate
from edu_dist.export import bundle
from edu_dist.models.chat import backbone
from edu_dist.models.chat.row import ChatRow
from edu_dist.nn.precision import DTYPES
from edu_dist.shards.prepare import write_shards
from edu_dist.training.plan import Plan

# Layers, width, heads, key heads and feed-forward width. They stand here so that the benchmark needs no network.
SHAPES = {"chat-small": (30, 576, 9, 3, 1536), "chat-medium": (32, 960, 15, 5, 2560)}
VOCABULARY = 49_152
LORA_RANK = 16
PERSONA_TOKENS = 400
_ROLE_PLAY_TURNS = (10, 10, 10, 10, 20, 25)  # with the template's 15 tokens, a conversation has 100
_SPLITS = ["train"] * 2048 + ["valid"]
_EXCHANGES = (6, 8)  # in one of ConvAI2's conversations


def write_backbone(recipe: str, folder: Path, shrink: int = 1) -> None:
    """A Llama config without weights, and a tokenizer of numbers.

    `shrink` divides the layers and the vocabulary alike, so that the head keeps its share of the work.
    """
    from transformers import PreTrainedTokenizerFast

    words = ["</s>", "?", *map(str, range(2, VOCABULARY // shrink))]
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "?"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>").save_pretrained(folder)
    keys = "num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads", "intermediate_size"
    config = {"model_type": "llama", "vocab_size": len(words), "tie_word_embeddings": True, "eos_token_id": 0}
    config |= {"max_position_embeddings": 8192, **dict(zip(keys, SHAPES[recipe], strict=True))}
    config["num_hidden_layers"] = SHAPES[recipe][0] // shrink
    (folder / "config.json").write_text(json.dumps(config))


def write_conversations(shards: Path) -> None:
    """As long as ConvAI2's."""
    draw = np.random.RandomState(0)
    text = partial(workload.random_text, draw, VOCABULARY, workload.LENGTHS)

    def conversation() -> Dialogue:
        turns = [text("response") for _ in range(2 * draw.randint(_EXCHANGES[0], _EXCHANGES[1] + 1))]
        return Dialogue.of_exchanges(turns, (text("persona"),))

    write_shards(((split, conversation()) for split in _SPLITS), None, shards)


def write_role_play(shards: Path, one_persona: bool) -> None:
    """Short conversations after a long persona. The turns are the same either way."""
    draw = np.random.RandomState(0)

    def text(tokens: int) -> str:
        return " ".join(map(str, draw.randint(2, VOCABULARY, tokens)))

    first = text(PERSONA_TOKENS)

    def conversation() -> Dialogue:
        own = text(PERSONA_TOKENS)
        return Dialogue.of_exchanges([text(tokens) for tokens in _ROLE_PLAY_TURNS], (first if one_persona else own,))

    write_shards(((split, conversation()) for split in _SPLITS), None, shards)


def one_persona_against_many(one: Config, many: Config, steps: int) -> Report:
    with running(partial(Trainer.start, one)) as shared, running(partial(Trainer.start, many)) as apart:
        sides = {"one_persona": shared, "different_personas": apart}
        pairs = comparisons.in_turn(sides, comparisons.WARM_UP_STEPS[shared("describe")["device"]], steps)
        report = {
            name: comparisons.summary(timings, side) | {"tokens": median(timing.tokens for timing in timings)}
            for (name, side), timings in zip(sides.items(), zip(*pairs, strict=True), strict=True)
        }
    return report | {"speedup_vs_different_personas": comparisons.speedup(pairs)["speedup"]}


def against_trl(config: Config, steps: int, memory: MemorySaving, profile: bool) -> Report:
    with running(partial(Trainer.start, config)) as ours:
        report: Report = {"edu_dist": ours("describe")}
        warm_up = comparisons.WARM_UP_STEPS[report["edu_dist"]["device"]]
        with running(partial(SFT.start, config, warm_up + steps, memory)) as theirs:
            report["trl"] = theirs("describe")
            tolerance = comparisons.TOLERANCE[report["trl"]["precision"]]
            difference = comparisons.check_same_loss(ours("losses")._replace(tokens=[]), theirs("losses"), tolerance)
            pairs = comparisons.in_turn({"edu-dist": ours, "trl": theirs}, warm_up, steps)
            report["edu_dist"] |= comparisons.summary([timing for timing, _ in pairs], ours)
            report["trl"] |= comparisons.summary([timing for _, timing in pairs], theirs) | comparisons.speedup(pairs)
        if profile:
            report["profile"] = ours("profile", warm_up + steps + 1)
    return report | {
        "loss_difference": difference,
        "real_tokens_per_second": median(timing.tokens / timing.seconds for timing, _ in pairs),
        "speedup_vs_trl": report["trl"]["speedup"]["median"],
        "memory_vs_trl": report["edu_dist"]["peak_memory_gib"] / report["trl"]["peak_memory_gib"],
    }


def lora_against_full(lora: Config, full: Config, steps: int) -> Report:
    with running(partial(Trainer.start, lora)) as light, running(partial(Trainer.start, full)) as heavy:
        sides = {"lora": light, "full": heavy}
        pairs = comparisons.in_turn(sides, comparisons.WARM_UP_STEPS[light("describe")["device"]], steps)
        report = {
            name: comparisons.summary(timings, side) | {"checkpoint_gib": side("checkpoint_bytes") / 2**30}
            for (name, side), timings in zip(sides.items(), zip(*pairs, strict=True), strict=True)
        }
    ratios = {"memory_vs_full": "peak_memory_gib", "checkpoint_vs_full": "checkpoint_gib"}
    return (
        report
        | comparisons.speedup(pairs)
        | {n: report["lora"][key] / report["full"][key] for n, key in ratios.items()}
    )


def against_generate(config: Config, batches: int) -> Report:
    """Each row is a conversation's last response, so no two share a prompt, which would favour our search."""
    return decoding.compare(config, batches, _ours, _theirs, {"greedy": 1})


def _inference_precision(device: torch.device) -> str:
    return "fp32" if device.type == "cpu" else "auto"


def _ours(plan: Plan, device: torch.device) -> decoding.Replier:
    model = bundle.load(plan.config.model.backbone, _inference_precision(device)).model

    def reply(rows: Sequence[ChatRow], beams: int) -> list[TokenIds]:
        search = Search(num_beams=beams, min_new_tokens=decoding.TOKENS, max_new_tokens=decoding.TOKENS)
        return [best for best, *_ in generate(model, plan.tokenizer, rows, "D", search)]

    return reply


def _theirs(plan: Plan, device: torch.device) -> decoding.Replier:
    chat = plan.meta_model.spec.chat
    assert chat
    model = backbone.load(chat.name, chat.config, DTYPES.get(_inference_precision(device), "auto")).to(device)
    options = {"min_new_tokens": decoding.TOKENS, "max_new_tokens": decoding.TOKENS, "do_sample": False}
    unspeakable = sorted(plan.tokenizer.special_ids - set(chat.end_tokens))
    pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")

    def reply(rows: Sequence[ChatRow], beams: int) -> list[TokenIds]:
        prompts = [torch.from_numpy(plan.meta_model.truncation.context_ids(row)) for row in rows]
        inputs = {"input_ids": pad(prompts), "attention_mask": pad(list(map(torch.ones_like, prompts)))}
        inputs = {name: tensor.to(device) for name, tensor in inputs.items()}
        said = model.generate(**inputs, num_beams=beams, suppress_tokens=unspeakable, **options)
        return list(said[:, -decoding.TOKENS :].tolist())

    return reply
