import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from experiments.diversity import compute_diversity_metrics, compute_self_bleu

# 3,000 sentences of five words, each uniform over 19 token ids.
REFERENCES = [tuple(words) for words in np.random.default_rng(0).integers(1, 20, (3000, 5)).tolist()]
# A bigram model cannot represent a fixed length, so at best it gives <EOS> a probability of 0.2 after each word.
OPTIMAL_BIGRAM_PERPLEXITY = (19**5 / 0.8**4 / 0.2) ** (1 / 6)


@given(st.lists(st.lists(st.integers(1, 4), max_size=8).map(tuple), min_size=2, max_size=7))
def test_self_bleu_matches_nltk(sentences):
    scores = [
        sentence_bleu(sentences[:i] + sentences[i + 1 :], words, smoothing_function=SmoothingFunction().method1)
        for i, words in enumerate(sentences)
    ]
    assert compute_self_bleu(sentences) == pytest.approx(100 * np.mean(scores))


def test_diversity_metrics_penalise_repetitive_samples():
    metrics = compute_diversity_metrics([(1, 2, 1, 2, 1)] * 9 + [()], REFERENCES, 20)
    assert (metrics["distinct_percent"], metrics["distinct_ngrams_percent"][2]) == pytest.approx((20, 100 * 2 / 36))
    assert (metrics["self_bleu"], metrics["lengths"]) == (pytest.approx(90), [1, 0, 0, 0, 0, 9])
    assert metrics["reverse_perplexity"] > 2 * 1.05 * OPTIMAL_BIGRAM_PERPLEXITY


def test_reverse_perplexity_is_near_optimal_for_real_samples():
    metrics = compute_diversity_metrics(REFERENCES[:1500], REFERENCES[1500:], 20)
    assert OPTIMAL_BIGRAM_PERPLEXITY < metrics["reverse_perplexity"] < 1.05 * OPTIMAL_BIGRAM_PERPLEXITY
