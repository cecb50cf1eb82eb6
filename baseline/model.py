"""The baseline (thesis section 5.1, Figure 10): embeddings, an LSTM, and a softmax over the vocabulary."""

from typing import Self, override

from lmcore.arrays import Floats
from lmcore.data.corpus import Corpus
from lmcore.engine import dy
from lmcore.errors import UserError
from lmcore.lm.decoding import Cursor
from lmcore.lm.network import ForwardOutput, Network
from lmcore.lm.settings import WordSettings
from lmcore.nn.dropout import Dropout
from lmcore.nn.layers import LSTM, Packing
from lmcore.randomness import Keys


class BaselineNetwork(Network):
    """The encoder's output is the input of the softmax."""

    name = "baseline"
    settings_type = WordSettings

    def __init__(self, settings: WordSettings, vocabulary_size: int) -> None:
        super().__init__(settings, vocabulary_size)
        recurrent = [True] * settings.layers
        if settings.as_released:  # the released program restarts its top layer from the zero state at every word
            recurrent = [True] * max(1, settings.layers - 1) + [False]
        self.encoder = LSTM(self.parameters, "lstm", settings.wemb, settings.hidden_gen, recurrent)

    @classmethod
    @override
    def check_new_settings(cls, settings: WordSettings) -> None:
        if settings.as_released and settings.layers < 2:
            raise UserError("--as-released needs --layers of at least 2, not 1: its top layer is not recurrent")

    @override
    def forward_by_sentence(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        vectors = [vector for index in range(len(batch)) for vector in self.encode_sentence(batch, index, dropout)]
        return ForwardOutput(dy.concatenate_to_batch(vectors))

    @override
    def forward_batched(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        return ForwardOutput(self.encode_batch(batch, Packing(batch.sizes), dropout.build_function()))


class BaselineCursor(Cursor):
    """A cursor with no state other than the encoder's."""

    @classmethod
    @override
    def create(cls, network: Network, keys: Keys, max_length: int, particles: int) -> Self:
        return cls(network, len(keys))

    @override
    def compute_hidden_states(self) -> Floats:
        return self.vectors
