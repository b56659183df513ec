import json
import math
import shutil
import subprocess
import sys
from functools import partial

import pytest

import edu_dist
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from tests.support.harness import validations


def test_exported_scores_give_the_best_validation_perplexity(reference, shards):
    model, shard_set = edu_dist.load(reference / "model"), ShardSet(str(shards))
    decode = shard_set.tokenizer.decode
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


def test_damaged_weights_and_another_models_tokenizer_are_refused(reference, llama, tmp_path):
    folder = shutil.copytree(reference / "model", tmp_path / "model")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer, indent=1), newline="\r\n")
    assert edu_dist.load(folder).reply(["i sail."], ["hello"], min_new_tokens=2)
    shutil.copy(llama / "tokenizer.json", folder)
    with pytest.raises(ValueError, match="not the one that these weights were trained with"):
        edu_dist.load(folder)
    weights = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(weights[: len(weights) * 9 // 10].ljust(len(weights), b"\0"))
    with pytest.raises(ValueError, match="fails its checksum"):
        edu_dist.load(folder)


def test_a_persona_may_be_any_iterable_or_none(reference):
    model, persona = edu_dist.load(reference / "model"), ["i sail.", "i sing."]
    assert model.score(iter(persona), iter(["hello"]), "hi") == model.score(persona, ["hello"], "hi")
    assert model.score(None, ["hello"], "hi") == model.score([], ["hello"], "hi") != model.score(persona, "hello", "hi")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": ["hi", {"role": "user"}]}, r"history\[1\] must be text"),
        ({"history": [math.nan]}, r"history\[0\] must be text, not nan"),
        ({"history": {"content": "hi"}}, "history must be a list of texts"),
        ({"persona": ["\ud83d"]}, r"persona\[0\] holds half of a surrogate pair"),
        ({"num_beams": 10_000}, "num_beams=10000: .* 1024"),
        ({"num_beams": 2, "length_penalty": 1000}, "length_penalty=1000: .* 50"),
        ({"num_beams": 2, "length_penalty": -1000}, "length_penalty=-1000: .* -50"),
    ],
)
def test_bad_arguments_are_refused_by_name(reference, arguments, message):
    with pytest.raises(ValueError, match=message):
        edu_dist.load(reference / "model").reply(**arguments)


def test_extreme_factors_reach_their_limits(reference):
    reply = partial(edu_dist.load(reference / "model").reply, ["i sail."], ["hello"], min_new_tokens=3)
    assert reply(temperature=1e-40) == reply(temperature=1e-300) == reply()
    assert reply(temperature=1e300, repetition_penalty=1e-300) and reply(num_beams=2, length_penalty=50)


def test_without_a_seed_each_call_draws_afresh(reference):
    reply = partial(edu_dist.load(reference / "model").reply, temperature=2, min_new_tokens=6, max_new_tokens=6)
    assert len({reply() for _ in range(4)}) == 1 < len({reply(seed=None) for _ in range(4)})


def test_an_untrained_u_gives_no_scores(train, small, tmp_path):
    assert edu_dist.load(train(tmp_path, *small, "train.max_steps=1") / "model").score([], [], "hi").keys() == {"D"}


def test_under_the_bidirectional_mask_d_replies(train, small, tmp_path):
    model = edu_dist.load(train(tmp_path, *small, "model.u_mask=bidirectional") / "model")
    reply = partial(model.reply, ["i sail."], ["hello"], temperature=2, min_new_tokens=8)
    assert reply() == reply(decoder="D") != reply(decoder="U")
