import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.tokens.tokenizer import Tokenizer
from tests.support.builders import CHINESE_BERT, TINY_BERT


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (CHINESE_BERT, "我在北京用iPhone看new york的照片，好吗？", "我在北京用iphone看new york的照片，好吗？"),
        (TINY_BERT, "i'm a nurse, and you?", "i'm a nurse, and you?"),
        ("distilbert/distilgpt2", "I'm in 北京, OK?", "I'm in 北京, OK?"),
        ("openai-community/openai-gpt", "i have two dogs.", "i have two dogs."),
    ],
)
def test_text_round_trips_through_a_stored_tokenizer(name, text, expected):
    tokenizer = Tokenizer.from_json(Tokenizer.from_pretrained(name).to_json())
    (ids,) = tokenizer.encode([text])
    assert tokenizer.markers.unknown not in ids
    assert tokenizer.decode(ids) == expected


@pytest.mark.parametrize(("name", "text"), [(TINY_BERT, "a [SEP] b"), ("distilbert/distilgpt2", "a <|endoftext|> b")])
def test_a_marker_typed_by_a_user_stays_text(name, text):
    tokenizer = Tokenizer.from_pretrained(name)
    assert tokenizer.markers.end not in tokenizer.encode([text])[0]


@pytest.mark.parametrize("name", [CHINESE_BERT, TINY_BERT, "openai-community/openai-gpt", "distilbert/distilgpt2"])
def test_chinese_text_gets_the_ids_that_the_library_gives(name):
    tokenizer = Tokenizer.from_pretrained(name)
    pieces = st.sampled_from([*"我在北京龘㐀，。“…é\u0301\u200b\t 7😀", "iPhone", "ing", "[SEP]"]) | st.characters(
        codec="utf-8"
    )

    @settings(derandomize=True, deadline=None)
    @given(st.lists(pieces).map("".join), st.lists(pieces).map("".join))
    def check(before, after):
        text = f"{before}好{after}"
        expected = tokenizer.backend.encode(" " * tokenizer.byte_level + text, add_special_tokens=False).ids
        assert tokenizer.encode([text]) == [expected]

    check()
