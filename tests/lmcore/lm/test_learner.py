"""The loss and gradient of the left-to-right models."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from lmcore import views
from lmcore.data.corpus import Corpus
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import Vocabulary
from lmcore.lm import decoding
from lmcore.lm.settings import WordSettings
from lmcore.syntax.trees import build_chain_tree
from tests.gradients import VARIANTS, build_variant_learner, compute_loss_and_gradients
from tests.helpers import MODELS, build_learner, build_tiny_network, format_conllu, run_module


@pytest.fixture(scope="module")
def autobatched(tmp_path_factory):
    directory = tmp_path_factory.mktemp("autobatched")
    run_module("tests.gradients", directory)  # autobatching is fixed when DyNet starts, so it needs its own process
    return directory


@pytest.mark.parametrize("variant", VARIANTS)
def test_batched_gradient_matches_autobatched_gradient(autobatched, variant):
    expected = np.load(autobatched / f"{variant}.npz")
    for name, actual in compute_loss_and_gradients(build_variant_learner(variant)).items():
        assert np.any(actual), name
        np.testing.assert_allclose(actual, expected[name], rtol=1e-4, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(
    "variant", [name for name in VARIANTS if name != "tlm-mlp-extras"]
)  # the hinge is not differentiable
def test_gradient_matches_finite_differences(variant):
    learner = build_variant_learner(variant)
    exact, step = compute_loss_and_gradients(learner), 0.01
    for name, weight in learner.parameters.weights.items():
        original, norm = weight.value.copy(), np.linalg.norm(exact[name])
        losses = []
        for sign in (1, -1, 0):
            weight.value[...] = original + sign * step * exact[name] / norm
            learner.parameters.mark_modified()
            losses.append(compute_loss_and_gradients(learner)["loss"])
        assert (losses[0] - losses[1]) / (2 * step) == pytest.approx(norm, rel=5e-3, abs=3e-3), name


@pytest.mark.parametrize("variant", ["baseline", "tlm-lstm-extras"])
def test_training_is_bit_identical_without_views(monkeypatch, variant):
    def train_and_validate():
        learner = build_variant_learner(variant)
        for step in range(3):
            learner.train_batch(np.arange(step, step + 4), step)
        return [array.tobytes() for array in learner.parameters.get_arrays().values()], learner.evaluate_dev_set()

    expected = train_and_validate()
    monkeypatch.setattr(views, "LAYOUT_VERIFIED", False)
    assert train_and_validate() == expected


@pytest.fixture(scope="module", params=MODELS)
def trained(request):
    """A learner and its vocabulary, trained on {a x A, b x B}: one bit a sentence, with a dependency over one word."""
    vocabulary = Vocabulary(["a", "b", "x", "A", "B"])
    language = [Sentence(["a", "x", "A"], [3, 1, 0]), Sentence(["b", "x", "B"], [3, 1, 0])]
    corpus = Corpus.encode(language, vocabulary)
    widths = {"wemb": 16, "hidden_gen": 16, "epochs": 300, "batch": 2, "rate": 0.02, "decay": 0.5}
    learner = build_learner(build_tiny_network(len(vocabulary), **MODELS[request.param], **widths), corpus)
    for step in range(300):
        learner.train_batch(np.arange(2), step)
    return learner, vocabulary


def test_trained_model_reaches_language_entropy(trained):
    learner, _ = trained
    corpus = learner.train
    entropy = -decoding.score_corpus(learner.network, learner.cursor_type, corpus, particles=20).log_probs.sum() / 2
    assert math.log(2) - 1e-4 <= entropy <= math.log(2) + 0.02


def test_trained_model_samples_language(trained):
    learner, vocabulary = trained
    counts = Counter(
        "".join(vocabulary.decode(sample.words))
        for sample in decoding.sample_sentences(learner.network, learner.cursor_type, range(400), 1, 10)
    )
    assert counts["axA"] + counts["bxB"] >= 394
    assert min(counts["axA"], counts["bxB"]) >= 165


def test_count_predictions_includes_actions():
    assert (
        build_tiny_network(5).count_predictions(np.array([6])) == 6 + 10
    )  # "She crossed the street ." has Table 2's 10 actions


def test_compute_rate_follows_schedule():
    rates = [WordSettings(rate=1.0, warmup=2, decay=0.5).compute_rate(step, 10) for step in range(10)]
    assert rates == pytest.approx([0.5, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2])


@pytest.mark.parametrize(
    ("model", "options", "max_length"),
    [
        ("baseline", "--wemb 300 --hidden-gen 300 --layers 3 --batch 2", 3),
        ("tlm", "--wemb 8 --hidden-gen 64 --hidden-parse 200 --stack 9 --parser-loss hinge --dropout 0.1", 300),
        ("tlm", "--wemb 128 --hidden-gen 128 --hidden-parse 8 --generator lstm --residual --dropout 0.1", 300),
    ],
)
def test_autobatching_reserves_enough_memory(tmp_path, model, options, max_length):
    rng = random.Random(1)
    trees = [build_chain_tree(rng.randint(1, max_length)) for _ in range(16)]
    (tmp_path / "train.conllu").write_text("".join(format_conllu(["a"] * len(heads), heads) for heads in trees))
    (tmp_path / "dev.txt").write_text("a a a\n" * 600)
    data = "--train", tmp_path / "train.conllu", "--dev", tmp_path / "dev.txt", "--outdir", tmp_path / "run"
    assert (
        "finished"
        in run_module(f"{model}.train", *data, *options.split(), "--epochs", 1, "--dynet-autobatch", 1).stderr
    )
