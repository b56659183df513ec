"""Every model's losses and replies on CUDA, against the CPU's."""

import pytest
import torch

from edu_dist.config.search import Search
from edu_dist.decoding.search import generate
from edu_dist.tokens.batch import to_device
from edu_dist.tokens.tokenizer import Tokenizer
from tests.gpu.support import DEVICE, ON_GPU, on_waiting
from tests.support.builders import MODELS, make_model, random_rows, training_batch

pytestmark = ON_GPU
NGRAMS = {"no_repeat_ngram_size": 2, "encoder_no_repeat_ngram_size": 2}


@pytest.fixture(params=MODELS)
def model(request, models, bert, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return make_model(bert, *models[request.param], spread=0.1)


def test_losses_are_the_cpus_and_a_pass_never_waits_for_the_device(model):
    batch, weights = training_batch(model)
    expected = model(batch, weights).losses
    model, batch = model.to(DEVICE).train(), to_device(batch, DEVICE)
    with on_waiting("default" if model.spec.kind in ("bart", "t5") else "error"):  # transformers reads the mask back
        output = model(batch, weights)
        output.total.backward()
    torch.testing.assert_close(output.losses, expected, atol=1e-3, rtol=1e-3, check_device=False)


@pytest.mark.parametrize("options", [{}, {"num_beams": 4, **NGRAMS}, {"top_p": 0.9, **NGRAMS}])
def test_replies_are_the_cpus(model, bert, options):
    tokenizer, rows = Tokenizer.from_pretrained(str(bert)), random_rows(4, seed=0)
    search, decoder = Search.of({"max_new_tokens": 6, **options}, {}), list(model.decoders)[-1]
    expected = generate(model, tokenizer, rows, decoder, search)
    assert generate(model.to(DEVICE), tokenizer, rows, decoder, search) == expected
