import pytest

from edu_dist.shards.negatives import NegativeWriter
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.text.keywords import key_spans
from tests.support.builders import TINY_BERT, pair, write_records

RESPONSES = ["I flew to New York with my sister .", "We don ’ t sell green tea .", "Oh , no ."]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("It was cheap , so I flew to New York . The hotel was dirty .", ["New York", "cheap"]),
        ("I don ’ t want tea . Is it green tea ? Bring coffee .", ["want tea", "green tea"]),
        ("我在昆明", ["昆明"]),
        ("Oh , no , it is not !", []),
    ],
)
def test_key_ngrams_are_content_words_with_names_and_repeated_ones_first(text, keys):
    assert [text[start:stop] for start, stop in key_spans(text, 2)] == keys


def test_a_negative_differs_in_one_key_ngram_whatever_its_batch():
    writer = NegativeWriter(TINY_BERT)
    found = writer.negatives(RESPONSES)
    assert [bool(found[response]) for response in RESPONSES] == [True, True, False]
    for response, negatives in found.items():
        assert writer.negatives([response]) == {response: negatives}
        for negative in negatives:
            assert (
                1 <= sum(a != b for a, b in zip(response.lower().split(), negative.lower().split(), strict=True)) <= 2
            )


def test_prepare_stores_them_shows_some_and_ends_with_a_summary(cli, tmp_path):
    data = write_records(tmp_path / "data", [pair([], "hello " * 70 * (n == 0), r) for n, r in enumerate(RESPONSES)])
    valid = write_records(tmp_path / "valid", [pair([], "", RESPONSES[1]), pair([], "hi", RESPONSES[1])])
    files = "--train", data, "--valid", valid, "--out", tmp_path / "out"
    code, out, err = cli("prepare", *files, "--tokenizer", TINY_BERT, "--negatives", TINY_BERT)
    assert code == 0 and "negative: " in err
    assert "2 have negatives" in out and "33.3%" in out and "overlap: 1 validation pairs (50.0%)" in out
    assert [bool(row.negatives) for row in Stream(ShardSet(str(tmp_path / "out")), "train")] == [True, True, False]
