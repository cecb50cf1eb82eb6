import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.syntax.trees import find_tree_error, is_projective, projectivise_tree
from tests.helpers import enumerate_trees, has_crossing_arcs, is_tree, sample_tree

trees = st.builds(lambda length, seed: sample_tree(length, random.Random(seed)), st.integers(1, 25), st.integers())


@pytest.mark.parametrize("length", range(1, 7))
def test_is_projective_matches_pairwise_arc_comparison(length):
    assert all(is_projective(heads) != has_crossing_arcs(heads) for heads in enumerate_trees(length))


@given(st.lists(st.integers(0, 6), min_size=1, max_size=6))
def test_find_tree_error_accepts_only_trees(heads):
    assert (find_tree_error(heads) is None) == (max(heads) <= len(heads) and is_tree(heads))


@given(trees)
def test_projectivise_tree_returns_projective_tree(heads):
    projective_heads = projectivise_tree(heads)
    assert is_tree(projective_heads)
    assert not has_crossing_arcs(projective_heads)


@given(trees)
def test_projectivise_tree_preserves_projective_tree(heads):
    assert has_crossing_arcs(heads) or projectivise_tree(heads) == heads


@given(trees)
def test_projectivise_tree_reattaches_words_only_to_ancestors(heads):
    for ancestor, new_head in zip(heads, projectivise_tree(heads), strict=True):
        while ancestor not in (new_head, 0):
            ancestor = heads[ancestor - 1]
        assert ancestor == new_head
