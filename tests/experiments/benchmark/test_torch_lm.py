import numpy as np
import pytest

from tests.helpers import MODELS, build_learner, build_tiny_network, build_toy_corpus

SMALL_SETTINGS = {"tied": True, "sampled_softmax": 6, "similar_lengths": True, "dense_updates": True}

pytestmark = [
    pytest.mark.parametrize("name", ["baseline", "tlm-mlp", "tlm-lstm"]),
    pytest.mark.parametrize("small", [False, True]),
]


@pytest.fixture
def losses(name, small):
    """An iterator over the (DyNet loss, PyTorch loss) of three training steps from the same initial weights."""
    pytest.importorskip("torch", reason="PyTorch is an optional dependency of the benchmark")
    from experiments.benchmark.torch_lm import TorchLanguageModel

    corpus, vocabulary = build_toy_corpus()
    settings = MODELS[name] | (SMALL_SETTINGS | ({} if name == "baseline" else {"residual": True}) if small else {})
    learner = build_learner(build_tiny_network(len(vocabulary), weight_scale=0.5, rate=0.01, **settings), corpus)
    torch_model = TorchLanguageModel(learner)

    def iterate_losses():
        for step in range(3):
            torch_loss = torch_model.compute_loss(corpus, step).item()
            yield learner.train_batch(np.arange(len(corpus)), step)["loss"], torch_loss
            torch_model.train_batch(corpus, step)

    return iterate_losses()


def test_torch_model_matches_loss(losses):
    dynet_loss, torch_loss = next(losses)
    assert dynet_loss == pytest.approx(torch_loss, rel=1e-5)


def test_torch_model_matches_update(losses):
    for dynet_loss, torch_loss in losses:
        assert dynet_loss == pytest.approx(torch_loss, rel=2e-4)
