import json
import math
from itertools import product

import pytest
import torch

import edu_dist
from edu_dist.corpora import LABELS, Source, synthetic
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.personas import with_persona
from edu_dist.judges.chat_judge import open_judge
from edu_dist.shards.labelled import prepare_labelled
from tests.support.builders import write_jsonl, write_records, write_referee
from tests.support.harness import ROOT, validations

EXAMPLES = [example for dialogue in synthetic.dialogues(3, seed=5) for example in dialogue.examples()]
INFERENCES = list(synthetic.inferences(6, seed=5))
OTHERS = ["i play golf.", "two dogs."]


@pytest.fixture
def data(tmp_path):
    return write_jsonl(tmp_path / "data", [each | {"candidates": [*OTHERS, each["response"]]} for each in EXAMPLES])


@pytest.fixture
def evaluate(cli):
    def run(*words):
        code, out, err = cli("evaluate", *words, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def test_the_figures_are_those_of_the_models_scores_at_any_batch_size(evaluate, reference, data, tmp_path):
    words = reference / "model", "--data", data, "--nli", write_records(tmp_path / "nli", INFERENCES)
    found, single, model = evaluate(*words), evaluate(*words, "--batch-size", 1), edu_dist.load(reference / "model")
    assert set(found) - set(found["details"]) == {"details", "counts", "settings"}
    assert all(single[name] == pytest.approx(found[name], abs=1e-3) for name in found["details"])

    def perplexity(*scores):
        return math.exp(-sum(map(sum, scores)) / sum(map(len, scores)))

    def own(example, **changes):
        return perplexity(model.score(**example | changes)["U"])

    scores = [model.score(**each)["U"] for each in EXAMPLES]
    by_label = {
        label: [perplexity(model.score([r.premise], [], r.hypothesis)["U"]) for r in INFERENCES if r.label == label]
        for label in ("entailment", "contradiction")
    }
    labelled = [row for row in INFERENCES if row.label != "neutral"]
    wrong = with_persona([Example([row.premise], [], row.hypothesis) for row in labelled], "wrong")
    shuffled = {label: [] for label in by_label}
    for row, example in zip(labelled, wrong, strict=True):
        shuffled[row.label].append(perplexity(model.score(example.persona, [], row.hypothesis)["U"]))
    expected = {
        "ppl": perplexity(*scores),
        "ppl_response_mean": sum(map(perplexity, scores)) / len(scores),
        "ppl_per_word": math.exp(-sum(map(sum, scores)) / sum(len(each["response"].split()) + 1 for each in EXAMPLES)),
        "hits_at_1": sum(all(own(e) < own(e, response=other) for other in OTHERS) for e in EXAMPLES) / len(EXAMPLES),
        "delta_p": (sum(by_label["contradiction"]) - sum(by_label["entailment"])) / 6,
        "consistency_auc": sum(e < c for e in by_label["entailment"] for c in by_label["contradiction"]) / 36,
        "shuffled_auc": sum((e < c) + (e == c) / 2 for e, c in product(*shuffled.values())) / 36,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3, abs=1e-3)
    without = evaluate(reference / "model", "--data", data, "--persona", "none", "--skip", "replies")
    assert without["ppl"] == pytest.approx(perplexity(*(model.score(**e | {"persona": []})["U"] for e in EXAMPLES)))
    assert evaluate(reference / "model", "--data", data, "--persona", "wrong")["ppl"] != found["ppl"]


def test_generated_replies_score_as_the_model_does_and_can_be_compared(cli, evaluate, reference, data, tmp_path):
    search = "--top-k", 20, "--max-new-tokens", 8
    (tmp_path / "said").write_text(cli("generate", reference / "model", "--data", data, *search)[1])
    own = evaluate(reference / "model", "--data", data, *search)
    other = evaluate("--replies", tmp_path / "said", "--data", data, "--out", tmp_path / "ours.json")
    assert all(other[name] == own[name] for name in other["details"]) and other["dist_1"] > 0
    gold = write_jsonl(tmp_path / "gold", [{"reply": each["response"]} for each in EXAMPLES])
    assert evaluate("--replies", gold, "--data", data, "--out", tmp_path / "=gold_1.json")["f1"] == 1

    def table(style):
        return cli("compare", tmp_path / "ours.json", tmp_path / "=gold_1.json", "--format", style)[1]

    *_, t_test, bootstrap = next(line for line in table("csv").splitlines() if line.startswith("f1,'=gold_1,1,")).split(
        ","
    )
    assert float(t_test) < 0.05 and float(bootstrap) == 2 / 2**3  # all that three conversations can show
    assert r"f1 & =gold\_1 & 1" in " ".join(table("latex").split())
    assert "| f1 | =gold_1 | 1 |" in " ".join(table("markdown").split())


@pytest.mark.parametrize(
    ("favoured", "score", "rate"), [("ENTAILMENT", 3, 0), ("contradiction", -3, 1), ("neutral", 0, 0)]
)
def test_a_referees_labels_come_from_its_config(evaluate, data, tmp_path, favoured, score, rate):
    referee = write_referee(tmp_path / "referee", ["contradiction", "ENTAILMENT", "neutral"], favoured)
    replies = write_jsonl(tmp_path / "replies", [{"reply": "hello"}] * len(EXAMPLES))
    found = evaluate("--replies", replies, "--data", data, "--referee", referee)
    assert (found["c_score"], found["contradiction_rate"]) == (score, rate)


def test_reranking_orders_twenty_of_the_beams_by_entailment(cli, reference, data, tmp_path):
    referee = write_referee(tmp_path / "referee", ["neutral", "contradiction", "entailment"])
    words = "generate", reference / "model", "--data", data, "--max-examples", 1, "--max-new-tokens", 4
    plain = json.loads(cli(*words, "--num-beams", 32, "--num-return-sequences", 20)[1])
    reranked = json.loads(cli(*words, "--rerank", referee)[1])
    assert sorted(plain["replies"]) == sorted(reranked["replies"]) and plain["replies"] != reranked["replies"]
    scores = torch.stack(open_judge(str(referee)).entailment([plain["persona"]] * 20, reranked["replies"]))[
        :, :, 0
    ].sum(1)
    assert (scores.diff() <= 1e-5).all() and reranked["reply"] == reranked["replies"][0]


def test_a_trained_referee_reports_the_accuracy_that_it_has(train, bert, tmp_path):
    files = [Source(write_records(tmp_path / f"nli{n}", synthetic.inferences(n, seed=n))) for n in (600, 20)]
    unseen = prepare_labelled(files[:1], files[1:], None, str(bert), tmp_path / "shards").rows
    settings = f"data.shards={tmp_path / 'shards'}", f"model.backbone={bert}", "train.lr=5e-3", "train.precision=fp32"
    run = train(tmp_path / "run", *settings, "train.epochs=5", "valid.every_steps=999", recipe="referee")
    rows = [row for row in synthetic.inferences(20, seed=20) if row not in unseen]
    assert 15 < len(rows) < 45
    verdicts = open_judge(str(run)).entailment([[row.premise] for row in rows], [row.hypothesis for row in rows])
    accuracy = sum(LABELS[each.argmax()] == row.label for each, row in zip(verdicts, rows, strict=True)) / len(rows)
    assert validations(run)[-1]["valid_accuracy"] == pytest.approx(accuracy) and accuracy > 0.5
    with pytest.raises(ValueError, match="is a referee"):
        edu_dist.load(run / "model")


def test_bad_input_gets_a_short_error(cli, reference, data, tmp_path):
    one_class = write_records(tmp_path / "nli", INFERENCES[:1])
    replies = write_jsonl(tmp_path / "replies", [{"reply": "hello"}])
    unnamed = write_referee(tmp_path / "referee", ["LABEL_0", "LABEL_1", "LABEL_2"])
    for words, message in [
        ([tmp_path / "nothing"], "no such model folder"),
        (["--replies", replies], f"has 1 replies, but the data has {len(EXAMPLES)}"),
        ([reference / "model", "--nli", one_class], "no contradiction rows"),
        ([reference / "model", "--referee", unnamed], "never assumed"),
        ([reference / "model", "--out", replies], "--overwrite"),
    ]:
        code, _, err = cli("evaluate", *words, "--data", data)
        assert code == 1 and message in err and err.count("\n") == 1


def test_empty_input_works_and_long_input_is_cut_and_counted(evaluate, reference, tmp_path):
    rows = [{"persona": [], "history": [], "response": "hello"}, {"history": ["you " * 99], "response": "i " * 99}]
    assert evaluate(reference / "model", "--data", write_jsonl(tmp_path / "data", rows))["counts"]["examples_cut"] == 1


@pytest.mark.parametrize("kind", ["edu", "chat", "lstm-cvae", "t5", "gdr"])
def test_bf16_gives_nearly_the_scores_of_fp32(cli, kind):
    stored = ROOT / "tests/fixtures/format-3"
    command = "evaluate", stored / "models" / kind, "--data", stored / "dialogues.jsonl", "--max-examples=3", "--json"
    exact, rounded = (json.loads(cli(*command, f"--precision={name}")[1]) for name in ("fp32", "bf16"))
    assert rounded["ppl"] != exact["ppl"] and rounded["ppl"] == pytest.approx(exact["ppl"], rel=0.03)
    assert "f1" in rounded
