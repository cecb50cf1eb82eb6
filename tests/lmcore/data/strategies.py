"""Hypothesis strategies for words and corpora."""

import unicodedata

from hypothesis import strategies as st

EDGE_CASE_WORDS = ["_", "#", "10 000", "a  b", "a\u00a0b", "a\u2028b", "\x85", "<EOS>"]
EDGE_CASE_WORDS += ["|", "$x$", "<b>", "=1+1", '"', "é", "1-2"]

characters = st.characters(codec="utf-8", exclude_characters="\0\t\n\r\ufeff")
random_words = st.text(characters, min_size=1, max_size=4).map(lambda word: unicodedata.normalize("NFC", word))
words = st.sampled_from(EDGE_CASE_WORDS) | random_words
corpora = st.lists(st.lists(words, min_size=1, max_size=5), min_size=1, max_size=4).filter(
    lambda corpus: any(word != "_" for sentence in corpus for word in sentence)
)
