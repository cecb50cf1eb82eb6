import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctc_tree.ctc import Lattice, collapse_path, compute_alignment, count_required_slots
from lmcore import engine
from lmcore.data.corpus import Corpus
from tests.ctc_tree.helpers import collapse_reference, enumerate_paths

RANDOM_PATHS = st.lists(st.integers(0, 3), min_size=1, max_size=12)


def sample_log_probs(slot_count, vocabulary_size):
    return np.log(np.random.default_rng(0).dirichlet(np.ones(vocabulary_size), slot_count)).astype(np.float32)


def build_lattice(sentences, log_probs):
    """Return the lattice of `sentences` and its emissions under `log_probs`, shape [slots, vocabulary]."""
    lattice = Lattice(Corpus.from_ids(sentences))
    return lattice, log_probs[:, lattice.labels].transpose(1, 0, 2).copy()


LOG_PROBS = sample_log_probs(7, 3)


@pytest.fixture(autouse=True)
def graph():
    engine.start_dynet()
    engine.dy.renew_cg()


@pytest.fixture(scope="module")
def paths():
    """The paths through LOG_PROBS of every non-empty sentence."""
    return {sentence: paths for sentence, paths in enumerate_paths(LOG_PROBS).items() if sentence}


def test_log_probs_equal_sum_over_enumerated_paths(paths):
    lattice, emissions = build_lattice(paths, LOG_PROBS)
    expected = [np.logaddexp.reduce([log_prob for log_prob, _ in paths[sentence]]) for sentence in paths]
    assert lattice.compute_log_probs(emissions) == pytest.approx(expected, abs=1e-5)
    assert lattice.run_forward_backward(emissions)[0] == pytest.approx(expected, abs=1e-5)


def test_sentence_probabilities_sum_to_one(paths):
    lattice, emissions = build_lattice(paths, LOG_PROBS)
    empty_probability = np.exp(LOG_PROBS[:, 0].sum())
    assert np.exp(lattice.compute_log_probs(emissions)).sum() + empty_probability == pytest.approx(1, abs=1e-5)


def test_best_alignment_is_most_probable_path(paths):
    lattice, emissions = build_lattice(paths, LOG_PROBS)
    for sentence, alignment in zip(paths, lattice.find_best_alignments(emissions), strict=True):
        assert alignment.tolist() == compute_alignment(np.array(max(paths[sentence])[1])).tolist()


def test_required_slots_predict_whether_path_exists(paths):
    sentences = [tuple(1 + int(bit) for bit in f"{number:b}"[1:]) for number in range(2, 2**9)]
    fit_mask = count_required_slots(Corpus.from_ids(sentences)) <= 7
    assert fit_mask.tolist() == [sentence in paths for sentence in sentences]


@pytest.mark.parametrize(("slot_count", "length"), [(1, 1), (7, 3), (7, 7), (64, 20), (127, 32)])
def test_alignment_count_of_distinct_words_is_binomial(slot_count, length):
    lattice, emissions = build_lattice([range(1, length + 1)], np.zeros((slot_count, length + 1), np.float32))
    expected = math.log(math.comb(slot_count + length, 2 * length))
    assert lattice.compute_log_probs(emissions)[0] == pytest.approx(expected, abs=1e-3)


def test_forward_backward_gradient_matches_finite_differences():
    lattice, emissions = build_lattice([[1, 1, 2], [3], [2, 3, 2, 1], [1, 1, 1]], sample_log_probs(5, 4))
    gradient = lattice.run_forward_backward(emissions)[1]
    for slot, column in np.ndindex(emissions.shape[1:]):
        step = np.zeros_like(emissions)
        step[:, slot, column] = 0.01
        slope = (lattice.compute_log_probs(emissions + step) - lattice.compute_log_probs(emissions - step)) / 0.02
        assert gradient[:, slot, column] == pytest.approx(slope, abs=3e-4)


def test_forward_backward_does_not_underflow():
    lattice, emissions = build_lattice([[1] * 64], np.full((127, 2), -80, np.float32))
    log_probs, gradient = lattice.run_forward_backward(emissions)
    assert log_probs[0] == pytest.approx(-80 * 127)  # the sentence has exactly one path
    assert gradient[0, :, 0].tolist() == [0, 1] * 63 + [0]


@given(RANDOM_PATHS)
def test_collapse_path_merges_repeats_before_removing_blanks(path):
    assert tuple(collapse_path(np.array(path))) == collapse_reference(path)


@given(RANDOM_PATHS)
def test_alignment_restores_path_from_its_words(path):
    words = collapse_path(np.array(path))
    assert [words[index - 1] if index else 0 for index in compute_alignment(np.array(path))] == path
