from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
import torch

from edu_dist.common.errors import UserError
from edu_dist.config.search import Search
from edu_dist.decoding.search import generate
from edu_dist.tokens.tokenizer import Tokenizer
from tests.support.builders import make_model, random_rows

ROWS = random_rows(5, seed=0)
WORDS = [40, 41, 42]


@pytest.fixture(scope="module")
def tokenizer(bert):
    return Tokenizer.from_pretrained(str(bert))


@pytest.fixture(scope="module", params=["plain", "residual"])
def toy(bert, tokenizer, request):
    """An EDU that can say three words and the end."""
    model = make_model(bert, f"model.u_residual={request.param == 'residual'}", spread=0.2)
    for head in (model.d_head, model.u_head):
        head.bias.data.fill_(-1e4)[[*WORDS, tokenizer.markers.end]] = 0
        head.norm.weight.data *= 0.4
    return model


@pytest.fixture
def replies(toy, tokenizer):
    return lambda rows=ROWS, **options: generate(toy, tokenizer, rows, "U", Search.of(options, {}))


def log_probabilities(model, row, reply):
    return -model.token_losses([row._replace(response=np.array(reply, np.int64))], ["U"])["U"]


@pytest.mark.parametrize("penalty", [0.0, 1.0, 2.0])
def test_a_wide_beam_is_exhaustive_search(toy, replies, penalty):
    found = replies(ROWS[:2], num_beams=40, num_return_sequences=5, max_new_tokens=3, length_penalty=penalty)
    for row, best in zip(ROWS, found, strict=False):

        def score(reply, row=row):
            scores = log_probabilities(toy, row, reply)[:3]  # a reply that reaches the limit has no end token
            return scores.sum() / len(scores) ** penalty

        everything = [list(reply) for length in range(4) for reply in product(WORDS, repeat=length)]
        assert best == sorted(everything, key=score, reverse=True)[:5]


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3}, {"top_p": 0.9, "num_return_sequences": 2}, {"num_beams": 2, "min_new_tokens": 4}]
)
def test_a_reply_does_not_depend_on_its_neighbours(replies, options):
    assert replies(**options) == [replies([row], **options)[0] for row in ROWS]


def test_samples_follow_the_models_probabilities_and_their_seed(toy, replies):
    (samples,) = replies(ROWS[:1], do_sample=True, num_return_sequences=1500, max_new_tokens=1)
    counts = Counter(map(tuple, samples))
    for reply in [(), *zip(WORDS)]:
        assert counts[reply] / 1500 == pytest.approx(log_probabilities(toy, ROWS[0], reply)[0].exp().item(), abs=0.04)
    assert replies(temperature=2, seed=1) == replies(temperature=2, seed=1) != replies(temperature=2, seed=2)


@pytest.mark.parametrize("options", [{"top_k": 1}, {"top_p": 1e-6}, {"temperature": 1e-7}])
def test_narrow_sampling_is_greedy(replies, options):
    assert replies(**options) == replies()


def bigrams(ids):
    return list(pairwise(ids))


@pytest.mark.parametrize("search", [{"num_beams": 3}, {"do_sample": True}])
def test_lengths_and_blocked_ngrams(replies, search):
    assert {len(best) for (best,) in replies(min_new_tokens=6, max_new_tokens=6, **search)} == {6}
    for (best,) in replies(min_new_tokens=5, no_repeat_ngram_size=2, **search):
        assert len(set(bigrams(best))) == len(best) - 1 >= 4
    contexts = [[40, 41, 40, 40, 42], [41, 41, 42, 42, 41]]
    rows = [ROWS[0]._replace(persona=np.array(ids)) for ids in contexts]
    for ids, (best,) in zip(
        contexts, replies(rows, min_new_tokens=8, encoder_no_repeat_ngram_size=2, **search), strict=True
    ):
        assert len(best) >= 8 and not set(bigrams(best)) & set(bigrams(ids))


def test_each_draw_of_z_gives_its_own_reply(kinds, bert, tokenizer):
    model = make_model(bert, *kinds["cvae-t"], spread=0.3)
    search = Search.of({"num_return_sequences": 4, "max_new_tokens": 6, "num_beams": 2}, model.search_defaults)
    (found,) = generate(model, tokenizer.with_own_markers(), ROWS[:1], "D", search)
    assert len(found) == 4 and len(set(map(tuple, found))) > 1


def test_under_the_papers_mask_u_rewrites_ds_draft(bert, tokenizer):
    model = make_model(bert, "model.u_mask=bidirectional", spread=0.2)
    ((draft,),), ((rewritten,),) = (
        generate(model, tokenizer, ROWS[:1], name, Search(max_new_tokens=5)) for name in "DU"
    )
    with torch.no_grad():
        logits = model.rewrite([ROWS[0]._replace(response=np.array(draft))])
    assert draft != rewritten == (logits[:, 5:].argmax(1) + 5).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beam": 2}, "Did you mean num_beams"),
        ({"top_p": 2}, "top_p=2"),
        ({"top_k": 5, "num_beams": 2}, "either sampling or beam"),
        ({"num_return_sequences": 2}, "several replies"),
    ],
)
def test_bad_options_are_refused(replies, options, message):
    with pytest.raises(UserError, match=message):
        replies(**options)
