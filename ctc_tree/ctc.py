"""Connectionist temporal classification (CTC; Graves et al. 2006), batched and in log space.

A path assigns a word or the blank to each output slot, and `collapse_path` maps it to a sentence. The paths to a
sentence of n words pass through 2n + 1 states: blank, word 1, blank, word 2, ..., blank. The recursions add nodes to
the current DyNet graph.
"""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.engine import Expression, constant, dy, value

BLANK = EOS  # the CTC models have no end-of-sentence token, so the blank reuses its id
LOG_ZERO = np.float32(-1e30)  # finite, so that multiplying it by 0 does not give NaN
MIN_LOG_OCCUPANCY = -40.0  # smaller occupancies are flushed to 0, because subnormal arithmetic is very slow


def collapse_path(path: Ints) -> list[int]:
    """Return the word ids of `path`, shape [slots], after merging adjacent repeats and then removing blanks."""
    return [word for word, _ in groupby(path.tolist()) if word != BLANK]


def compute_alignment(path: Ints) -> Ints:
    """Return, for each slot of `path`, the 1-based index of its word in the collapsed path, or 0 for the blank."""
    is_word = path != BLANK
    return np.cumsum(is_word & (np.diff(path, prepend=BLANK) != 0)) * is_word


def count_required_slots(corpus: Corpus) -> Ints:
    """Return each sentence's shortest path length: its word count plus one blank per pair of equal adjacent words."""
    is_repeat = (corpus.tokens == np.roll(corpus.tokens, 1)) & (corpus.tokens != EOS)
    return corpus.sizes - 1 + np.add.reduceat(is_repeat * 1, corpus.starts[:-1])


class Lattice:
    """The CTC states of a batch of sentences, none of which may require more slots than the decoder has.

    Each method takes `emissions`, shape [sentences, slots, 1 + max_words]: the log probability that each slot assigns
    to each entry of `labels`.

    Attributes:
        labels: Token ids, shape [sentences, 1 + max_words]: the blank, then the sentence's words, then padding.
    """

    def __init__(self, batch: Corpus) -> None:
        self._final_states = 2 * (batch.sizes - 1)  # the state of each sentence's trailing blank
        self.labels = np.full((len(batch), batch.sizes.max()), BLANK)
        is_word = batch.tokens != EOS
        sentence_indices = np.repeat(np.arange(len(batch)), batch.sizes)
        self.labels[sentence_indices[is_word], batch.positions[is_word] + 1] = batch.tokens[is_word]
        states = np.arange(self._final_states.max() + 1)
        self._columns = np.where(states % 2, (states + 1) // 2, 0)  # each state's column in `labels`
        self._state_labels = self.labels[:, self._columns]
        self._is_valid = states <= self._final_states[:, None]
        self._reversed_states = np.where(self._is_valid, self._final_states[:, None] - states, states)

    def compute_log_probs(self, emissions: Floats) -> Floats:
        """Return each sentence's log probability, summed over all of its paths, shape [sentences]."""
        return self._sum_final_states(_run_forward(self._gather_states(emissions), self._state_labels, dy.logsumexp))

    def run_forward_backward(self, emissions: Floats) -> tuple[Floats, Floats]:
        """Compute the log probabilities and their gradient by the forward-backward algorithm.

        Returns:
            The result of `compute_log_probs`, and its gradient with respect to `emissions`, of the same shape as
            `emissions`. The gradient is the occupancy: the posterior probability that a slot is aligned to a label.
        """
        scores, labels = self._gather_states(emissions), self._state_labels
        # The backward variables equal the forward variables of the reversed sentence over the reversed slots.
        variables = _run_forward(
            np.concatenate([scores, self._reverse_scores(scores)]),
            np.concatenate([labels, np.take_along_axis(labels, self._reversed_states, 1)]),
            dy.logsumexp,
        )
        alpha, beta = variables[: len(scores)], self._reverse_scores(variables[len(scores) :])
        log_occupancy = alpha + beta - scores
        log_occupancy -= log_occupancy.max(2, keepdims=True)
        occupancy = np.exp(np.maximum(log_occupancy, MIN_LOG_OCCUPANCY)) * (log_occupancy > MIN_LOG_OCCUPANCY)
        occupancy /= occupancy.sum(2, keepdims=True)
        blank_occupancy = occupancy[..., 0::2].sum(2, keepdims=True)
        return self._sum_final_states(alpha), np.concatenate([blank_occupancy, occupancy[..., 1::2]], 2)

    def find_best_alignments(self, emissions: Floats) -> Ints:
        """Return the Viterbi alignments, shape [sentences, slots]: 1-based word indices, or 0 for the blank."""
        viterbi = _run_forward(self._gather_states(emissions), self._state_labels, dy.emax)
        rows, final, penalties = np.arange(len(viterbi)), self._final_states, _build_skip_penalties(self._state_labels)
        states = np.empty(viterbi.shape[:2], np.int64)
        state = final - (viterbi[rows, -1, final - 1] > viterbi[rows, -1, final])
        for slot in reversed(range(1, viterbi.shape[1])):
            states[:, slot] = state
            predecessors = state[:, None] - np.arange(3)
            scores = np.where(predecessors >= 0, viterbi[rows[:, None], slot - 1, predecessors.clip(0)], -np.inf)
            scores[:, 2] += penalties[rows, state]
            state = state - scores.argmax(1)
        states[:, 0] = state
        return np.asarray(self._columns[states])

    def _gather_states(self, emissions: Floats) -> Floats:
        return np.where(self._is_valid[:, None], emissions[..., self._columns], LOG_ZERO)

    def _reverse_scores(self, scores: Floats) -> Floats:
        return scores[np.arange(len(scores))[:, None], ::-1, self._reversed_states].transpose(0, 2, 1)

    def _sum_final_states(self, alpha: Floats) -> Floats:
        rows, final = np.arange(len(alpha)), self._final_states
        return np.logaddexp(alpha[rows, -1, final], alpha[rows, -1, final - 1], dtype=np.float64)


def _build_skip_penalties(labels: Ints) -> Floats:
    """Return 0 for each state that can be entered by skipping a blank (the two words differ), else `LOG_ZERO`."""
    is_allowed = np.zeros(labels.shape, bool)
    is_allowed[:, 2:] = labels[:, 2:] != labels[:, :-2]
    return LOG_ZERO * ~is_allowed


def _run_forward(scores: Floats, labels: Ints, combine: Callable[[list[Expression]], Expression]) -> Floats:
    """Run the forward recursion.

    Args:
        scores: Emission log probabilities, shape [sentences, slots, states].
        labels: The token id of each state, shape [sentences, states].
        combine: The reduction over a state's predecessors: `dy.logsumexp`, or `dy.emax` for Viterbi.

    Returns:
        The log probability of the path prefixes that are in each state after each slot, shaped like `scores`.
    """
    sentence_count, slot_count, state_count = scores.shape
    # In DyNet, shifting by a matrix product is much faster than slicing and concatenating.
    step_matrix, skip_matrix = (constant(np.eye(state_count, k=shift, dtype=np.float32)[None]) for shift in (1, 2))
    is_initial = np.tile(np.arange(state_count) == 0, (sentence_count, 1))
    step_penalties, skip_penalties = constant(LOG_ZERO * is_initial), constant(_build_skip_penalties(labels))
    alpha, alphas = constant(LOG_ZERO * ~is_initial), []
    for slot in range(slot_count):
        stepped = dy.affine_transform([step_penalties, step_matrix, alpha])
        skipped = dy.affine_transform([skip_penalties, skip_matrix, alpha])
        alpha = combine([alpha, stepped, skipped]) + constant(scores[:, slot])
        alphas.append(alpha)
    return value(dy.concatenate_to_batch(alphas)).reshape(slot_count, sentence_count, state_count).transpose(1, 0, 2)
