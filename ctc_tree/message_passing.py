"""The message-passing network that serves as both encoder and decoder when dependency trees are given."""

import numpy as np

from ctc_tree.layers import leaky_relu, reshape_to_batch, reshape_to_matrix
from lmcore.arrays import Floats
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.engine import Expression, constant, dy
from lmcore.nn.layers import Linear
from lmcore.nn.parameters import Parameters

POSITION_SCALE = 16  # a typical sentence length; scales absolute positions to the magnitude of the other inputs
POSITION_FEATURE_COUNT, TREE_FEATURE_COUNT = 2, 6


def compute_position_features(batch: Corpus) -> Floats:
    """Return the scaled absolute position and the relative position of each word, shape [words, 2]."""
    lengths = np.repeat(batch.sizes - 1, batch.sizes)
    features = np.column_stack([batch.positions / POSITION_SCALE, (batch.positions + 1) / lengths])
    return features[batch.tokens != EOS].astype(np.float32)


class Forest:
    """The dependency trees of a batch as one graph over its concatenated words.

    Attributes:
        head_adjacency: Shape [receivers, senders]. Each row selects the word's head.
        child_adjacency: Shape [receivers, senders]. Each row averages over the word's dependents.
        features: Position, child count, head direction, head distance and root flag, shape [words, 6].
    """

    def __init__(self, batch: Corpus) -> None:
        offsets = batch.head_offsets[batch.tokens != EOS]
        (dependents,) = np.nonzero(offsets)
        self.head_adjacency = np.zeros((len(offsets), len(offsets)), np.float32)
        self.head_adjacency[dependents, dependents + offsets[dependents]] = 1
        child_counts = self.head_adjacency.sum(0)
        self.child_adjacency = self.head_adjacency.T / np.maximum(child_counts, 1)[:, None]
        arc_features = [np.log1p(child_counts), np.sign(offsets), np.log1p(abs(offsets)), offsets == 0]
        self.features = np.column_stack([compute_position_features(batch), *arc_features]).astype(np.float32)


class DirectedPass:
    """Rounds of messages in one direction. Each combines a node's input with its neighbours' previous states."""

    def __init__(self, parameters: Parameters, name: str, width: int, round_count: int) -> None:
        self.input, self.output = (Linear(parameters, f"{name}.{part}", width, width) for part in ("own", "output"))
        self.message, self.round_count = parameters.add_matrix(f"{name}.message", width, width), round_count

    def __call__(self, x: Expression, adjacency: Floats) -> Expression:
        """Return the final state of each node, given one input vector each and `adjacency`, [receivers, senders]."""
        projected, senders, state = self.input(x), constant(adjacency[None]), x
        for _ in range(self.round_count):
            received = reshape_to_batch(reshape_to_matrix(state) * senders, len(adjacency))
            state = x + self.output(leaky_relu(dy.affine_transform([projected, self.message, received])))
        return state


class MessagePassing:
    """A bottom-up pass followed by a top-down pass over dependency trees."""

    def __init__(self, parameters: Parameters, name: str, input_size: int, width: int, round_count: int) -> None:
        self.input = Linear(parameters, f"{name}.input", input_size + TREE_FEATURE_COUNT, width)
        self.up, self.down = (DirectedPass(parameters, f"{name}.{part}", width, round_count) for part in ("up", "down"))

    def __call__(self, x: Expression, batch: Corpus) -> Expression:
        """Map one `input_size` vector per word of `batch`, with the tree features, to one `width` vector per word."""
        forest = Forest(batch)
        x = self.input(dy.concatenate([x, constant(forest.features)]))
        return self.down(self.up(x, forest.child_adjacency), forest.head_adjacency)
