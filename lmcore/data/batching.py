"""Grouping of sentences into batches."""

from collections.abc import Iterator

import numpy as np

from lmcore.arrays import Ints

BATCHES_PER_BUCKET = 100


def build_training_batches(sizes: Ints, batch_size: int, similar_lengths: bool, rng: np.random.Generator) -> list[Ints]:
    """Return one epoch's shuffled batches of sentence indices.

    Args:
        sizes: The token count of each sentence, shape [sentences].
        batch_size: Sentences per batch; one batch may be smaller.
        similar_lengths: Whether to sort by length within each bucket of `BATCHES_PER_BUCKET` batches.
        rng: The generator that shuffles the sentences and the batches.
    """
    order = rng.permutation(len(sizes))
    if similar_lengths:
        buckets = np.arange(len(order)) // (batch_size * BATCHES_PER_BUCKET)
        order = order[np.lexsort((sizes[order], buckets))]
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def build_scoring_batches(sizes: Ints, max_sentences: int, max_tokens: int = 32768) -> Iterator[Ints]:
    """Yield batches of sentence indices in descending order of `sizes`, the token count of each sentence.

    A batch has at most `max_sentences` sentences and, unless it has only one, at most `max_tokens` tokens.
    """
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        batch_size = max(1, min(max_sentences, max_tokens // int(sizes[order[0]])))
        yield order[:batch_size]
        order = order[batch_size:]
