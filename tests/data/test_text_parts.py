"""The parts of texts on either side of their first space."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostcore._table.text_parts import split_at_space
from boostcore.data.spellings.dates import read_instants
from boostcore.data.spellings.spelling import Spelling

ODD = ["", " ", "a", "a ", "a\0 b\0", "a b", "a b c", "年 月", "x" * 16 + " y", "x" * 17 + " y"]
MORE_THAN_THE_TABLE_HOLDS = [f"{i % 7} {i % 140_000}" for i in range(280_000)]


@pytest.mark.parametrize("texts", [[], ["a b"], ODD * 2, MORE_THAN_THE_TABLE_HOLDS], ids=len)
def test_parts_are_those_of_partition(texts):
    firsts, lasts, first_codes, last_codes = split_at_space(texts)
    for parts, codes, side in [(firsts, first_codes, 0), (lasts, last_codes, 2)]:
        expected = [text.partition(" ")[side] for text in texts]
        assert parts == list(dict.fromkeys(expected))
        assert [parts[code] for code in codes] == expected


def test_a_lone_surrogate_among_timestamps_is_no_date():
    instants = read_instants(["01/13/1970 00:00:05", "\ud800"], Spelling(), is_fit=True)
    assert_array_equal(instants.seconds, [12 * 86_400 + 5, np.nan])
