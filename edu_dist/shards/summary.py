"""What a shard set holds, for the end of `prepare`."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from edu_dist.common.wording import counted
from edu_dist.config import Config
from edu_dist.corpora import LABELS, Dialogue, Source, read_all
from edu_dist.shards.block import Block
from edu_dist.shards.store import ShardSet
from edu_dist.tokens.tokenizer import Tokenizer

_SAMPLED_RESPONSES = 1000
_SAMPLED_FILES = 10
_CHANGED_SHARE_LIMIT = 0.01
_SHOWN_CHARS = 60


def summary(shards: ShardSet) -> Iterator[str]:
    splits = shards.manifest.splits
    if shards.manifest.tokenizer:
        yield from _token_table(shards)
    for name in ("train", "valid"):
        negatives = f"; {splits[name].with_negatives:,} have negatives" if splits[name].with_negatives else ""
        rejected = f"; {splits[name].with_rejected:,} have a rejected reply" if splits[name].with_rejected else ""
        yield f"{name}: {splits[name].examples:,} pairs in {splits[name].dialogues:,} dialogues{rejected}{negatives}"
    if labels := {label: splits[label].examples for label in LABELS if label in splits}:
        yield "NLI labels: " + ", ".join(f"{name} {rows / sum(labels.values()):.1%}" for name, rows in labels.items())
    shared = overlap(shards)
    yield f"overlap: {shared:,} validation pairs ({shared / max(splits['valid'].examples, 1):.1%}) are also in train"


def _token_table(shards: ShardSet) -> Iterator[str]:
    splits, data = shards.manifest.splits, Config().data
    max_lengths = np.array([data.max_persona_tokens, data.max_query_tokens, data.max_response_tokens])
    yield f"{'split':<20}{'kept':>10}  mean tokens    {'too long':<17}unknown tokens"
    for name in sorted(splits, key=lambda name: (name not in ("train", "valid"), name)):
        split = splits[name]
        total = np.zeros(3)
        cut = 0
        for lengths in map(_lengths, map(shards.pairs, shards.addresses(name))):
            total = total + lengths.sum(0)
            cut = cut + int((lengths > max_lengths).any(1).sum())
        examples = max(split.examples, 1)
        means = "/".join(f"{mean:.0f}" for mean in total / examples)
        unknown = split.unknown_tokens / max(split.tokens, 1)
        yield f"{name:<20}{split.examples:>10,}  {means:<15}{cut / examples:<17.1%}{unknown:.2%}"
    yield "Tokens are those of the persona or premise, the query, and the response or hypothesis."
    limits = "/".join(map(str, max_lengths))
    yield f"The papers' models read at most {limits} tokens of those by default. The shards hold whole texts."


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


def round_trip_warning(sources: Sequence[Source], tokenizer: Tokenizer) -> str | None:
    responses = [text for source in sources[:_SAMPLED_FILES] for text in _first_responses(source)]
    returned = map(tokenizer.decode, tokenizer.encode(responses))
    changed = [(text, back) for text, back in zip(responses, returned, strict=True) if text != back]
    if len(changed) <= _CHANGED_SHARE_LIMIT * len(responses):
        return None
    beyond_case = [(text, back) for text, back in changed if text.lower() != back.lower()]
    text, back = _around_difference(*(beyond_case or changed)[0])
    lower_case = " It also writes lower case only." if tokenizer.decode(tokenizer.encode(["A"])[0]) == "a" else ""
    advice = (
        "" if tokenizer.byte_level else " A byte-level tokenizer, such as openai-community/gpt2, keeps text as it is."
    )
    return (
        f"{tokenizer.name} cannot give the text back: {len(changed):,} of the first {len(responses):,} responses "
        f"change, and a model's replies will too. {text!r} returns as {back!r}.{lower_case}{advice}"
    )


def _first_responses(source: Source) -> list[str]:
    dialogues = read_all([source.quiet_copy()], Dialogue)
    responses = (pair.message.text for dialogue in dialogues for pair in dialogue.pairs)
    return list(islice(responses, _SAMPLED_RESPONSES))


def _around_difference(text: str, back: str) -> tuple[str, str]:
    differences = (
        index for index, (one, other) in enumerate(zip(text, back, strict=False)) if one.lower() != other.lower()
    )
    start = max(next(differences, 0) - _SHOWN_CHARS // 2, 0)
    return text[start : start + _SHOWN_CHARS], back[start : start + _SHOWN_CHARS]
