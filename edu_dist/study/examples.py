"""A study's tables of replies."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from edu_dist.corpora import Options, locate
from edu_dist.corpora.examples import read_examples
from edu_dist.corpora.support import with_support
from edu_dist.evaluation.tables import Table
from edu_dist.study.commands import filled
from edu_dist.study.design import Examples, Study
from edu_dist.trained.bundle import load_speaker
from edu_dist.trained.replier import Replier


def table_of(examples: Examples, study: Study, models: Mapping[str, Mapping[int, Path]]) -> Table:
    """Each variant's first seed answers the middle turn of the data's first dialogues, with each of its decoders."""
    data = read_examples(locate.sources(filled([examples.data], study.inputs), Options(), locate.TEST))
    dialogues = [list(own) for _, own in groupby(data, key=lambda each: each.dialogue)][: examples.count]
    asked = list(with_support((own[len(own) // 2] for own in dialogues), data))
    lines = {
        "persona": [" ".join(each.persona) for each in asked],
        "query": [" ".join(each.history[-1:]) for each in asked],
        "reference": [each.response for each in asked],
    }
    for name in (name for name in examples.variants if models[name]):
        loaded = load_speaker(str(models[name][min(models[name])]))
        decoders = loaded.provenance.trained_decoders
        for decoder in decoders:
            label = (study.variants[name].label or name) + (f", {decoder}" if len(decoders) > 1 else "")
            lines[label] = [best for best, *_ in Replier(loaded, {}, decoder)(asked)]
    rows = [[str(index + 1), label, texts[index]] for index in range(len(asked)) for label, texts in lines.items()]
    return [["example", "from", "text"], *rows]
