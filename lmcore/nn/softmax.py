"""The softmax over the vocabulary, in NumPy.

It accounts for three quarters of the arithmetic at the thesis's model size. NumPy's BLAS computes it faster than DyNet,
and the work can be split across threads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd

import numpy as np

from lmcore.arrays import Floats, Ints, add_rows, log_sum_exp
from lmcore.nn.parameters import ALL_ROWS, Parameters, Weight
from lmcore.runtime.threads import map_parallel

VOCABULARY_BLOCK_SIZE = 2048  # words whose logits one thread computes at a time
MAX_CHUNK_TOKENS = 1024  # bounds the memory of the logits
SAMPLING_BLOCK_SIZE = 256  # tokens per thread when sampling, and words per block of the cumulative distribution
PROPOSAL_POWER = 0.6


@dataclass
class SoftmaxLoss:
    """The result of a loss computation.

    Attributes:
        total: The negative log likelihood, summed over tokens.
        hidden_gradient: The scaled gradient with respect to the hidden vectors, shape [tokens, width].
        accumulate_weight_gradient: Computes the deferred part of the layer's own gradient. Call it exactly once.
    """

    total: float
    hidden_gradient: Floats
    accumulate_weight_gradient: Callable[[], None] = lambda: None


class SoftmaxLayer:
    """An affine map from hidden vectors to logits, followed by a softmax.

    In every method, `hidden` has shape [tokens, width], and `targets` holds word ids, shape [tokens].

    Args:
        parameters: The collection to add the weights to.
        size: The vocabulary size.
        width: The size of a hidden vector.
        tied: An embedding table whose first `size` rows serve as the output matrix.
    """

    def __init__(self, parameters: Parameters, size: int, width: int, tied: Weight | None = None) -> None:
        self.matrix = tied or parameters.add_numpy_table(
            "output.matrix", parameters.sample_glorot("output", size, width)
        )
        self.bias = parameters.add_numpy_table("output.bias", np.zeros(size, np.float32))
        self.size, self.tied = size, tied is not None
        self.blocks = _split_range(size, VOCABULARY_BLOCK_SIZE)
        self._logit_buffer = np.empty(0, np.float32)

    def compute_logits(self, hidden: Floats, words: slice, out: Floats | None = None) -> Floats:
        """Compute the logits of a block of the vocabulary, shape [words, tokens]."""
        logits = np.matmul(self.matrix.value[words], hidden.T, out=out)
        logits += self.bias.value[words, None]
        return logits

    def compute_target_logits(self, hidden: Floats, targets: Ints) -> Floats:
        """Compute the unnormalised log probability of each target, shape [tokens]."""
        return np.einsum("td,td->t", hidden, self.matrix.value[targets]) + self.bias.value[targets]

    def exponentiate_block(self, hidden: Floats, words: slice) -> tuple[Floats, Floats, Floats]:
        """Return exp(logits - maxima) of a block of the vocabulary, [words, tokens], the maxima and log-sum-exps."""
        logits = self.compute_logits(hidden, words)
        maxima = logits.max(0)
        logits -= maxima
        sums = np.ones(len(logits), np.float32) @ np.exp(logits, out=logits)
        return logits, maxima, maxima + np.log(sums, dtype=np.float64)

    def compute_log_normalisers(self, hidden: Floats) -> Floats:
        """Compute the log-sum-exp of the logits over the vocabulary, shape [tokens]."""

        def reduce_block(chunk: Floats, words: slice) -> Floats:
            return self.exponentiate_block(chunk, words)[2]

        chunks = np.array_split(hidden, math.ceil(2 * len(hidden) / MAX_CHUNK_TOKENS))
        block_log_sums = [map_parallel(partial(reduce_block, chunk), self.blocks) for chunk in chunks]
        return log_sum_exp(np.concatenate(block_log_sums, axis=1), axis=0)

    def compute_log_probs(self, hidden: Floats, targets: Ints) -> Floats:
        """Compute the natural log probability of each target, shape [tokens]."""
        return self.compute_target_logits(hidden, targets) - self.compute_log_normalisers(hidden)

    def sample_words(self, hidden: Floats, uniforms: Floats, temperature: float = 1.0, top_k: int = 0) -> Ints:
        """Sample one word id per hidden vector, shape [tokens], by inverse transform sampling.

        Args:
            hidden: The hidden vectors, shape [tokens, width].
            uniforms: Random numbers in [0, 1), shape [tokens].
            temperature: The divisor of the logits.
            top_k: If positive, only this many of the most probable words can be sampled.
        """

        def sample_chunk(rows: slice) -> Ints:
            logits = hidden[rows] @ self.matrix.value[: self.size].T
            logits += self.bias.value
            words = np.empty(len(logits), np.int64)
            for index, (row, uniform) in enumerate(zip(logits, uniforms[rows], strict=True)):
                if 0 < top_k < self.size:
                    row[np.argpartition(row, -top_k)[:-top_k]] = -np.inf
                row -= row.max()
                with np.errstate(over="ignore"):
                    row /= temperature
                words[index] = _invert_cdf(np.exp(row, out=row), uniform)
            return words

        return np.concatenate(map_parallel(sample_chunk, _split_range(len(hidden), SAMPLING_BLOCK_SIZE)))

    def compute_loss(self, hidden: Floats, targets: Ints, scale: float) -> SoftmaxLoss:
        """Compute the cross-entropy and its gradients times `scale`. The layer's own gradients must be zero."""
        self.matrix.mark_active_rows(ALL_ROWS)
        self.bias.mark_active_rows(ALL_ROWS)
        if len(hidden) <= MAX_CHUNK_TOKENS:
            return self._compute_chunk_loss(hidden, targets, scale, is_first=True)
        losses = []
        for rows in _split_range(len(hidden), MAX_CHUNK_TOKENS):
            losses.append(self._compute_chunk_loss(hidden[rows], targets[rows], scale, is_first=rows.start == 0))
            losses[-1].accumulate_weight_gradient()
        hidden_gradient = np.concatenate([loss.hidden_gradient for loss in losses])
        return SoftmaxLoss(sum(loss.total for loss in losses), hidden_gradient)

    def _compute_chunk_loss(self, hidden: Floats, targets: Ints, scale: float, is_first: bool) -> SoftmaxLoss:
        if self._logit_buffer.size < self.size * len(hidden):
            self._logit_buffer = np.empty(self.size * len(hidden), np.float32)
        scores = self._logit_buffer[: self.size * len(hidden)].reshape(self.size, -1)  # [words, tokens]
        maxima = map_parallel(lambda words: self.compute_logits(hidden, words, scores[words]).max(0), self.blocks)
        maximum = np.max(maxima, axis=0)

        # `scores` changes in place from logits to unnormalised probabilities. The normaliser is then applied to the
        # smaller matrices instead.
        def exponentiate_block(words: slice) -> tuple[Floats, Floats]:
            block = scores[words]
            block -= maximum
            np.exp(block, out=block)
            return np.ones(len(block), np.float32) @ block, block.T @ self.matrix.value[words]

        block_sums, weighted_rows = zip(*map_parallel(exponentiate_block, self.blocks), strict=True)
        normaliser = reduce(iadd, block_sums)
        total = np.sum(maximum + np.log(normaliser) - self.compute_target_logits(hidden, targets), dtype=np.float64)
        hidden_gradient = (reduce(iadd, weighted_rows) / normaliser[:, None] - self.matrix.value[targets]) * scale
        scores[targets, np.arange(len(targets))] -= normaliser
        factor = scale / normaliser
        scaled_hidden, gradient = hidden * factor[:, None], self.matrix.gradient[: self.size]

        def accumulate_weight_gradient() -> None:
            if is_first:
                np.matmul(scores, scaled_hidden, out=gradient)
            else:
                gradient[...] += scores @ scaled_hidden
            self.bias.gradient += scores @ factor

        if self.tied:  # the backward pass writes to the same gradient, so the two must not run concurrently
            accumulate_weight_gradient()
            return SoftmaxLoss(float(total), hidden_gradient)
        return SoftmaxLoss(float(total), hidden_gradient, accumulate_weight_gradient)

    def compute_sampled_loss(
        self, hidden: Floats, targets: Ints, scale: float, words: Ints, log_weights: Floats
    ) -> SoftmaxLoss:
        """Approximate `compute_loss` by a softmax over each target and importance-sampled negative words.

        `words` and `log_weights`, each of shape [samples], are the result of `Proposal.sample_words`.
        """
        sampled_rows = self.matrix.value[words]
        scores = hidden @ sampled_rows.T  # [tokens, samples]
        scores += self.bias.value[words] + log_weights
        target_columns = np.searchsorted(words, targets).clip(max=len(words) - 1)
        (collisions,) = np.nonzero(words[target_columns] == targets)
        scores[collisions, target_columns[collisions]] = -np.inf  # a target is not its own negative sample
        target_logits = self.compute_target_logits(hidden, targets)
        maximum = np.maximum(scores.max(1), target_logits)
        scores -= maximum[:, None]
        negative_mass = np.exp(scores, out=scores) @ np.ones(len(words), np.float32)
        normaliser = negative_mass + np.exp(target_logits - maximum)
        factor = scale / normaliser
        target_gradient = -negative_mass * factor

        self.matrix.gradient[words] = scores.T @ (hidden * factor[:, None])
        self.bias.gradient[words] = factor @ scores
        for weight, gradient in (self.matrix, hidden * target_gradient[:, None]), (self.bias, target_gradient):
            add_rows(weight.gradient, targets, gradient)
            weight.mark_active_rows(np.concatenate([words, targets]))
        total = np.sum(maximum + np.log(normaliser) - target_logits, dtype=np.float64)
        target_term = self.matrix.value[targets] * target_gradient[:, None]
        return SoftmaxLoss(float(total), (scores @ sampled_rows) * factor[:, None] + target_term)


class Proposal:
    """The proposal distribution of the sampled softmax, proportional to `counts ** PROPOSAL_POWER`."""

    def __init__(self, counts: Ints, sample_count: int) -> None:
        weights = np.maximum(counts, 1) ** PROPOSAL_POWER
        self._expected_counts = sample_count * weights / weights.sum()
        self._cumulative_counts, self._sample_count = np.cumsum(self._expected_counts), sample_count

    def sample_words(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Sample `sample_count` words with replacement.

        Returns:
            The distinct word ids in ascending order, and for each one log(sampled count / expected count).
        """
        thresholds = rng.random(self._sample_count) * self._cumulative_counts[-1]
        words, counts = np.unique(np.searchsorted(self._cumulative_counts, thresholds), return_counts=True)
        return words, np.log(counts / self._expected_counts[words]).astype(np.float32)


def _split_range(length: int, chunk_size: int) -> list[slice]:
    return [slice(start, min(start + chunk_size, length)) for start in range(0, length, chunk_size)]


def _invert_cdf(weights: Floats, quantile: float) -> int:
    """Return the index at `quantile` of the unnormalised distribution `weights`.

    The block is located first, because a cumulative sum over the whole vocabulary is slow.
    """
    block_starts = np.arange(0, len(weights), SAMPLING_BLOCK_SIZE)
    block_cdf = np.cumsum(np.add.reduceat(weights, block_starts), dtype=np.float64)
    block = int(np.searchsorted(block_cdf, quantile * block_cdf[-1], side="right"))
    start, preceding_mass = block * SAMPLING_BLOCK_SIZE, block_cdf[block - 1] if block else 0.0
    word_cdf = np.cumsum(weights[start : start + SAMPLING_BLOCK_SIZE], dtype=np.float64)
    fraction = (quantile * block_cdf[-1] - preceding_mass) / (block_cdf[block] - preceding_mass)
    return start + int(np.searchsorted(word_cdf, fraction * word_cdf[-1], side="right"))
