"""The roofline: a model's speed if its multiply-adds ran at one core's rate for large float32 matrix products."""

import numpy as np
from threadpoolctl import threadpool_info

from experiments.benchmark.timing import TimedRound
from lmcore.data.corpus import Corpus
from lmcore.lm.network import Network
from lmcore.runtime.threads import set_thread_count
from tlm.model import TLMNetwork

MATRIX_SIZE, PRODUCTS_PER_ROUND = 2048, 4


def prepare_matrix_products() -> TimedRound:
    """Set up single-threaded products of square matrices. Work is counted in floating-point operations."""
    set_thread_count(1)
    left, right, product = np.random.default_rng(0).random((3, MATRIX_SIZE, MATRIX_SIZE), np.float32)

    def run_round(_: int) -> float:
        for _ in range(PRODUCTS_PER_ROUND):
            np.matmul(left, right, out=product)
        return 2 * PRODUCTS_PER_ROUND * MATRIX_SIZE**3

    return run_round


def get_blas_kernel() -> str:
    """Return the name of the processor architecture whose kernel OpenBLAS selected."""
    return next(str(library["architecture"]) for library in threadpool_info() if library["user_api"] == "blas")


def count_forward_operations(network: Network, corpus: Corpus) -> float:
    """Return the mean floating-point operations per token of `corpus` in a forward pass: two per multiply-add.

    The parser's weights count only in configurations that have more than one legal action.
    """
    choice_count = len(network.follow_oracle(corpus)[3]) if isinstance(network, TLMNetwork) else 0
    uses_per_token = {"embeddings": 0.0, "output": 0.0, "parser": choice_count / len(corpus.tokens)}
    multiply_adds = sum(
        weight.value.size * uses_per_token.get(name.split(".")[0], 1.0)
        for name, weight in network.parameters.weights.items()
        if weight.value.ndim == 2
    )
    return 2 * (multiply_adds + network.output.size * network.settings.hidden_gen)
