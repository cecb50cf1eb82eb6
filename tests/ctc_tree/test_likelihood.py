import math
from collections import Counter

import numpy as np
import pytest

from ctc_tree.likelihood import score_corpus
from lmcore.data.corpus import Corpus
from lmcore.engine import constant, value
from tests.ctc_tree.helpers import build_tiny_model, count_samples, enumerate_paths


@pytest.fixture(scope="module")
def model():
    """A VAE that is small enough to integrate: one latent dimension, three slots and two words."""
    return build_tiny_model(3, depth=1, latent=1)


@pytest.fixture(scope="module")
def exact_probabilities(model):
    """Each sentence's probability, by numerical integration over z and enumeration of the paths."""
    grid = np.linspace(-6, 6, 241, dtype=np.float32)
    prior = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    model.parameters.new_graph()
    vectors = value(model.decode_latents(constant(grid[:, None]))).reshape(len(grid), 3, -1)
    emissions, _ = model.emission.compute_log_probs(vectors, np.tile(range(3), (len(grid), 1)))
    probabilities = Counter()
    for mass, log_probs in zip(prior, emissions, strict=True):
        for sentence, paths in enumerate_paths(log_probs).items():
            probabilities[sentence] += mass * sum(math.exp(log_prob) for log_prob, _ in paths)
    return probabilities


def test_log_likelihood_is_near_importance_weighted_bound_above_elbo(model, exact_probabilities):
    sentences = [(1,), (2, 1), (1, 1), (2, 1, 2)]
    expected = np.log([exact_probabilities[sentence] for sentence in sentences])
    scores = score_corpus(model, Corpus.from_ids(sentences), 1, sample_count=1500)
    assert scores.bound == pytest.approx(expected, abs=0.08)
    assert (scores.reconstruction - scores.kl < expected).all()


def test_sample_frequencies_match_exact_probabilities(model, exact_probabilities):
    counts = count_samples(model, 20000)
    frequencies = [counts[sentence] / 20000 for sentence in exact_probabilities]
    assert frequencies == pytest.approx(list(exact_probabilities.values()), abs=0.01)


def test_active_units_exclude_input_noise():
    model = build_tiny_model(50, objective="aae-noise")
    model.emission.table.value[...] = 0  # the encoder then cannot distinguish sentences of equal length
    model.parameters.mark_modified()
    corpus = Corpus.from_ids([[first, second] for first in range(2, 50) for second in range(2, 50)])
    model.parameters.new_graph()
    noise = np.random.default_rng(0).standard_normal((2 * len(corpus), 3), np.float32)
    assert value(model.encode_batch(corpus, noise).latents).var(0).max() > 0.01
    assert score_corpus(model, corpus, 1).active_units == 0
