"""Mixtures of softmax distributions over the vocabulary, such as a particle filter's next-word distribution.

In both functions `hidden` [components, width] holds the softmax's inputs, and `weights` [components] their weights.
"""

from functools import partial

import numpy as np

from lmcore.arrays import Floats, Ints, log_sum_exp
from lmcore.nn.softmax import SoftmaxLayer
from lmcore.runtime.threads import map_parallel

CHUNK_SIZE = 128  # components whose distributions are held at once


def compute_mixture(layer: SoftmaxLayer, hidden: Floats, weights: Floats) -> Floats:
    """Return the probabilities of one mixture: [vocabulary_size]."""
    return (
        weights @ np.exp(layer.compute_logits(hidden, slice(0, layer.size)) - layer.compute_log_normalisers(hidden)).T
    )


def compute_entropies(layer: SoftmaxLayer, hidden: Floats, weights: Floats, mixture_ids: Ints) -> tuple[Floats, Floats]:
    """Return each mixture's entropy in bits, and each component's log normaliser, which scoring can reuse.

    `mixture_ids` [components] assigns the components to mixtures, and is ascending.
    """
    chunk_ids = np.searchsorted(mixture_ids, mixture_ids) // CHUNK_SIZE  # a mixture's components share a chunk
    entropies, normalisers = [], []
    for rows in np.split(np.arange(len(hidden)), np.flatnonzero(np.diff(chunk_ids)) + 1):
        blocks = map_parallel(partial(layer.exponentiate_block, hidden[rows]), layer.blocks)
        normalisers.append(log_sum_exp(np.array([log_sums for _, _, log_sums in blocks]), axis=0))
        membership = (mixture_ids[rows, None] == np.unique(mixture_ids[rows])).astype(np.float32)
        sum_block = partial(_sum_entropy_terms, np.log(weights[rows]) - normalisers[-1], membership)
        entropies.append(np.sum(map_parallel(sum_block, blocks), axis=0, dtype=np.float64) / np.log(2))
    return np.concatenate(entropies), np.concatenate(normalisers)


def _sum_entropy_terms(log_scales: Floats, membership: Floats, block: tuple[Floats, Floats, Floats]) -> Floats:
    """Return -sum(p log p) over one block of the vocabulary, for each column of `membership` [components, mixtures]."""
    values, maxima, _ = block
    scales = np.exp(maxima + log_scales).astype(np.float32)
    is_diagonal = len(membership) == membership.shape[1]
    probabilities = np.multiply(values, scales, out=values) if is_diagonal else values @ (membership * scales[:, None])
    probabilities += np.finfo(np.float32).tiny
    return -np.einsum("wm,wm->m", probabilities, np.log(probabilities))
