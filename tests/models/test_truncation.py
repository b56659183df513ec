from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.models.truncation import Truncation
from edu_dist.tokens.batch import Row
from edu_dist.tokens.tokenizer import Markers

START, END = 1, 2
TRUNCATION = Truncation(
    Markers(START, END, END, None),
    max_persona_tokens=9,
    max_query_tokens=9,
    max_response_tokens=4,
    max_context_tokens=12,
)


def row(persona, history, response=()):
    return Row(np.array(persona, int), [np.array(turn, int) for turn in history], np.array(response, int))


@pytest.mark.parametrize(
    ("version", "expected"),
    [(2, [10, 11, END, 47, END, 48, END, 49, END]), (1, [END, 46, END, 47, END, 48, END, 49, END])],
)
def test_old_turns_go_and_the_persona_stays_except_under_the_first_truncation(version, expected):
    truncation = replace(TRUNCATION, max_context_tokens=9, version=version)
    assert truncation.context_ids(row([10, 11], [[turn] for turn in range(20, 50)])).tolist() == expected


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.integers(0, 30), st.lists(st.integers(0, 20), max_size=6), st.integers(4, 24))
def test_a_context_fills_its_cap_and_keeps_the_personas_start_and_the_querys_end(persona, turns, max_length):
    truncation = replace(TRUNCATION, max_context_tokens=max_length)
    example = row(range(100, 100 + persona), [range(200, 200 + length) for length in turns])
    ids = truncation.context_ids(example).tolist()
    assert len(ids) == truncation.length(example) - 1 <= max_length
    assert not persona or ids[0] == 100
    assert not len(example.query) or ids[-2] == example.query[-1]


@pytest.mark.parametrize(
    ("response", "version", "targets"),
    [([5, 6, 7], 2, [5, 6, 7, END]), ([5, 6, 7, 8, 9], 2, [5, 6, 7, 8]), ([5, 6, 7, 8, 9], 1, [5, 6, 7, END])],
)
def test_a_response_that_is_cut_gets_no_end_token_except_under_the_first_truncation(response, version, targets):
    truncation = replace(TRUNCATION, version=version)
    assert truncation.targets(row([], [], response)).tolist() == targets
    assert truncation.shifted(row([], [], response)).tolist() == [START, 5, 6, 7]
