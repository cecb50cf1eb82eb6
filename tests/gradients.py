"""The loss and gradient of each model on one batch. Run as a module, it saves their values under autobatching."""

import sys

import numpy as np

from lmcore import engine
from tests.helpers import MODELS, build_learner, build_tiny_network, build_toy_corpus

EXTRAS = {"tied": True, "dropout": 0.3, "sampled_softmax": 6}
VARIANTS = MODELS | {
    "baseline-extras": {"model": "baseline", "layers": 3, **EXTRAS},
    "tlm-mlp-extras": {"residual": True, "stack": 4, "parser_loss": "hinge", **EXTRAS},
    "tlm-lstm-extras": {"generator": "lstm", "residual": True, "stack": 1, "tied": True, "dropout": 0.3},
    "tlm-unequal-widths": {"wemb": 4, "hidden_gen": 7, "layers": 1},
}


def build_variant_learner(variant):
    corpus, vocabulary = build_toy_corpus()
    return build_learner(build_tiny_network(len(vocabulary), weight_scale=0.5, **VARIANTS[variant]), corpus)


def compute_loss_and_gradients(learner, by_sentence=False):
    for weight in learner.parameters.weights.values():
        weight.gradient[...] = 0
    loss = learner.accumulate_gradient(np.arange(len(learner.train)), 3, 1.0, by_sentence)
    return {"loss": loss} | {name: weight.gradient.copy() for name, weight in learner.parameters.weights.items()}


if __name__ == "__main__":
    engine.start_dynet(autobatch=True)
    for name in VARIANTS:
        np.savez(
            f"{sys.argv[1]}/{name}.npz", **compute_loss_and_gradients(build_variant_learner(name), by_sentence=True)
        )
