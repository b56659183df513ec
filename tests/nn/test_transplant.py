import pytest
import torch

from edu_dist.nn.transplant import Transplant
from edu_dist.tokens.tokenizer import Tokenizer
from tests.support.builders import CHINESE_BERT, TINY_BERT


def transplanted(source_name, target_name):
    """The rows of some tokens in a random table, and in its transplant."""
    source, target = Tokenizer.from_pretrained(source_name), Tokenizer.from_pretrained(target_name)
    old = 3 + 0.5 * torch.randn(source.size, 64)
    new = Transplant(source, target)(old, torch.Generator().manual_seed(0))
    assert len(new) == target.size

    def reader(table, tokenizer):
        return lambda *tokens: table[[tokenizer.backend.token_to_id(token) for token in tokens]]

    return reader(old, source), reader(new, target), source


@pytest.mark.parametrize(
    ("source", "tokens"),
    [("distilbert/distilgpt2", ["Ġdog", "ing"]), ("openai-community/openai-gpt", ["dog</w>", "ing"])],
)
def test_tokens_for_the_same_text_are_copied(source, tokens):
    old, new, _ = transplanted(source, TINY_BERT)
    assert torch.equal(new("dog", "##ing"), old(*tokens))


def test_a_chinese_character_is_the_mean_of_its_bytes():
    old, new, source = transplanted("distilbert/distilgpt2", CHINESE_BERT)
    pieces = source.backend.encode("猫").tokens
    assert len(pieces) > 1
    torch.testing.assert_close(new("猫")[0], old(*pieces).mean(0))


def test_characters_that_the_source_cannot_spell_are_drawn_from_its_statistics():
    old, new, _ = transplanted(TINY_BERT, CHINESE_BERT)
    assert torch.equal(new("中", "[SEP]"), old("中", "[SEP]"))
    drawn = new(*"猫狗熊猴鸭鹅")
    assert len(drawn.unique(dim=0)) == 6
    assert (drawn.mean().item(), drawn.std().item()) == pytest.approx((3, 0.5), abs=0.1)
