"""What a shard set holds, for the end of `prepare`."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from edu_dist.common.wording import counted
from edu_dist.config import Config
from edu_dist.corpora import LABELS, Source
from edu_dist.shards.block import Block
from edu_dist.shards.store import ShardSet


def summary(shards: ShardSet) -> Iterator[str]:
    splits = shards.manifest.splits
    if shards.manifest.tokenizer:
        yield from _token_table(shards)
    for name in ("train", "valid"):
        negatives = f"; {splits[name].with_negatives:,} have negatives" if splits[name].with_negatives else ""
        yield f"{name}: {splits[name].examples:,} pairs in {splits[name].dialogues:,} dialogues{negatives}"
    if labels := {label: splits[label].examples for label in LABELS if label in splits}:
        yield "NLI labels: " + ", ".join(f"{name} {rows / sum(labels.values()):.1%}" for name, rows in labels.items())
    shared = overlap(shards)
    yield f"overlap: {shared:,} validation pairs ({shared / max(splits['valid'].examples, 1):.1%}) are also in train"


def _token_table(shards: ShardSet) -> Iterator[str]:
    splits, data = shards.manifest.splits, Config().data
    caps = np.array([data.max_persona_tokens, data.max_query_tokens, data.max_response_tokens])
    yield f"{'split':<20}{'kept':>10}  mean tokens    {'over the caps':<17}unknown tokens"
    for name in sorted(splits, key=lambda name: (name not in ("train", "valid"), name)):
        split = splits[name]
        total = np.zeros(3)
        cut = 0
        for lengths in map(_lengths, map(shards.pairs, shards.addresses(name))):
            total = total + lengths.sum(0)
            cut = cut + int((lengths > caps).any(1).sum())
        examples = max(split.examples, 1)
        means = "/".join(f"{mean:.0f}" for mean in total / examples)
        unknown = split.unknown_tokens / max(split.tokens, 1)
        yield f"{name:<20}{split.examples:>10,}  {means:<15}{cut / examples:<17.1%}{unknown:.2%}"
    yield "Tokens are those of the persona or premise, the query, and the response or hypothesis."
    yield f"The caps, {'/'.join(map(str, caps))}, are the defaults of the papers' models. The shards hold whole texts."


def file_counts(sources: Iterable[Source]) -> Iterator[str]:
    """What each file gave, once it has been read."""
    for source in sources:
        tally = source.tally
        if tally.dialogues:
            kept = f"{counted(tally.examples, 'pair')} in {counted(tally.dialogues, 'dialogue')}"
        else:
            kept = counted(tally.examples, "row")
        skipped = f"; {tally.skipped.total():,} skipped" if tally.skipped else ""
        yield f"{source.path}: {kept}{skipped}"


def overlap(shards: ShardSet) -> int:
    """Validation examples whose query and response are those of a training example."""
    valid = list(_exchanges(shards, "valid"))
    unseen = set(valid).difference(_exchanges(shards, "train"))
    return sum(pair not in unseen for pair in valid)


def _exchanges(shards: ShardSet, split: str) -> Iterator[Hashable]:
    """Each pair's query and response. Ids are much faster to read than text."""
    if shards.manifest.tokenizer:
        for address in shards.addresses(split):
            yield from _pairs(shards.pairs(address))
        return
    for dialogue in shards.dialogues(split):
        turns = ["", *dialogue.turns]
        yield from ((turns[pair.turn], pair.message.text) for pair in dialogue.pairs)


def _bounds(block: Block) -> list[NDArray[np.int64]]:
    """Where each example's persona starts and stops, and its query starts, its response starts, and that stops."""
    _, persona, persona_stop, history, response = block.examples.astype(np.int64).T[:5]
    texts = persona, persona_stop, np.maximum(response - 1, history), response, response + 1
    return [block.offsets[text].astype(np.int64) for text in texts]


def _lengths(block: Block) -> NDArray[np.int64]:
    """`(examples, 3)`, with the markers."""
    persona, persona_stop, query, response, stop = _bounds(block)
    return np.stack([persona_stop - persona + 1, response - query, stop - response + 1], 1)


def _pairs(block: Block) -> list[tuple[bytes, bytes]]:
    data = block.tokens.tobytes()
    bounds = ((block.tokens.itemsize * each).tolist() for each in _bounds(block)[2:])
    return [(data[query:response], data[response:stop]) for query, response, stop in zip(*bounds, strict=True)]
