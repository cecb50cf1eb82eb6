"""Scoring, sampling and parsing against a sum over every derivation."""

import functools
import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lmcore.data.corpus import Corpus
from lmcore.lm import decoding
from lmcore.randomness import hash_keys
from lmcore.syntax.arc_hybrid import follow_static_oracle
from tests.helpers import (
    MODELS,
    build_learner,
    build_tiny_network,
    build_toy_corpus,
    get_cursor_type,
    has_crossing_arcs,
    is_tree,
)
from tests.tlm.enumeration import (
    SENTENCE,
    VOCABULARY_SIZE,
    compute_exact_probability,
    enumerate_derivations,
    run_search,
)
from tlm.search import BeamSearch, GreedySearch, ParticleFilter


@functools.cache
def build_random_network(name, **options):
    return build_tiny_network(VOCABULARY_SIZE, weight_scale=0.8, **MODELS[name], **options)


def assert_frequencies(counts, probabilities, sample_count):
    for outcome, probability in probabilities.items():
        assert (
            abs(counts[outcome] - sample_count * probability)
            <= 4.5 * math.sqrt(sample_count * probability * (1 - probability)) + 1
        ), outcome


@pytest.mark.parametrize("name", MODELS)
def test_particle_filter_converges_to_exact_probability(name):
    network, sentences = build_random_network(name), [(1,), (2, 1), (1, 1, 2), SENTENCE]
    corpus = Corpus.from_ids(sentences)
    result = np.add.reduceat(
        decoding.score_corpus(network, get_cursor_type(network), corpus, particles=10**6).log_probs, corpus.starts[:-1]
    )
    np.testing.assert_allclose(
        result, [math.log(compute_exact_probability(network, words)) for words in sentences], atol=2e-4
    )


@functools.cache
def sample_probability_ratios(name, particles):
    """Return 4,000 independent estimates of a sentence's probability, divided by the exact value."""
    network = build_random_network(name, stack=3)
    log_probs, _ = run_search(network, SENTENCE, ParticleFilter(particles), hash_keys(1, np.arange(4000)))
    return np.exp(log_probs) / compute_exact_probability(network, SENTENCE)


@pytest.mark.parametrize("name", ["tlm-mlp", "tlm-lstm"])
@pytest.mark.parametrize("particles", [1, 3, 30])
def test_particle_filter_is_unbiased(name, particles):
    ratios = sample_probability_ratios(name, particles)
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / math.sqrt(len(ratios)))


@pytest.mark.parametrize("name", ["tlm-mlp", "tlm-lstm"])
def test_particle_filter_variance_falls_with_particle_count(name):
    deviations = [sample_probability_ratios(name, particles).std() for particles in (1, 3, 30)]
    assert deviations[0] > 0.05
    assert deviations == sorted(deviations, reverse=True)


@pytest.mark.parametrize("name", MODELS)
def test_sample_sentences_matches_exact_probabilities(name):
    network, sample_count = build_random_network(name), 20000
    counts = Counter(
        tuple(sample.words)
        for sample in decoding.sample_sentences(network, get_cursor_type(network), range(sample_count), 1, 3)
        if sample.ended
    )
    sentences = [words for length in range(4) for words in itertools.product((1, 2), repeat=length)]
    assert_frequencies(counts, {words: compute_exact_probability(network, words) for words in sentences}, sample_count)


@pytest.mark.parametrize("name", ["tlm-mlp", "tlm-lstm"])
@pytest.mark.parametrize("prefix", [(), (1, 2, 2)])
def test_sample_sentences_matches_tree_posterior(name, prefix):
    network = build_random_network(name)
    samples = list(
        decoding.sample_sentences(network, get_cursor_type(network), range(20000), 1, 4, prefix, particles=200)
    )
    assert all(
        is_tree(sample.heads) and not has_crossing_arcs(sample.heads) for sample in samples[:500] if sample.words
    )
    counts = Counter(
        (tuple(sample.words), tuple(sample.heads)) for sample in samples if sample.ended and len(sample.words) in (3, 4)
    )
    joint = Counter()
    for words in (words for length in (3, 4) for words in itertools.product((1, 2), repeat=length)):
        for _, heads, score in enumerate_derivations(network, words) if words[: len(prefix)] == prefix else ():
            joint[words, tuple(heads)] += math.exp(score)
    assert counts.total() > 300
    assert_frequencies(counts, {outcome: mass / joint.total() for outcome, mass in joint.items()}, counts.total())


@pytest.mark.parametrize("name", ["tlm-mlp", "tlm-lstm", "side-parser"])
@pytest.mark.parametrize("words", [SENTENCE, (2, 2, 1, 1), (1,)])
def test_wide_beam_finds_most_probable_derivation(name, words):
    network = build_random_network(name)
    assert (
        run_search(network, words, BeamSearch(1000))[1]
        == max(enumerate_derivations(network, words), key=lambda result: result[2])[1]
    )


def test_greedy_search_takes_most_probable_action():
    network = build_tiny_network(VOCABULARY_SIZE, weight_scale=0.8)
    arrays = network.parameters.get_arrays()
    for bias, heads in ([0, 99, 0], [2, 3, 4, 5, 0]), ([99, 0, 0], [0, 1, 2, 3, 4]), ([50, 0, 99], [0, 1, 1, 1, 1]):
        network.parameters.assign_arrays(arrays | {"parser.output.bias": np.array(bias)})
        assert run_search(network, SENTENCE, GreedySearch())[1] == heads


@pytest.mark.parametrize("name", ["tlm-mlp", "tlm-lstm", "side-parser"])
def test_training_loss_matches_oracle_derivation(name):
    network, heads = build_tiny_network(VOCABULARY_SIZE, weight_scale=0.8, **MODELS[name]), [2, 0, 4, 2, 2]
    corpus = replace(Corpus.from_ids([SENTENCE]), heads=np.array([*heads, 0]))
    oracle = tuple(action for _, action in follow_static_oracle(heads))
    (score,) = [score for actions, _, score in enumerate_derivations(network, SENTENCE) if actions == oracle]
    assert build_learner(network, corpus).accumulate_gradient(np.arange(1), 0, 1.0) == pytest.approx(-score, rel=1e-5)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("particles", [1, 5])
def test_score_corpus_depends_only_on_prefix(name, particles):
    corpus, vocabulary = build_toy_corpus(12)
    network = build_tiny_network(len(vocabulary), weight_scale=0.8, **MODELS[name])
    scores = decoding.score_corpus(network, get_cursor_type(network), corpus, particles=particles).log_probs
    headless = decoding.score_corpus(
        network, get_cursor_type(network), replace(corpus, heads=None), particles=particles
    ).log_probs
    np.testing.assert_array_equal(headless, scores)
    for index in range(len(corpus)):
        prefix = corpus.get_words(index).tolist()[:4]
        separate = decoding.score_corpus(
            network, get_cursor_type(network), Corpus.from_ids([[*prefix, 3, 3, 4]]), particles=particles
        ).log_probs
        np.testing.assert_allclose(separate[: len(prefix)], scores[corpus.starts[index] :][: len(prefix)], atol=1e-4)
