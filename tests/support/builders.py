"""Small backbones, shards and models, made without the network."""

import json
import shutil

import numpy as np
import torch
import transformers

from edu_dist.config import Config, kinds, load_config
from edu_dist.corpora import Dialogue, synthetic
from edu_dist.models import Spec, build, tokenizer_for
from edu_dist.shards.prepare import write_shards
from edu_dist.tokens.batch import Row
from edu_dist.tokens.tokenizer import Tokenizer

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
CHINESE_BERT = "google-bert/bert-base-chinese"
FAMILIES = ["bert", "roberta", "openai-gpt", "gpt2"]
OTHER_KINDS = [
    "cvae-t",
    "transformer",
    "gpt2",
    "bart",
    "t5",
    "lstm-seq2seq",
    "lstm-cvae",
    "lic",
    "attention-routing",
    "gdr",
]
EDU_VARIANTS = {
    "residual-u": ["model.u_residual=true"],
    "bidirectional-u": ["model.u_mask=bidirectional"],
    "e-and-d": ["model.stacks=ED"],
    "e-alone": ["model.stacks=E"],
}
MODELS = [*(f"edu-{name}" for name in [*FAMILIES, *EDU_VARIANTS]), *OTHER_KINDS]


def write_backbone(folder, family, width=32, spread=0.1, **options):
    """A random transformers checkpoint. No gain is 1 and no bias 0, so a weight loaded into the wrong place shows."""
    vocabulary = synthetic.vocabulary()
    shape = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 170}
    if bert_like := family in ("bert", "roberta"):
        shape |= {"intermediate_size": 2 * width, "type_vocab_size": 1 + (family == "bert")}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(vocabulary), **shape, **options)
    auto = transformers.AutoModelForMaskedLM if bert_like else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    model = auto.from_config(config)
    for parameter in model.parameters():
        parameter.data += spread * torch.randn_like(parameter)
    return _saved(model, folder)


def write_seq2seq(folder, family):
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    if family == "bart":
        sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
        sizes = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sides.items()}
        sizes |= {"d_model": 32, "init_std": 0.1}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(synthetic.vocabulary()), **sizes)
    torch.manual_seed(0)
    return _saved(transformers.AutoModelForSeq2SeqLM.from_config(config), folder)


def write_referee(folder, labels, favoured=None):
    write_backbone(folder, "bert")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, id2label=dict(enumerate(labels)))
    model.classifier.weight.data *= 100
    if favoured:
        model.classifier.bias.data[labels.index(favoured)] = 1e3
    model.save_pretrained(folder)
    return folder


def _saved(model, folder):
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(synthetic.vocabulary()))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertTokenizer"}))
    return folder


def put_in_hub_cache(folder, repository, revision):
    shutil.copytree(folder, repository / "snapshots" / revision)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(revision)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def write_records(path, records):
    return write_jsonl(path, (example for record in records for example in record.examples()))


def pair(persona, query, response, negatives=()):
    return with_negatives(Dialogue.of_exchanges([query, response], tuple(persona)), negatives)


def with_negatives(dialogue, negatives):
    """For its first response."""
    _, place, message = dialogue.pairs[0]
    dialogue.messages[place] = message._replace(negatives=tuple(negatives))
    return dialogue


def taken(settings):
    """Without those that the kind of model among them does not take."""
    kind = dict(setting.split("=", 1) for setting in settings).get("model.kind", "edu")
    return [setting for setting in settings if kinds.takes(kind, setting.partition("=")[0])]


def nli_rows(count, prefix=""):
    for row in synthetic.inferences(count, seed=len(prefix)):
        yield prefix + row.label, Dialogue.of_statement(row.premise, row.hypothesis)


def make_shards(folder, tokenizer, train, valid=None, extra=()):
    train = list(train)
    splits = [("train", d) for d in train] + [("valid", d) for d in valid or train] + list(extra)
    write_shards(splits, tokenizer and Tokenizer.from_pretrained(str(tokenizer)), folder)
    return folder


def make_model(backbone, *settings, tokenizer=None, spread=0.0):
    """`spread` adds noise, so that the blocks that start near zero have an effect."""
    config = load_config("bob-tiny", taken([f"model.backbone={backbone}", "model.u_residual=false", *settings]))
    tokenizer = tokenizer_for(config, Tokenizer.from_pretrained(str(tokenizer or backbone)))
    model = build(Spec.from_config(config, tokenizer))
    torch.manual_seed(0)
    weights = model.initial_weights(tokenizer, 0, config.model.pretrained)
    for parameter, weight in zip(model.parameters(), weights, strict=True):
        parameter.data.copy_(weight + spread * torch.randn(weight.shape))
    return model.eval()


def random_rows(count, seed, dialogue=True):
    draw = np.random.RandomState(seed)

    def text(shortest, longest):
        return draw.randint(5, 100, draw.randint(shortest, longest + 1))

    return [Row(text(0, 14), [text(0, 9)] if dialogue else [], text(3, 10)) for _ in range(count)]


def random_batch(dialogues=5):
    return {
        "train": random_rows(dialogues, 0),
        "entailment": random_rows(3, 1, dialogue=False),
        "contradiction": random_rows(4, 2, dialogue=False),
    }


def training_batch(model):
    """A batch for the model's last phase, and a weight for each of its loss terms."""
    rows, phase = random_batch(), model.phases(Config(), steps_per_epoch=1)[-1]
    rows["train"] = [row._replace(negatives=[row.response[::-1]]) for row in rows["train"]]
    return model.collate(rows, phase.decoders), dict.fromkeys(phase.terms, 1.0)
