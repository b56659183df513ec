"""Every model keeps its tensors on its device, and never reads a value back, in training and in decoding."""

from dataclasses import replace

import pytest
import torch

from edu_dist.config import load_config
from edu_dist.config.kinds import WRAPPED
from edu_dist.config.search import Search
from edu_dist.corpora.examples import Example
from edu_dist.decoding.rules import Rules
from edu_dist.decoding.streaming import Reply
from edu_dist.export import bundle
from edu_dist.models import Spec, build
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn import flash
from edu_dist.nn.dropout import Dropouts
from edu_dist.tokens.batch import to_device
from edu_dist.tokens.tokenizer import Tokenizer
from tests.support.builders import MODELS, make_model, random_rows, training_batch
from tests.support.placement import META, MixedDevicesError, OneDevice


def on_meta(bert, settings):
    return build(make_model(bert, *settings).spec, Dropouts(0.1, 0.1)).to(META)


def checking(model):
    """In BART and T5, transformers reads the mask back, to see whether it can do without it."""
    return OneDevice(may_read=model.spec.kind in WRAPPED)


@pytest.fixture(params=MODELS)
def model(request, models, bert):
    return on_meta(bert, models[request.param])


def batch_on_meta(model):
    batch, weights = training_batch(model)
    return to_device(batch, META), weights


def test_forward_and_backward(model):
    batch, weights = batch_on_meta(model)
    with checking(model):
        model(batch, weights).total.backward()
        with torch.no_grad():
            model.eval()(batch, {})
    assert any(parameter.grad is not None for parameter in model.parameters())


@torch.no_grad()
def test_cached_decoding_with_beams_and_blocked_ngrams(model, bert):
    rows, contexts = random_rows(3, seed=0), torch.tensor([0, 2]).to(META)
    search = Search(no_repeat_ngram_size=2, encoder_no_repeat_ngram_size=2, min_new_tokens=5)
    said = torch.zeros(4, 3, dtype=torch.long, device=META)
    with checking(model):
        rules = Rules(model.eval(), Tokenizer.from_pretrained(str(bert)), rows, search, model.truncation)
        name, decoder = list(model.decoders.items())[-1]
        decoding = model.start_decoding(rows, decoder.rewrites or name)
        decoding.step(said[:3, 0])
        decoding.reorder(contexts.repeat_interleave(2), contexts)
        scores = rules(said, decoding.step(said[:, 1]), contexts)
    assert scores.shape == (4, model.spec.vocabulary) and scores.is_meta


def test_with_the_flash_kernel_every_attention_block_of_edu_takes_it(bert, monkeypatch):
    monkeypatch.setattr(flash, "_passed", {("meta", torch.bfloat16, 16)})
    model = on_meta(bert, []).bfloat16()
    batch, weights = batch_on_meta(model)
    with OneDevice() as seen:
        model(batch, weights).total.backward()
    assert "_flash_attention_backward" in seen.operators and "bmm" not in seen.operators


def test_a_planted_host_tensor_is_caught(bert):
    model = on_meta(bert, [])
    batch, weights = batch_on_meta(model)
    layout = replace(batch.context.layout, slots=torch.zeros_like(batch.context.layout.slots, device="cpu"))
    batch = replace(batch, context=replace(batch.context, layout=layout))
    with OneDevice(), pytest.raises(MixedDevicesError, match="index_select"):
        model(batch, weights)


@pytest.mark.parametrize("lora", [[], ["model.lora_rank=2"]])
@pytest.mark.parametrize("recipe", ["chat-small", "chat-medium"])
def test_a_chat_model_trains_and_decodes_on_its_device(llama, recipe, lora, monkeypatch):
    monkeypatch.setattr(flash, "_passed", {("meta", torch.bfloat16, 8)})
    config = load_config(recipe, [f"model.backbone={llama}", *lora])
    model = build(Spec.fitted_chat(ChatSpec.from_config(config.model), config.data))
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.2)
    assert model.choose_kernels(torch.clone) is None
    model.to(META, torch.bfloat16)
    examples = [Example(["i sail."] * 9, [query], "hi") for query in ("hello", "any pets?", "where do you live?")]
    rows, contexts = model.truncation.rows(model.truncation.template.tokenizer, examples), torch.tensor([0, 2]).to(META)
    with OneDevice() as seen:
        model(to_device(model.collate({"train": rows}, ["D"]), META), {"nll": 1.0}).total.backward()
        with torch.no_grad():
            decoding = model.eval().start_decoding(rows, "D")
            decoding.step(contexts[:1].repeat(3))
            decoding.reorder(contexts.repeat_interleave(2), contexts)
            assert decoding.step(contexts.repeat(2)).shape == (4, model.spec.vocabulary)
    assert model.collate({"train": rows}, ["D"]).text.sources is not None  # the persona is shared
    assert "_flash_attention_backward" in seen.operators
    assert {name for name, parameter in model.lm.model.named_parameters() if parameter.grad is not None} == {
        name for name, _ in model.lm.model.named_parameters() if not lora or ".lora_" in name
    }


@pytest.fixture(params=["flash", "padded"])
def served(request, llama, monkeypatch):
    """A loaded chat model, its rows for eight requests, and the attention operator that it should use."""
    loaded = bundle.load(str(llama))
    loaded.model.to(META, torch.bfloat16)
    for name in ("_passed", "_passed_on_caches") if request.param == "flash" else ():
        monkeypatch.setattr(flash, name, {("meta", torch.bfloat16, 8)})
    rows = loaded.rows([Example([f"{number} is my number."], ["hello"]) for number in range(8)])
    return loaded, rows, "_flash_attention_forward" if request.param == "flash" else "bmm"


@torch.no_grad()
def test_a_chat_models_replies_take_the_flash_kernel_where_there_is_one(served):
    loaded, rows, operator = served
    decoding = loaded.model.start_decoding(rows, "D")
    for _ in ("the prompts", "a step"):
        with OneDevice() as seen:
            decoding.step(torch.zeros(8, dtype=torch.long, device=META))
        assert seen.operators & {"_flash_attention_forward", "bmm"} >= {operator}
        assert any("softmax" in name for name in seen.operators) == (operator == "bmm")


class Counting(OneDevice):
    calls = 0

    def __torch_dispatch__(self, *arguments, **options):
        self.calls += 1
        return super().__torch_dispatch__(*arguments, **options)


@torch.no_grad()
def test_a_servers_step_has_as_many_operators_for_eight_requests_as_for_two(served):
    loaded, rows, operator = served

    def calls(requests):
        session = loaded.model.open_session("D")
        decodings = [session.start([row]) for row in rows[:requests]]
        tokens = torch.zeros(requests, dtype=torch.long, device=META).split(1)
        session.step(decodings, tokens)  # they join the cache
        with Counting() as seen:
            session.step(decodings, tokens)
        assert operator in seen.operators
        return seen.calls

    assert calls(8) == calls(2)


def test_a_served_reply_chooses_its_token_without_waiting_for_the_device(served):
    loaded, rows, _ = served
    search = Search.of({"temperature": 0.7, "top_p": 0.9, "top_k": 5, "presence_penalty": 1}, {})
    rules = Rules(loaded.model, loaded.tokenizer, rows[:1], search, loaded.model.truncation)
    reply = Reply(rows[0], rules, search, lambda *_: True)
    reply.extend(7)
    with OneDevice():
        assert reply.choose(torch.empty(loaded.model.spec.vocabulary, device=META)).shape == (1,)
