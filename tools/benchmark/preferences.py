"""DPO with LoRA, beside trl's `DPOTrainer`: on pairs with different personas, and on pairs with one."""

from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmark import chat, comparisons
from benchmark.comparisons import Report
from benchmark.processes import running
from benchmark.sides import Losses, Trainer
from benchmark.trl_trainers import DPO, MemorySaving
from edu_dist.config import Config
from edu_dist.corpora.records import Dialogue
from edu_dist.shards.prepare import write_shards

# At a constant rate both sides make the same updates, so their losses can be compared at every step.
SETTINGS = [f"model.lora_rank={chat.LORA_RANK}", "loss.preference=dpo", "loss.chosen_weight=0"]
SETTINGS += ["train.schedule=constant", "train.ramp_steps=0", "train.full_rate_rows=0"]
_HISTORY_TOKENS = (40, 40, 40, 40, 40)
_REPLY_TOKENS = 39  # and the end token


def write_pairs(shards: Path, count: int, vocabulary: int, one_persona: bool) -> None:
    """The turns are the same either way. The validation split has no pair, so none is timed."""
    draw = np.random.RandomState(0)

    def text(tokens: int) -> str:
        return " ".join(map(str, draw.randint(2, vocabulary, tokens)))

    first = text(chat.PERSONA_TOKENS)

    def dialogue(split: str) -> Dialogue:
        own = text(chat.PERSONA_TOKENS)
        turns = [text(tokens) for tokens in (*_HISTORY_TOKENS, _REPLY_TOKENS)]
        *earlier, chosen = Dialogue.of_exchanges(turns, (first if one_persona else own,)).messages
        return Dialogue([*earlier, chosen._replace(rejected=text(_REPLY_TOKENS) if split == "train" else "")])

    write_shards(((split, dialogue(split)) for split in ["train"] * count + ["valid"]), None, shards)


def against_trl(config: Config, steps: int, memory: MemorySaving) -> Report:
    """Over one epoch, of which `steps` are timed. Each of ours bears its share of the reference pass."""
    assert config.train.max_steps
    warm_up = config.train.max_steps - steps
    with (
        running(partial(Trainer.start, config)) as ours,
        running(partial(DPO.start, config, warm_up + steps, memory)) as theirs,
    ):
        report = {"edu_dist": ours("describe"), "trl": theirs("describe")}
        reference_seconds = ours("score_reference") / (warm_up + steps)
        all_pairs = comparisons.in_turn({"edu-dist": ours, "trl": theirs}, 0, warm_up + steps)
        our_losses, their_losses = ([timing.loss for timing in side] for side in zip(*all_pairs, strict=True))
        difference = comparisons.check_same_loss(
            Losses(our_losses[0], our_losses[1:]),
            Losses(their_losses[0], their_losses[1:]),
            comparisons.TOLERANCE[report["trl"]["precision"]],
        )
        pairs = [(own._replace(seconds=own.seconds + reference_seconds), other) for own, other in all_pairs[warm_up:]]
        report["edu_dist"] |= comparisons.summary([timing for timing, _ in pairs], ours)
        report["trl"] |= comparisons.summary([timing for _, timing in pairs], theirs) | comparisons.speedup(pairs)
    report["edu_dist"] |= {"of_that_for_the_reference": reference_seconds}
    report["edu_dist"] |= {"tokens": median(timing.tokens for timing, _ in pairs)}
    return report | {"losses": our_losses, "loss_difference": difference}
