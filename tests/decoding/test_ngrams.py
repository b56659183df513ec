import pytest
import torch
from transformers import EncoderNoRepeatNGramLogitsProcessor, NoRepeatNGramLogitsProcessor

from edu_dist.decoding.ngrams import PADDING, completions

ROWS, VOCABULARY = 20, 4


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize("length", [0, 1, 2, 3, 9])
def test_the_blocked_tokens_are_those_that_transformers_blocks(size, length):
    said, scores = torch.randint(VOCABULARY, (ROWS, length)), torch.zeros(ROWS, VOCABULARY)
    expected = NoRepeatNGramLogitsProcessor(size)(said, scores).isinf()
    assert torch.equal(completions(said, said, size, VOCABULARY), expected)

    contexts = [torch.randint(VOCABULARY, (1 + row,)) for row in range(ROWS)]
    source = torch.nn.utils.rnn.pad_sequence(contexts, batch_first=True, padding_value=PADDING)
    for context, reply, found in zip(contexts, said, completions(said, source, size, VOCABULARY), strict=True):
        expected = EncoderNoRepeatNGramLogitsProcessor(size, context[None])(reply[None], scores[:1]).isinf()
        assert torch.equal(found, expected[0])
