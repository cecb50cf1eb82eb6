from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.corpus import Corpus
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import Vocabulary
from tests.lmcore.data.strategies import corpora


@given(corpora, st.integers(2, 8), st.integers(1, 2))
def test_encode_with_new_vocabulary_counts_every_word(sentences, size, min_count):
    _, vocabulary = Corpus.encode_with_new_vocabulary(map(Sentence, sentences), size, min_count)
    counts = Counter(word for sentence in sentences for word in sentence)
    assert vocabulary.words == Vocabulary.from_counts(counts, size, min_count).words


@given(corpora, st.integers(2, 8), st.integers(1, 2))
def test_encode_with_new_vocabulary_round_trips_known_words(sentences, size, min_count):
    corpus, vocabulary = Corpus.encode_with_new_vocabulary(map(Sentence, sentences), size, min_count)
    for index, words in enumerate(sentences):
        expected_words = [word if word in vocabulary.words else "<UNK>" for word in words]
        assert vocabulary.decode(corpus.get_words(index)) == expected_words
