"""The output distribution of a slot: a softmax over the words and the blank, tied to the embeddings, in NumPy.

The class-factored emission has a top-level softmax over the most frequent words and the word classes, and gives every
other word p(class) p(word | class). The distribution is still exactly normalised, and CTC needs the within-class
softmax only for the classes of the sentence's own words. The full softmax is the special case with no classes.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from lmcore.arrays import Floats, Ints, add_rows
from lmcore.engine import Expression, constant, dy
from lmcore.nn.layers import MASKED_LOGIT
from lmcore.nn.parameters import Parameters
from lmcore.runtime.threads import map_parallel

type BackwardFunction = Callable[[Floats], Floats]

MAX_CHUNK_LOGITS = 2**21


class Softmax:
    """The softmax of `matrix @ vector + bias` for each of `vectors`, shape [slots, width].

    Attributes:
        weights: Unnormalised probabilities, shape [rows, slots]. The maximum of each column is 1.
        totals: The column sums of `weights`, shape [slots].
        log_normalisers: The log-sum-exp of each slot's logits, shape [slots].
    """

    def __init__(self, matrix: Floats, bias: Floats, vectors: Floats) -> None:
        self.matrix, self.vectors = matrix, vectors
        self.weights = matrix @ vectors.T
        self.weights += bias[:, None]
        max_logits = self.weights.max(0)
        self.weights -= max_logits
        self.totals = np.ones(len(matrix), np.float32) @ np.exp(self.weights, out=self.weights)
        self.log_normalisers = max_logits + np.log(self.totals)

    def compute_gradients(self, factors: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the gradients of `factors @ log_normalisers` with respect to the matrix, the bias and the vectors."""
        factors = factors / self.totals
        vector_gradient = self.weights.T @ self.matrix
        vector_gradient *= factors[:, None]
        return self.weights @ (self.vectors * factors[:, None]), self.weights @ factors, vector_gradient

    def sample_rows(self, uniforms: Floats) -> Ints:
        """Sample a row index for each slot by inverting its CDF at `uniforms`, shape [slots], in [0, 1)."""
        cumulative = np.cumsum(self.weights, 0, dtype=np.float64)
        return np.count_nonzero(cumulative <= uniforms * cumulative[-1], axis=0)


class Emission:
    """The embedding table and the output layer that is tied to it.

    The table has one row per vocabulary entry, in order of decreasing frequency, followed by one row per class.

    Attributes:
        size: The vocabulary size.
        direct_count: The number of leading entries that have no class.
        class_members: The range of word ids in each class, keyed by the class's row.
        top_rows: The rows of the top-level softmax: the entries without a class, then the classes.
        class_rows: The row of each entry's class, or 0 if it has none, shape [size].
    """

    def __init__(self, parameters: Parameters, size: int, width: int, direct_count: int, class_count: int) -> None:
        self.size, self.direct_count = size, min(direct_count, size)
        # Under Zipf's law, boundaries that are evenly spaced in the square root of the rank minimise the computation.
        roots = np.linspace(math.sqrt(self.direct_count), math.sqrt(size), class_count + 1)
        bounds = np.unique(np.rint(roots**2)).astype(int)
        self.class_members = {row: slice(*pair) for row, pair in enumerate(pairwise(bounds.tolist()), size)}
        row_count = size + len(self.class_members)
        self.top_rows = np.r_[0 : self.direct_count, size:row_count]
        self.class_rows = np.repeat(np.r_[0, size:row_count], np.diff(bounds, prepend=0))
        self.table = parameters.add_lookup_table("embeddings", row_count, width)
        self.bias = parameters.add_numpy_table("output.bias", np.zeros(row_count, np.float32))

    def initialise_bias(self, probabilities: Floats) -> None:
        """Set the bias so that a zero vector has the distribution `probabilities`, shape [size]."""
        masses = np.append(probabilities, [probabilities[members].sum() for members in self.class_members.values()])
        masses[self.direct_count : self.size] /= masses[self.class_rows[self.direct_count :]]
        with np.errstate(divide="ignore"):
            self.bias.value[...] = np.maximum(np.log(masses), MASKED_LOGIT)

    def embed_words(self, words: Ints, with_class: bool) -> Expression:
        """Return the embeddings of the ids `words` as a batch of vectors.

        If `with_class`, add the row of each word's class, which gives the vector that `compute_log_probs` scores.
        """
        embeddings = self.table.lookup(words)
        if not with_class:
            return embeddings
        classes = self.class_rows[words]
        class_mask = np.repeat((classes > 0)[:, None], self.table.value.shape[1], 1).astype(np.float32)
        return embeddings + dy.cmult(self.table.lookup(classes), constant(class_mask))

    def compute_log_probs(self, vectors: Floats, labels: Ints) -> tuple[Floats, BackwardFunction]:
        """Compute the log probability of each of a sentence's labels in each of its slots.

        Args:
            vectors: Slot vectors, shape [sentences, slots, width].
            labels: Token ids, shape [sentences, labels].

        Returns:
            The log probabilities, shape [sentences, slots, labels], and a backward function. That function takes the
            gradient of a loss with respect to them, accumulates the gradients of the table and the bias, and returns
            the gradient with respect to `vectors`.
        """
        table, bias, (batch_size, slot_count, width) = self.table, self.bias, vectors.shape
        classes = self.class_rows[labels]
        has_class = classes > 0
        label_vectors = table.value[labels] + table.value[classes] * has_class[..., None]
        log_probs = vectors @ label_vectors.transpose(0, 2, 1)
        log_probs += (bias.value[labels] + bias.value[classes] * has_class)[:, None]

        flat_vectors, chunks = vectors.reshape(-1, width), self._split_slots(batch_size * slot_count)
        top_weights = table.value[self.top_rows], bias.value[self.top_rows]
        top_softmaxes = map_parallel(lambda chunk: Softmax(*top_weights, flat_vectors[chunk]), chunks)
        log_probs -= np.concatenate([softmax.log_normalisers for softmax in top_softmaxes]).reshape(-1, slot_count, 1)

        # Compute a within-class softmax once per (class, sentence) pair in which the sentence has a word of the class.
        sentences, columns = np.nonzero(has_class)
        pairs, pair_indices = np.unique(classes[has_class] * batch_size + sentences, return_inverse=True)
        used_classes, starts = np.unique(pairs // batch_size, return_index=True)
        class_sentences = np.split(pairs % batch_size, starts[1:])
        members = [self.class_members[row] for row in used_classes.tolist()]
        class_softmaxes = map_parallel(
            lambda i: self._build_softmax(members[i], vectors[class_sentences[i]]), range(len(members))
        )
        if class_softmaxes:
            normalisers = np.concatenate([softmax.log_normalisers for softmax in class_softmaxes])
            log_probs[sentences, :, columns] -= normalisers.reshape(-1, slot_count)[pair_indices]

        def backward(gradient: Floats) -> Floats:
            vector_gradient = gradient @ label_vectors
            rows = np.concatenate([labels.ravel(), classes[has_class]])
            for weight, label_gradient in (table, gradient.transpose(0, 2, 1) @ vectors), (bias, gradient.sum(1)):
                add_rows(weight.gradient, rows, np.concatenate([*label_gradient, label_gradient[has_class]]))
                weight.mark_active_rows(slice(None))

            factors = -gradient.sum(2).ravel()
            parts = map_parallel(lambda i: top_softmaxes[i].compute_gradients(factors[chunks[i]]), range(len(chunks)))
            matrix_parts, bias_parts, vector_parts = zip(*parts, strict=True)
            table.gradient[self.top_rows] += sum(matrix_parts)
            bias.gradient[self.top_rows] += sum(bias_parts)
            vector_gradient += np.concatenate(vector_parts).reshape(vectors.shape)

            if class_softmaxes:
                pair_factors = np.zeros((len(pairs), slot_count), np.float32)
                add_rows(pair_factors, pair_indices, -gradient[sentences, :, columns])
                class_factors = np.split(pair_factors, starts[1:])
                parts = map_parallel(
                    lambda i: class_softmaxes[i].compute_gradients(class_factors[i].ravel()), range(len(members))
                )
                for words, indices, part in zip(members, class_sentences, parts, strict=True):
                    table.gradient[words] += part[0]
                    bias.gradient[words] += part[1]
                    vector_gradient[indices] += part[2].reshape(-1, slot_count, width)
            return vector_gradient

        return log_probs, backward

    def find_best_words(self, vectors: Floats) -> Ints:
        """Return the most probable token id for each of `vectors`, shape [slots, width]."""

        def search_chunk(chunk: slice) -> Ints:
            weights = self._build_softmax(self.top_rows, vectors[chunk]).weights
            words, best_weights = weights[: self.direct_count].argmax(0), weights[: self.direct_count].max(0)
            for class_weights, members in zip(weights[self.direct_count :], self.class_members.values(), strict=True):
                (slots,) = np.nonzero(class_weights > best_weights)  # p(class) is an upper bound on p(word)
                if len(slots):
                    softmax = self._build_softmax(members, vectors[chunk][slots])
                    candidate_weights = class_weights[slots] / softmax.totals
                    is_better = candidate_weights > best_weights[slots]
                    words[slots[is_better]] = members.start + softmax.weights.argmax(0)[is_better]
                    best_weights[slots[is_better]] = candidate_weights[is_better]
            return words

        return np.concatenate(map_parallel(search_chunk, self._split_slots(len(vectors))))

    def sample_words(self, vectors: Floats, uniforms: Floats) -> Ints:
        """Sample a token id for each slot.

        Args:
            vectors: Slot vectors, shape [slots, width].
            uniforms: Random numbers in [0, 1), shape [slots, 2], for the top-level and the within-class softmax.
        """

        def sample_chunk(chunk: slice) -> Ints:
            rows = self.top_rows[self._build_softmax(self.top_rows, vectors[chunk]).sample_rows(uniforms[chunk, 0])]
            for class_row in np.unique(rows[rows >= self.size]).tolist():
                slots, members = rows == class_row, self.class_members[class_row]
                softmax = self._build_softmax(members, vectors[chunk][slots])
                rows[slots] = members.start + softmax.sample_rows(uniforms[chunk][slots, 1])
            return rows

        return np.concatenate(map_parallel(sample_chunk, self._split_slots(len(vectors))))

    def _build_softmax(self, rows: slice | Ints, vectors: Floats) -> Softmax:
        return Softmax(self.table.value[rows], self.bias.value[rows], vectors.reshape(-1, vectors.shape[-1]))

    def _split_slots(self, slot_count: int) -> list[slice]:
        chunk_size = max(256, MAX_CHUNK_LOGITS // len(self.top_rows))
        return [slice(start, start + chunk_size) for start in range(0, slot_count, chunk_size)]
