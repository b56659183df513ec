import io
import json

import pytest
import torch
import transformers

import edu_dist
from edu_dist.corpora import LABELS, synthetic
from edu_dist.corpora.examples import Example
from edu_dist.judges import nli_judge
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.checking import checked
from edu_dist.judges.judge import CONTRADICTS, Case
from tests.support.builders import write_jsonl, write_referee

# Entailed, neutral and contradicted, by the persona's last sentence.
VERDICTS = {"yes": [0.9, 0.1, 0], "fine": [0, 1, 0], "doubt": [0, 0.7, 0.3], "no": [0, 0.1, 0.9], "": [0, 1, 0]}
VERDICTS[".."] = VERDICTS[""]
EXAMPLES = [example for dialogue in synthetic.dialogues(4, seed=5) for example in dialogue.examples()]
SEARCH = {"max_new_tokens": 5, "min_new_tokens": 2}
FLAGS = ["--max-new-tokens=5", "--min-new-tokens=2"]


@pytest.mark.parametrize(
    ("own", "offers", "expected", "asked"),
    [
        (["fine"], [["yes"]], ["fine"], 0),
        (["doubt"], [["no", "fine", "yes"], ["fine"]], ["yes"], 1),
        (["no"], [["doubt"], ["fine"]], ["fine"], 2),
        (["no"], [["", "doubt"], ["no"]], ["doubt"], 2),
        (["no"], [[".."], ["fine"]], ["fine"], 2),
        (["no", "fine"], [["fine", "yes", "yes"]], ["fine", "yes"], 1),
    ],
)
def test_a_reply_stays_if_it_passes_and_else_gives_way_to_the_best_offer(own, offers, expected, asked):
    calls = []

    def classify(pairs):
        return torch.tensor([VERDICTS[reply if fact == "b" else "fine"] for fact, reply in pairs], dtype=torch.float)

    def source(texts):
        return lambda examples: calls.append(examples) or [texts] * len(examples)

    content, example = Example(["a", "b"], ["one"]), Example(["a", "b"], ["two"])
    judge = nli_judge.Referee("scripted", classify)
    _, found = checked(judge, [content, example], [["fine"], own], list(map(source, offers)))
    assert [(each.text, each.replaced, list(each.contradicts)) for each in found] == [
        (text, text not in own, ["b"] if text == "doubt" else []) for text in expected
    ]
    assert calls == [[example]] * asked


def doubts_of(folder, replies):
    cases = [
        [Case(fact, each["history"][-1], reply) for fact in each["persona"]]
        for each, reply in zip(EXAMPLES, replies, strict=True)
    ]
    judge = open_judge(str(folder))
    return torch.stack([judge.remarks(own)[:, CONTRADICTS].max() for own in cases])


def rejecting_some(folder, replies):
    write_referee(folder, LABELS)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    for _ in range(2):  # the first shift starts from odds that the judge has clamped
        doubts = doubts_of(folder, replies).double().logit().sort()[0]
        doubts = doubts[len(doubts) // 2 :]  # a threshold among the higher ones leaves room for replacements to pass
        # Equal replies have equal doubts. With the threshold on one of those, rounding would decide whether they fail.
        widest_gap = int(doubts.diff().argmax())
        model.classifier.bias.data[CONTRADICTS] -= doubts[widest_gap : widest_gap + 2].mean()
        model.save_pretrained(folder)
    return folder


@pytest.fixture
def generated(cli, reference, tmp_path):
    def run(*words):
        code, out, err = cli(
            "generate", reference / "model", "--data", write_jsonl(tmp_path / "data", EXAMPLES), *words
        )
        assert code == 0, err
        return [json.loads(line)["reply"] for line in out.splitlines()]

    return run


def test_a_checker_lowers_its_own_doubts_the_same_way_at_any_batch_size_and_from_python(generated, reference, tmp_path):
    plain = generated(*FLAGS)
    folder = rejecting_some(tmp_path / "other", plain)
    found = generated(*FLAGS, "--checker", folder)
    before, after = ((doubts_of(folder, replies) >= 0.5).tolist() for replies in (plain, found))
    assert sum(after) < sum(before)
    assert all(failed or old == new for failed, old, new in zip(before, plain, found, strict=True))
    assert generated(*FLAGS, "--consistent", "--checker", folder, "--batch-size=1") == found
    model = edu_dist.load(reference / "model")
    assert [model.reply(each["persona"], each["history"], checker=folder, **SEARCH) for each in EXAMPLES] == found
    assert model.reply([], ["hello"], checker=folder) == model.reply([], ["hello"])


def test_consistent_alone_takes_the_default_judge_and_says_what_it_did(
    cli, generated, reference, tmp_path, monkeypatch
):
    plain = generated(*FLAGS)
    folder = rejecting_some(tmp_path / "default", plain)
    monkeypatch.setitem(nli_judge.DEFAULTS, "en", str(folder))
    _, out, err = cli("generate", reference / "model", "--data", tmp_path / "data", "--consistent", *FLAGS)
    rows = list(map(json.loads, out.splitlines()))
    assert [row["reply"] for row in rows] == generated(*FLAGS, "--checker", folder)
    assert [row["replaced"] for row in rows] == [row["reply"] != old for row, old in zip(rows, plain, strict=True)]
    assert f"{sum(row['replaced'] for row in rows)} of {len(rows)} replies were replaced" in err

    row = next(row for row in rows if row["replaced"])
    assert (
        edu_dist.load(reference / "model").reply(row["persona"], row["history"], consistent=True, **SEARCH)
        == row["reply"]
    )
    monkeypatch.setattr("sys.stdin", io.StringIO(row["history"][-1]))
    assert (
        "This replaces a reply"
        in cli("chat", reference / "model", "--consistent", *FLAGS, "--persona", *row["persona"])[2]
    )


def test_a_reply_that_still_fails_is_marked(cli, reference, tmp_path, monkeypatch):
    folder = write_referee(tmp_path / "checker", ["neutral", "contradiction", "entailment"], "contradiction")
    monkeypatch.setattr("sys.stdin", io.StringIO("hello"))
    err = cli("chat", reference / "model", "--checker", folder, *FLAGS, "--seed=0", "--persona", "i sail.")[2]
    assert "This one contradicts: i sail." in err


def test_what_cannot_work_is_refused_and_a_referee_that_checks_is_warned_of(cli, reference, tmp_path):
    model, data = reference / "model", write_jsonl(tmp_path / "data", EXAMPLES[:1])
    nli = write_referee(tmp_path / "nli", ["neutral", "contradiction", "entailment"])
    for words, code, message in [
        (["--replies", data, "--consistent"], 1, "needs MODEL"),
        ([model, "--consistent", "--rerank", nli], 1, "either --rerank or --consistent"),
        ([model, "--checker", model], 1, "not an NLI model"),
        ([model, "--checker", nli, "--referee", f"{nli}/", *FLAGS], 0, "upper bound"),
    ]:
        found, _, err = cli("evaluate", *words, "--data", data)
        assert found == code and message in err
    with pytest.raises(ValueError, match="goes under checker"):
        edu_dist.load(model).reply(consistent=str(nli))
