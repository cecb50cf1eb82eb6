import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctc_tree.binary_tree import compute_infix_order, infer_heads
from ctc_tree.ctc import compute_alignment
from lmcore.syntax.rendering import render_binary_tree
from tests.helpers import is_tree

ALIGNMENTS = (
    st.integers(0, 4)
    .flatmap(lambda depth: st.lists(st.integers(0, 2), min_size=2 ** (depth + 1) - 1, max_size=2 ** (depth + 1) - 1))
    .filter(any)
    .map(lambda path: compute_alignment(np.array(path)).tolist())
)


@pytest.mark.parametrize(("depth", "expected"), [(2, [3, 1, 4, 0, 5, 2, 6]), (0, [0])])
def test_infix_order_lists_breadth_first_indices(depth, expected):
    assert compute_infix_order(depth).tolist() == expected


@pytest.mark.parametrize(
    ("alignment", "expected"),
    [
        pytest.param([1, 2, 3, 4, 5, 6, 7], [2, 4, 2, 0, 6, 4, 6], id="no-blanks"),
        pytest.param([1, 0, 2, 3, 0, 0, 4], [3, 3, 0, 3], id="blank-parents-are-skipped"),
        pytest.param([1, 0, 2, 0, 3, 4, 0], [4, 4, 4, 0], id="highest-word-is-root"),
        pytest.param([0, 1, 0, 0, 0, 2, 3], [0, 1, 2], id="leftmost-word-breaks-ties"),
        pytest.param([1, 2, 2, 2, 3, 3, 4], [2, 0, 2, 3], id="repeats"),
    ],
)
def test_infer_heads_attaches_to_nearest_non_blank_ancestor(alignment, expected):
    assert infer_heads(alignment) == expected


@given(ALIGNMENTS)
def test_infer_heads_returns_tree_over_all_words(alignment):
    heads = infer_heads(alignment)
    assert len(heads) == max(alignment)
    assert is_tree(heads)


@given(ALIGNMENTS)
def test_rendered_tree_preserves_slot_order(alignment):
    rendered = render_binary_tree([str(index) if index else None for index in alignment])
    assert [int(word) for word in rendered.split() if word.isdigit()] == [index for index in alignment if index]


def test_rendered_tree_omits_blank_subtrees():
    rendered = render_binary_tree(["<b>", None, "cat", "sleeps", None, None, None])
    assert rendered.split("\n") == ["   ┌─ <b>", "┌─ ·", "│  └─ cat", "sleeps"]
