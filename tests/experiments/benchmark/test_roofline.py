import numpy as np

from experiments.benchmark.roofline import count_forward_operations
from lmcore.data.corpus import Corpus
from tests.helpers import build_tiny_network


def test_count_forward_operations_matches_manual_count():
    corpus = Corpus(np.array([2, 3, 4, 0]), np.array([0, 4]), np.array([2, 3, 0, 0]))  # 2 parser choices in 4 tokens
    encoder, generator, output, parser = 2 * 8 * 6 * 6, 12 * 6 + 6 * 6, 10 * 6, 24 * 5 + 5 * 5 + 5 * 3
    assert count_forward_operations(build_tiny_network(10, "baseline"), corpus) == 2 * (encoder + output)
    assert count_forward_operations(build_tiny_network(10), corpus) == 2 * (encoder + generator + output + parser / 2)
