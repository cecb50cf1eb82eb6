import numpy as np
import pytest

from ctc_tree.emission import Emission
from lmcore.engine import value
from lmcore.nn.parameters import Parameters
from lmcore.runtime.threads import set_thread_count
from tests.ctc_tree.helpers import build_tiny_model, compute_distributions

VOCABULARY_SIZE = 30
each_factorisation = pytest.mark.parametrize(
    ("direct_count", "class_count"), [(30, 1), (99, 5), (2, 1), (2, 4), (5, 100)]
)


def build_random_emission(direct_count, class_count):
    """Return an emission layer with random weights, and 40 random slot vectors."""
    parameters, rng = Parameters(1), np.random.default_rng(0)
    emission = Emission(parameters, VOCABULARY_SIZE, 5, direct_count, class_count)
    parameters.assign_arrays({name: rng.normal(0, 1, array.shape) for name, array in parameters.get_arrays().items()})
    return emission, rng.normal(0, 1, (40, 5)).astype(np.float32)


def compute_flat_gradient():
    emission, vectors = build_random_emission(4, 3)
    rng = np.random.default_rng(2)
    _, backward = emission.compute_log_probs(np.tile(vectors, (8, 2, 1)), rng.integers(VOCABULARY_SIZE, size=(8, 6)))
    vector_gradient = backward(rng.random((8, 80, 6), np.float32))
    return np.concatenate([vector_gradient.ravel(), emission.table.gradient.ravel(), emission.bias.gradient])


@each_factorisation
def test_probabilities_sum_to_one(direct_count, class_count):
    assert compute_distributions(*build_random_emission(direct_count, class_count)).sum(1) == pytest.approx(1, abs=1e-5)


@each_factorisation
def test_find_best_words_returns_argmax(direct_count, class_count):
    emission, vectors = build_random_emission(direct_count, class_count)
    assert emission.find_best_words(vectors).tolist() == compute_distributions(emission, vectors).argmax(1).tolist()


@each_factorisation
def test_sample_words_follows_distribution(direct_count, class_count):
    emission, vectors = build_random_emission(direct_count, class_count)
    samples = emission.sample_words(np.repeat(vectors[:1], 20000, 0), np.random.default_rng(1).random((20000, 2)))
    frequencies = np.bincount(samples, minlength=VOCABULARY_SIZE) / 20000
    assert frequencies == pytest.approx(compute_distributions(emission, vectors)[0], abs=0.012)


def test_full_emission_is_softmax_over_embeddings():
    emission, vectors = build_random_emission(VOCABULARY_SIZE, 50)
    weights = np.exp(vectors @ emission.table.value.T + emission.bias.value)
    assert compute_distributions(emission, vectors) == pytest.approx(weights / weights.sum(1, keepdims=True), abs=1e-5)


def test_gradient_is_independent_of_chunk_size(monkeypatch):
    expected = compute_flat_gradient()
    monkeypatch.setattr("ctc_tree.emission.MAX_CHUNK_LOGITS", 1)
    assert compute_flat_gradient() == pytest.approx(expected, abs=2e-3)


def test_gradient_is_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr("ctc_tree.emission.MAX_CHUNK_LOGITS", 1)
    expected = compute_flat_gradient()
    set_thread_count(3)
    try:
        assert np.array_equal(compute_flat_gradient(), expected)
    finally:
        set_thread_count(1)


@pytest.mark.parametrize(("with_class", "class_mask"), [(False, [0, 0, 0]), (True, [0, 1, 1])])
def test_embed_words_adds_class_row_only_to_class_members(with_class, class_mask):
    model = build_tiny_model(10, emission="factored", direct_words=4, classes=1)
    table, words = model.emission.table.value, np.array([3, 4, 9])
    model.parameters.new_graph()
    expected = table[words] + np.outer(class_mask, table[10])
    assert value(model.emission.embed_words(words, with_class)) == pytest.approx(expected)
