"""A left-to-right network: embeddings, an LSTM encoder, the model's own layers, and a softmax."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lmcore.arrays import Ints
from lmcore.data.corpus import Corpus
from lmcore.engine import Expression
from lmcore.lm.settings import WordSettings
from lmcore.nn.dropout import Dropout, DropoutFunction, skip_dropout
from lmcore.nn.layers import LSTM, LSTMState, Packing
from lmcore.nn.parameters import Parameters
from lmcore.nn.softmax import SoftmaxLayer


@dataclass
class ForwardOutput:
    """The result of a forward pass over a training batch."""

    hidden: Expression  # the softmax's input for each token: [tokens, hidden_gen]
    parser_loss: Expression | None = None  # summed over the batch's actions


class Network(ABC):
    """The base class of the left-to-right networks. A subclass creates `encoder`.

    A sentence of n words has n + 1 encoder vectors. Vector 0 follows the start embedding, and vector t follows word t.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[WordSettings]]
    encoder: LSTM

    def __init__(self, settings: WordSettings, vocabulary_size: int) -> None:
        self.settings, self.parameters = settings, Parameters(settings.seed)
        self.start_id = vocabulary_size  # the start embedding is one more row of the table
        glorot = not settings.unit_embeddings
        self.embeddings = self.parameters.add_lookup_table("embeddings", vocabulary_size + 1, settings.wemb, glorot)
        tied = self.embeddings if settings.tied else None
        self.output = SoftmaxLayer(self.parameters, vocabulary_size, settings.hidden_gen, tied)

    @classmethod  # noqa: B027
    def check_new_settings(cls, settings: WordSettings) -> None:
        """Raise `UserError` if a new run may not start with `settings`, although an existing run may have them."""

    def encode_step(
        self, state: LSTMState, words: Ints, drop: DropoutFunction = skip_dropout
    ) -> tuple[LSTMState, Expression]:
        """Advance the encoder by the token ids `words`, [batch]. Return its state and its output, [batch, width]."""
        return self.encoder.step(state, drop(self.embeddings.lookup(words), "embeddings"), drop)

    def encode_sentence(self, batch: Corpus, index: int, dropout: Dropout) -> list[Expression]:
        """Return the n + 1 encoder vectors of sentence `index` of `batch`, computed one word at a time."""
        state, vectors = self.encoder.initial_state, []
        for row, word in enumerate([self.start_id, *batch.get_words(index)], batch.starts[index]):
            state, vector = self.encode_step(state, np.array([word]), dropout.build_function(row))
            vectors.append(vector)
        return vectors

    def encode_batch(self, batch: Corpus, packing: Packing, drop: DropoutFunction) -> Expression:
        """Return the encoder vectors of all sentences of `batch`, concatenated: [tokens, width]."""
        previous = np.where(batch.positions == 0, self.start_id, np.roll(batch.tokens, 1))
        if drop is skip_dropout:  # without dropout, each distinct word's input projection is computed once
            words, repeats = np.unique(previous, return_inverse=True)
            return self.encoder.transduce(self.embeddings.lookup(words), packing, repeats=repeats)
        return self.encoder.transduce(drop(self.embeddings.lookup(previous), "embeddings"), packing, drop)

    def count_predictions(self, sizes: Ints) -> int:
        """Return the number of terms in the mean loss of sentences with the token counts `sizes`."""
        return int(sizes.sum())

    @abstractmethod
    def forward_by_sentence(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        """Build the training graph of `batch` from the incremental step, one sentence at a time."""

    @abstractmethod
    def forward_batched(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        """Compute the same values as `forward_by_sentence`, with explicit batching."""
