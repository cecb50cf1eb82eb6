import numpy as np
import pytest

from ctc_tree.learner import CTCLearner
from tests.ctc_tree.helpers import build_tiny_model
from tests.helpers import build_toy_corpus


@pytest.fixture(scope="module")
def losses():
    """The DyNet and PyTorch losses of four training steps from the same initial weights, shape [4, 2]."""
    pytest.importorskip("torch", reason="PyTorch is an optional dependency of the benchmark")
    from experiments.benchmark.torch_ctc import TorchTreeVAE

    corpus, vocabulary = build_toy_corpus()
    model = build_tiny_model(len(vocabulary), encoder_layers=2, blocks=2, rate=0.01, anneal=0)
    learner = CTCLearner(model, corpus, corpus)
    torch_model, batch = TorchTreeVAE(learner), np.arange(len(corpus))
    return np.array([(learner.train_batch(batch, i)["loss"], torch_model.train_batch(batch, i)) for i in range(4)])


def test_torch_tree_vae_matches_loss(losses):
    assert losses[0, 0] == pytest.approx(losses[0, 1], rel=1e-5)


def test_torch_tree_vae_matches_update(losses):
    assert losses[1:, 0] == pytest.approx(losses[1:, 1], rel=2e-4)
