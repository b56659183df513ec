import json
import math
import shutil
import subprocess
import sys

import pytest

import edu_dist
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from tests.support.harness import validations


def test_exported_scores_give_the_best_validation_perplexity(reference, shards):
    model, shard_set = edu_dist.load(reference / "model"), ShardSet(str(shards))
    decode = shard_set.tokenizer().decode
    scores = [
        model.score([decode(r.persona)], [decode(r.query)], decode(r.response)) for r in Stream(shard_set, "valid")
    ]
    best = min(validations(reference)[1:], key=lambda line: line["valid_ppl"])
    for name in "DU":
        tokens = [score for row in scores for score in row[name]]
        assert math.exp(-sum(tokens) / len(tokens)) == pytest.approx(best[f"valid_ppl_{name.lower()}"], rel=1e-4)


def test_empty_and_overlong_input(reference):
    model = edu_dist.load(reference / "model")
    assert [len(scores) for scores in model.score([], [], "").values()] == [1, 1]
    assert model.reply(min_new_tokens=3) == model.reply([""], [""], min_new_tokens=3) != ""
    with pytest.warns(UserWarning, match="cut to 64, 64 and 32"):
        assert len(model.score(["i " * 500], ["you " * 500], "two " * 500)["U"]) == 32


def test_a_model_replies_without_deepspeed_or_transformers(reference):
    code = "import sys, edu_dist; edu_dist.load(sys.argv[1]).reply(['a'], ['b']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, reference / "model"], text=True).split()
    assert "torch" in modules and not {"deepspeed", "transformers", "ray"} & set(modules)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", "cut", "model.safetensors is damaged"),
        ("tokenizer.json", "{", "tokenizer.json is damaged"),
        ("config.json", json.dumps({"format_version": 99}), "format version 99"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(reference, tmp_path, name, content, message):
    folder = shutil.copytree(reference / "model", tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        edu_dist.load(folder)
    with pytest.raises(ValueError, match="Did you mean"):
        edu_dist.load(tmp_path)
