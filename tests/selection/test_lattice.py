"""Which subsets are listed, and how they are found again."""

import itertools

import numpy as np
import pytest

from akaike.selection.lattice import Lattice, distinct, keys, locate


def test_the_listing_has_every_allowed_subset_in_the_order_of_keys():
    needs = np.zeros((5, 5), bool)
    needs[3, [0, 1]] = True  # as a:b needs a and b
    every = itertools.product([True, False], repeat=5)
    expected = [list(s) for s in every if sum(s) <= 3 and (not s[3] or (s[0] and s[1]))]
    lattice = Lattice(needs, most=3)
    subsets = lattice.listing(len(expected))
    assert subsets.tolist() == expected and lattice.allows(subsets).all()
    assert (keys(subsets)[1:] > keys(subsets)[:-1]).all()
    assert lattice.listing(len(expected) - 1) is None


@pytest.mark.parametrize("size", [20, 64, 65, 130])
def test_subsets_of_any_number_of_terms_are_found_by_their_keys(size):
    subsets = np.random.default_rng(0).random((30, size)) < 0.5
    subsets[1] = subsets[0]
    subsets[1, -1] ^= True  # differs in the last term alone
    table = subsets[1:][distinct(subsets[1:])]
    rows = locate(keys(table), subsets)
    assert rows[0] == -1 and (table[rows[1:]] == subsets[1:]).all()
