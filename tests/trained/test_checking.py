import io
import json

import pytest
import torch
import transformers

import edu_dist
from edu_dist.corpora import LABELS, synthetic
from edu_dist.corpora.examples import Example
from edu_dist.trained.checking import DOUBT, checked
from edu_dist.trained.referee import CONTRADICTION_COLUMN, Referee
from tests.support.builders import write_jsonl, write_referee

# Entailed, neutral and contradicted, by the persona's last sentence.
VERDICTS = {"yes": [0.9, 0.1, 0], "fine": [0, 1, 0], "doubt": [0, 0.7, 0.3], "no": [0, 0.1, 0.9], "": [0, 1, 0]}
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
        (["no", "fine"], [["fine", "yes", "yes"]], ["fine", "yes"], 1),
    ],
)
def test_a_reply_stays_if_it_passes_and_else_gives_way_to_the_best_offer(own, offers, expected, asked):
    calls = []

    def checker(personas, replies):
        return [torch.tensor([VERDICTS["fine"], VERDICTS[reply]]) for reply in replies]

    def source(texts):
        return lambda examples: calls.append(examples) or [texts] * len(examples)

    content, example = Example(["a", "b"], ["one"]), Example(["a", "b"], ["two"])
    assert checked(checker, [content, example], [["fine"], own], list(map(source, offers))) == [["fine"], expected]
    assert calls == [[example]] * asked


def rejecting_some(folder, personas, replies):
    write_referee(folder, LABELS)
    doubts = (
        torch.stack(Referee(str(folder))(personas, replies))[:, :, CONTRADICTION_COLUMN]
        .amax(1)
        .double()
        .logit()
        .sort()[0]
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    # Equal replies have equal doubts. With the threshold on one of those, rounding would decide whether they fail.
    widest_gap = int(doubts.diff().argmax())
    middle = doubts[widest_gap : widest_gap + 2].mean()
    model.classifier.bias.data[CONTRADICTION_COLUMN] += torch.tensor(DOUBT).logit() - middle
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
    folder = write_referee(tmp_path / "checker", ["neutral", "contradiction", "entailment"], "contradiction")
    personas, plain = [each["persona"] for each in EXAMPLES], generated(*FLAGS)
    found = generated(*FLAGS, "--checker", folder)
    assert found == plain  # every candidate fails alike, so nothing is gained by a change

    folder = rejecting_some(tmp_path / "other", personas, plain)
    found = generated(*FLAGS, "--checker", folder)
    before, after = (
        [bool(each[:, CONTRADICTION_COLUMN].max() >= DOUBT) for each in Referee(str(folder))(personas, replies)]
        for replies in (plain, found)
    )
    assert sum(after) < sum(before)
    assert all(failed or old == new for failed, old, new in zip(before, plain, found, strict=True))
    assert generated(*FLAGS, "--consistent", "--checker", folder, "--batch-size=1") == found
    model = edu_dist.load(reference / "model")
    assert [model.reply(each["persona"], each["history"], checker=folder, **SEARCH) for each in EXAMPLES] == found
    assert model.reply([], ["hello"], checker=folder) == model.reply([], ["hello"])


def test_without_a_checker_it_is_a_search_that_options_override(cli, generated, reference, tmp_path, monkeypatch):
    found = generated("--consistent")
    assert generated("--num-beams=4", "--no-repeat-ngram-size=3") == found != generated()
    assert generated("--consistent", "--top-k=5") == generated("--top-k=5", "--no-repeat-ngram-size=3")
    model, persona = edu_dist.load(reference / "model"), EXAMPLES[0]["persona"]
    monkeypatch.setattr("sys.stdin", io.StringIO("hello"))
    said = cli("chat", reference / "model", "--consistent", "--persona", *persona)[1].strip()
    assert said == model.reply(persona, ["hello"], consistent=True) != model.reply(persona, ["hello"])
    report = json.loads(cli("evaluate", reference / "model", "--data", tmp_path / "data", "--consistent", "--json")[1])
    assert report["settings"]["consistent"] and report["settings"]["search"]["num_beams"] == 4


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
