import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.batching import build_scoring_batches, build_training_batches

size_arrays = st.lists(st.integers(1, 50), min_size=1, max_size=60).map(np.array)


def assert_partition(batches, sentence_count, batch_size):
    assert sorted(np.concatenate(batches)) == list(range(sentence_count))
    assert max(map(len, batches)) <= batch_size


@given(size_arrays, st.integers(1, 9), st.booleans())
def test_training_batches_partition_sentences(sizes, batch_size, similar_lengths):
    batches = build_training_batches(sizes, batch_size, similar_lengths, np.random.default_rng(0))
    assert_partition(batches, len(sizes), batch_size)


@given(size_arrays, st.integers(1, 9))
def test_scoring_batches_partition_sentences(sizes, batch_size):
    assert_partition(list(build_scoring_batches(sizes, batch_size, max_tokens=60)), len(sizes), batch_size)
