"""Run the whole job on a small synthetic corpus: prepare, train on two CPU ranks under ZeRO-2, and reply.

example: edu-dist demo --out runs/demo
"""

import argparse
import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.corpora import Dialogue, Inference, Source, synthetic

RANKS = 2
SETTINGS = ["deepspeed=zero2", "train.epochs=4", "train.warmup_epochs=1", "train.lr=2e-3", "train.precision=fp32"]
PERSONAS = [
    ["i have two dogs.", "i live in paris.", "i work as a nurse."],
    ["i am a pilot.", "i keep two rabbits at home.", "my home is in tokyo."],
]
QUERIES = ["any pets?", "where do you live?", "what is your job?"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: runs/demo")


def run(args: argparse.Namespace) -> int:
    from edu_dist.common.console import say
    from edu_dist.processes.launch import launch

    out: Path = args.out
    corpus = out / "synthetic-corpus"
    shards = out / "shards"
    if out.exists() and any(out.iterdir()) and not corpus.is_dir():
        raise UserError(f"{out} holds other files. Choose another --out.")
    if not (shards / "manifest.json").exists():
        say(f"1/3 Writing a synthetic corpus to {corpus}, and its shards to {shards}")
        _prepare(corpus, shards)

    command = ["train", "--recipe=bob-tiny", f"data.shards={shards}", f"run.dir={out}", *SETTINGS]
    say(f"2/3 edu-dist {shlex.join([*command, f'--ranks={RANKS}'])}")
    os.environ["DS_ACCELERATOR"] = "cpu"  # two ranks on any machine, whatever GPUs it has
    if code := launch(RANKS, ["-m", "edu_dist", *command]):
        return code

    from edu_dist.api import load

    say("3/3 The same questions, put to two personas")
    model = load(out / "model")
    for persona in PERSONAS:
        print(f"\npersona: {' '.join(persona)}")
        for query in QUERIES:
            print(f"  {query:<20} -> {model.reply(persona, [query])}")
    print(f"\nSee the curves with: tensorboard --logdir {shlex.quote(str(out / 'tensorboard'))}")
    print(f"Talk to it in a browser with: edu-dist serve {shlex.quote(str(out / 'model'))}")
    return 0


def _prepare(corpus: Path, shards: Path) -> None:
    from edu_dist.shards.prepare import Inputs, prepare

    def written(name: str, records: Iterable[Dialogue | Inference]) -> list[Source]:
        lines = (json.dumps(example) + "\n" for record in records for example in record.examples())
        write_text(corpus / name, "".join(lines))
        return [Source(corpus / name)]

    # A vocabulary of a few hundred pieces makes a step several times cheaper. BERT's embeddings are transplanted to it.
    tokenizer = corpus / "tokenizer"
    tokenizer.mkdir(parents=True, exist_ok=True)
    write_text(tokenizer / "vocab.txt", "\n".join(synthetic.vocabulary(varied=True)))
    write_text(tokenizer / "tokenizer_config.json", json.dumps({"tokenizer_class": "BertTokenizer"}))
    inputs = Inputs(
        train=written("train.jsonl", synthetic.dialogues(1000, seed=0, varied=True)),
        valid=written("valid.jsonl", synthetic.dialogues(60, seed=1, varied=True)),
        nli=written("nli.jsonl", synthetic.inferences(500, seed=2, varied=True)),
        nli_valid=written("nli-valid.jsonl", synthetic.inferences(60, seed=3, varied=True)),
    )
    prepare(inputs, str(tokenizer), shards)
