from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.vocabulary import EOS, UNK, Vocabulary
from tests.lmcore.data.strategies import corpora


@pytest.fixture
def vocabulary():
    return Vocabulary.from_counts({"<unk>": 9, "<EOS>": 5}, 10)


@given(corpora, st.integers(2, 8), st.integers(1, 2))
def test_from_counts_keeps_most_frequent_words(sentences, size, min_count):
    counts = Counter(word for sentence in sentences for word in sentence)
    vocabulary = Vocabulary.from_counts(counts, size, min_count)
    eligible_words = {word for word, count in counts.items() if count >= min_count}
    excluded_words = eligible_words - set(vocabulary.words)
    assert len(vocabulary) == 2 + min(size - 1, len(eligible_words))
    assert all(counts[included] >= counts[excluded] for included in vocabulary.words for excluded in excluded_words)


def test_vocabulary_treats_eos_string_as_ordinary_word(vocabulary):
    assert vocabulary.words == ["<EOS>"]
    assert vocabulary.encode(["<EOS>"]) not in ([EOS], [UNK])


def test_vocabulary_encodes_unk_string_as_unknown(vocabulary):
    assert vocabulary.encode(["<unk>"]) == [UNK]
