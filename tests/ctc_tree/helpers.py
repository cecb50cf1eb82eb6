"""Tiny CTC models, and brute-force references for their tests."""

import itertools
from collections import Counter

import numpy as np
import pytest

from ctc_tree.ctc import collapse_path
from ctc_tree.learner import CTCLearner
from ctc_tree.model import Autoencoder
from ctc_tree.settings import CTCSettings
from lmcore.data.reader import read_sentences
from lmcore.engine import constant, value
from tests.helpers import run_module

TINY_SETTINGS = {"width": 6, "depth": 4, "slots": 20, "encoder_layers": 1, "flat_layers": 1, "blocks": 1, "rounds": 2}
TINY_SETTINGS |= {"critic_layers": 1, "critic_steps": 2, "noise": 3}
TINY_OPTIONS = [word for name, setting in TINY_SETTINGS.items() for word in ("--" + name.replace("_", "-"), setting)]
TOO_LONG = " ".join(["cat"] * 17)  # within --max-words, but requires 33 slots where the tiny tree decoder has 31


def build_tiny_model(vocabulary_size, **settings):
    return Autoencoder(CTCSettings(**TINY_SETTINGS | settings), vocabulary_size)


def train_tiny_model(corpus, vocabulary_size, **settings):
    learner = CTCLearner(build_tiny_model(vocabulary_size, **settings), corpus, corpus)
    batches = (batch for epoch in range(learner.settings.epochs) for batch in learner.build_batches(epoch))
    for step, batch in enumerate(batches):
        learner.train_batch(batch, step)
    return learner.model


def build_train_arguments(data_directory, run_directory, *options):
    """Return the module and arguments that train a tiny model on train.conllu and dev.conllu in `data_directory`."""
    files = "--train", data_directory / "train.conllu", "--dev", data_directory / "dev.conllu"
    return "ctc_tree.train", *files, "--outdir", run_directory, *TINY_OPTIONS, *options


def read_conllu_output(directory, *command, head_policy="required"):
    """Run `command`, and parse its stdout as CoNLL-U through a file in `directory`."""
    (directory / "output.conllu").write_text(run_module(*command).stdout, encoding="utf-8")
    return list(read_sentences(directory / "output.conllu", head_policy))


def collapse_reference(path):
    """Apply CTC's collapsing function, implemented independently of `collapse_path`."""
    return tuple(word for i, word in enumerate(path) if word != 0 and (i == 0 or word != path[i - 1]))


def enumerate_paths(log_probs):
    """Return {sentence: [(log probability, path)]} for all paths through `log_probs`, shape [slots, vocabulary]."""
    paths = {}
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        log_prob = log_probs[np.arange(len(path)), path].sum(dtype=float)
        paths.setdefault(collapse_reference(path), []).append((log_prob, path))
    return paths


def compute_distributions(emission, vectors):
    """Return the emission probabilities of `vectors`, shape [slots, vocabulary]."""
    return np.exp(emission.compute_log_probs(vectors[None], np.arange(emission.size)[None])[0][0])


def assert_gradients_match_finite_differences(parameters, weights, compute_loss):
    """Check the directional derivative of `compute_loss()` for each of `weights`.

    The direction is the gradient plus a random vector, so that a gradient that is wrongly zero also fails.
    """
    rng, gradients = np.random.default_rng(0), {name: weight.gradient.copy() for name, weight in weights.items()}
    for name, weight in weights.items():
        direction = gradients[name] / (np.linalg.norm(gradients[name]) + 1e-6)
        direction += rng.normal(size=direction.shape) / np.sqrt(direction.size)
        original, slopes, expected = weight.value.copy(), [], np.vdot(gradients[name], direction)
        for step in 4e-3, 1e-3, 2e-4:  # a large step may cross a ReLU's kink; a small one amplifies rounding error
            losses = []
            for sign in 1, -1:
                weight.value[...] = original + sign * step * direction
                parameters.mark_modified()
                losses.append(compute_loss())
            slopes.append((losses[0] - losses[1]) / (2 * step))
            if matches := slopes[-1] == pytest.approx(expected, rel=0.02, abs=3e-3):
                break
        weight.value[...] = original
        assert matches, (name, slopes, expected)


def count_samples(model, sample_count):
    """Sample sentences from the prior of `model`, and return a Counter of their id tuples."""
    rng = np.random.default_rng(0)
    model.parameters.new_graph()
    latents = rng.standard_normal((sample_count, model.settings.latent), np.float32)
    vectors = value(model.decode_latents(constant(latents)))
    paths = model.emission.sample_words(vectors, rng.random((len(vectors), 2))).reshape(sample_count, -1)
    return Counter(tuple(collapse_path(path)) for path in paths)
