"""Gradient checks, and training on toy data whose true distribution is known."""

import itertools
import math

import numpy as np
import pytest

from ctc_tree.learner import CTCLearner
from ctc_tree.likelihood import score_corpus
from lmcore.data.corpus import Corpus
from lmcore.engine import constant, value
from tests.ctc_tree.helpers import (
    assert_gradients_match_finite_differences,
    build_tiny_model,
    count_samples,
    train_tiny_model,
)
from tests.helpers import build_toy_corpus

FACTORED = {"emission": "factored", "direct_words": 4, "classes": 3}
GRADIENT_SETTINGS = [
    {"objective": "vae"},
    {"objective": "ae", **FACTORED},
    {"objective": "ae", **FACTORED, "class_input": True},
    {"objective": "aae", "critic_loss": "logistic"},
    {"objective": "aae-noise", "decoder": "flat", "slots": 9, **FACTORED},
    {"objective": "vae", "decoder": "dependency", **FACTORED},
]
ARCHITECTURES = list(itertools.product(["tree", "flat", "dependency"], ["ae", "vae", "aae", "aae-noise"]))
TOY_CORPUS, TOY_VOCABULARY = build_toy_corpus()

# The first word determines the last, so a decoder that ignores z cannot approach the entropy.
LANGUAGE = {(2, 6, 3): 0.25, (4, 6, 5): 0.25, (2, 3): 0.125, (4, 5): 0.125, (7, 7): 0.25}
PROBABILITIES = np.array(list(LANGUAGE.values()))
ENTROPY = -PROBABILITIES @ np.log(PROBABILITIES)
LANGUAGE_CORPUS = Corpus.from_ids([sentence for sentence, p in LANGUAGE.items() for _ in range(int(320 * p))])
LANGUAGE_SETTINGS = {"depth": 2, "slots": 7, "width": 16, "latent": 2, "rate": 0.01, "decay": 0.5}


@pytest.fixture(params=GRADIENT_SETTINGS, ids=lambda settings: "-".join(map(str, settings.values())))
def learner(request):
    """A learner that has accumulated the gradient of its four training sentences."""
    corpus, vocabulary = build_toy_corpus(4, max_length=5)
    settings = request.param | ({} if request.param["objective"] == "ae" else {"anneal": 0, "last_weight": 0.7})
    learner = CTCLearner(build_tiny_model(len(vocabulary), depth=3, batch=4, **settings), corpus, corpus)
    learner.accumulate_gradient(corpus, 0)
    return learner


def test_accumulate_gradient_matches_finite_differences(learner):
    def compute_loss():
        return learner.accumulate_gradient(learner.train, 0)["loss"] / 4

    assert_gradients_match_finite_differences(learner.parameters, learner.optimisers["optimiser"].weights, compute_loss)


def test_accumulate_gradient_excludes_critic(learner):
    trained = learner.optimisers["optimiser"].weights
    assert not any(weight.gradient.any() for name, weight in learner.parameters.weights.items() if name not in trained)


@pytest.fixture(scope="module", params=ARCHITECTURES, ids="-".join)
def toy_settings(request):
    decoder, objective = request.param
    settings = {"decoder": decoder, "objective": objective, "rate": 0.02, "width": 12}
    return settings | ({} if objective == "ae" else {"last_weight": 0.1})


@pytest.fixture(scope="module")
def toy_model(toy_settings):
    return train_tiny_model(TOY_CORPUS, len(TOY_VOCABULARY), epochs=30, **toy_settings)


def test_training_improves_reconstruction(toy_model, toy_settings):
    initial_model = train_tiny_model(TOY_CORPUS, len(TOY_VOCABULARY), epochs=1, **toy_settings)
    initial = score_corpus(initial_model, TOY_CORPUS, 1).reconstruction.mean()
    assert score_corpus(toy_model, TOY_CORPUS, 1, sample_count=2).reconstruction.mean() > initial + 2


def test_trained_model_scores_are_independent_of_batching(toy_model):
    batch_scores = score_corpus(toy_model, TOY_CORPUS, 1, sample_count=2)
    for index in range(len(TOY_CORPUS)):
        scores = score_corpus(toy_model, TOY_CORPUS.select_sentences(np.array([index])), 1, sample_count=2)
        for name in "reconstruction", "kl", "bound":
            assert getattr(scores, name)[0] == pytest.approx(getattr(batch_scores, name)[index], rel=1e-4, abs=1e-3)


def test_scoring_does_not_modify_trained_model(toy_model):
    expected = {name: array.copy() for name, array in toy_model.parameters.get_arrays().items()}
    score_corpus(toy_model, TOY_CORPUS, 1, sample_count=2)
    assert all(np.array_equal(array, expected[name]) for name, array in toy_model.parameters.get_arrays().items())


@pytest.fixture(scope="module", params=["tree", "flat"])
def vae(request):
    return train_tiny_model(LANGUAGE_CORPUS, 8, decoder=request.param, epochs=80, **LANGUAGE_SETTINGS)


@pytest.fixture(scope="module")
def vae_scores(vae):
    return score_corpus(vae, Corpus.from_ids(LANGUAGE), 1, sample_count=500)


def test_vae_loss_approaches_entropy_from_above(vae_scores):
    assert ENTROPY < -PROBABILITIES @ vae_scores.bound < ENTROPY + 0.25


def test_vae_bound_is_tighter_than_elbo(vae_scores):
    assert PROBABILITIES @ vae_scores.bound > PROBABILITIES @ (vae_scores.reconstruction - vae_scores.kl)


def test_vae_posterior_does_not_collapse(vae_scores):
    assert PROBABILITIES @ vae_scores.kl > 1
    assert vae_scores.active_units > 0


def test_vae_samples_belong_to_language(vae):
    counts = count_samples(vae, 2000)
    assert sum(counts[sentence] for sentence in LANGUAGE) > 0.8 * 2000


def encode_language_corpus(model):
    row_counts, width = model.compute_noise_shape(LANGUAGE_CORPUS)
    noise = np.random.default_rng(0).standard_normal((row_counts.sum(), width), np.float32)
    model.parameters.new_graph()
    return value(model.encode_batch(LANGUAGE_CORPUS, noise).latents)


def compute_distance_from_prior(latents):
    """Return the largest Kolmogorov-Smirnov distance from the standard normal over eight projections."""
    angles = np.linspace(0, np.pi, 8, endpoint=False)
    normal_cdf = (1 + np.vectorize(math.erf)(np.sort(latents @ [np.cos(angles), np.sin(angles)], 0) / 2**0.5)) / 2
    return abs(normal_cdf - np.linspace(0, 1, len(latents))[:, None]).max()


@pytest.fixture(scope="module", params=[("aae", "wasserstein"), ("aae-noise", "logistic")], ids="-".join)
def aae_settings(request):
    objective, loss = request.param
    settings = LANGUAGE_SETTINGS | {"objective": objective, "critic_loss": loss, "critic_layers": 2, "critic_width": 32}
    return settings | {"rate": 0.002, "critic_rate": 0.02, "critic_steps": 5, "batch": 64, "decay": 1, "epochs": 200}


@pytest.fixture(scope="module")
def aae(aae_settings):
    return train_tiny_model(LANGUAGE_CORPUS, 8, **aae_settings, last_weight=30)


def test_aae_latents_match_prior(aae):
    latents = encode_language_corpus(aae)
    assert compute_distance_from_prior(latents) < 0.2
    assert latents.mean(0) == pytest.approx([0, 0], abs=0.3)
    assert latents.std(0) == pytest.approx([1, 1], abs=0.2)


def test_aae_latents_differ_from_prior_without_penalty(aae_settings):
    model = train_tiny_model(LANGUAGE_CORPUS, 8, **aae_settings | {"critic_steps": 1}, first_weight=0, last_weight=0)
    assert compute_distance_from_prior(encode_language_corpus(model)) > 0.4


def test_aae_latents_encode_sentence(aae):
    slots = aae.decode_latents(constant(encode_language_corpus(aae)))
    assert -aae.compute_log_likelihoods(slots, LANGUAGE_CORPUS).mean() < ENTROPY
