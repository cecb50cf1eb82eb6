from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctc_tree.data import sample_spans
from ctc_tree.settings import CTCSettings
from lmcore.data.corpus import Corpus


def sample_span_ids(sentences, seed=0, **options):
    settings = CTCSettings(objective="ae", decoder="flat", spans=True, **options)
    spans = sample_spans(Corpus.from_ids(sentences), settings, np.random.default_rng(seed))
    return [spans.get_words(index).tolist() for index in range(len(spans))]


@given(
    st.lists(st.lists(st.integers(2, 3), min_size=1, max_size=12), min_size=1, max_size=20),
    st.integers(1, 9),
    st.integers(0, 9),
    st.integers(0, 99),
)
def test_sample_spans_returns_substrings_within_limits(sentences, slot_count, max_words, seed):
    spans = sample_span_ids(sentences, seed, slots=slot_count, max_words=max_words)
    for sentence, span in zip(sentences, spans, strict=True):
        assert bytes(span) in bytes(sentence)
        assert 1 <= len(span) <= (max_words or slot_count)
        assert len(span) + np.count_nonzero(np.diff(span) == 0) <= slot_count


def test_sample_spans_is_uniform_over_lengths_then_positions():
    counts = Counter(map(tuple, sample_span_ids([[2, 3, 4]] * 6000, max_words=2)))
    assert counts == pytest.approx({(2,): 1000, (3,): 1000, (4,): 1000, (2, 3): 1500, (3, 4): 1500}, rel=0.1)
