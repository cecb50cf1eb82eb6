import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.bigram import BigramModel


@given(st.lists(st.lists(st.integers(1, 4), max_size=8), min_size=2, max_size=7))
def test_bigram_probabilities_form_positive_distribution(sentences):
    model = BigramModel(sentences, 7)
    table = np.array([[model.compute_probability(context, word) for word in range(7)] for context in range(7)])
    assert (table > 0).all()
    assert table.sum(1) == pytest.approx(1)
