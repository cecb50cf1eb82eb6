"""The transition-based language model, or TLM (thesis chapter 3, Figures 8 and 9).

An LSTM encodes each word. While the buffer is empty, the generator predicts the next word from the top stack items.
Otherwise the parser selects an arc-hybrid action from the top three stack items and the buffer's word.
"""

from typing import override

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.data.corpus import Corpus
from lmcore.engine import Expression, constant, dy, gather_rows
from lmcore.lm.network import ForwardOutput, Network
from lmcore.nn.dropout import Dropout, DropoutFunction, skip_dropout
from lmcore.nn.layers import LSTM, MASKED_LOGIT, MLP, Linear, LSTMState, Packing
from lmcore.syntax.arc_hybrid import SHIFT, compute_legal_actions
from lmcore.syntax.trees import build_chain_tree
from tlm.features import FeatureSet
from tlm.settings import TLMSettings

MLP_LAYERS = 2


class TLMNetwork(Network):
    """The encoder, the generator and the parser.

    Encoder vector 0, which follows the start embedding, is the *empty* vector. It stands for a missing stack item.
    """

    name = "tlm"
    settings_type = TLMSettings
    settings: TLMSettings

    def __init__(self, settings: TLMSettings, vocabulary_size: int) -> None:
        super().__init__(settings, vocabulary_size)
        parameters, width, layers = self.parameters, settings.wemb, settings.layers
        self.features = FeatureSet(settings.define_generator_features(), settings.define_parser_features())
        self.encoder = LSTM(parameters, "encoder", width, width, [True] * layers)
        shape = parameters, "generator", len(self.features.generator) * width, settings.hidden_gen
        is_recurrent = [settings.has_recurrent_generator] * layers
        self.generator = LSTM(*shape, is_recurrent) if settings.generator == "lstm" else MLP(*shape, MLP_LAYERS)
        self.initial_generator_state: LSTMState = [None] * layers
        if settings.has_parser:
            self.parser = MLP(
                parameters, "parser", len(self.features.parser) * width, settings.hidden_parse, MLP_LAYERS
            )
            self.parser_output = Linear(parameters, "parser.output", settings.hidden_parse, 3)

    # The incremental step. Training, scoring, sampling and parsing use only this and `Network.encode_step`.

    def generate(
        self, state: LSTMState, inputs: Expression, drop: DropoutFunction = skip_dropout
    ) -> tuple[LSTMState, Expression]:
        """Run the generator for one word.

        Args:
            state: The generator's state. An MLP returns it unchanged.
            inputs: The encoder vectors of the generator's features, concatenated: [batch, features * wemb].
            drop: Applies dropout.

        Returns:
            The next state, and the input of the softmax over words: [batch, hidden_gen].
        """
        if isinstance(self.generator, LSTM):
            state, output = self.generator.step(state, inputs, drop)
        else:
            output = drop(self.generator(inputs), "generator")
        return state, self._add_residual(output, inputs)

    def score_actions(self, inputs: Expression, depths: Ints) -> Expression:
        """Run the parser for one action.

        With an empty stack or `<EOS>` in the buffer only one action is legal, and the parser does not run.

        Args:
            inputs: The encoder vectors of the parser's features, concatenated: [batch, features * wemb].
            depths: The depth of each stack: [batch].

        Returns:
            The logits of SHIFT, LEFT and RIGHT, with illegal actions masked: [batch, 3].
        """
        return self.parser_output(self.parser(inputs)) + constant(MASKED_LOGIT * ~compute_legal_actions(depths, False))

    def _add_residual(self, output: Expression, inputs: Expression) -> Expression:
        return output + dy.pick_range(inputs, 0, self.settings.wemb) if self.settings.residual else output

    # Training follows the static oracle's derivation of the given tree.

    @override
    def forward_by_sentence(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        """Build the graph as the thesis's training loop does."""
        encoded = [self.encode_sentence(batch, index, dropout) for index in range(len(batch))]
        encoded[-1][-1].forward()  # autobatching groups operations far better when the encoder runs first
        hidden: list[Expression] = []
        features, losses = self.features, []
        for index, vectors in enumerate(encoded):
            state, buffer_is_empty = self.initial_generator_state, True
            for configuration, view, action in features.trace_oracle(self._get_training_heads(batch, index)):
                if buffer_is_empty:
                    inputs = [vectors[i] for i in features.select_positions(features.generator, np.array(view))]
                    state, output = self.generate(state, dy.concatenate(inputs), dropout.build_function(len(hidden)))
                    hidden.append(output)
                if configuration.has_choice and self.settings.has_parser:
                    inputs = [vectors[i] for i in features.select_positions(features.parser, np.array(view))]
                    logits = self.score_actions(dy.concatenate(inputs), np.array([len(configuration.stack)]))
                    losses.append(self._compute_action_loss(logits, [action]))
                buffer_is_empty = action == SHIFT
        return ForwardOutput(dy.concatenate_to_batch(hidden), dy.esum(losses) if losses else None)

    @override
    def forward_batched(self, batch: Corpus, dropout: Dropout) -> ForwardOutput:
        """Run the encoder, the generator and the parser once each: the trees determine every stack in advance."""
        packing, drop = Packing(batch.sizes), dropout.build_function()
        vectors = self.encode_batch(batch, packing, drop)
        generator_rows, parser_rows, depths, actions = self.follow_oracle(batch)
        inputs = gather_rows(vectors, generator_rows)
        if isinstance(self.generator, LSTM):
            hidden = self._add_residual(self.generator.transduce(inputs, packing, drop), inputs)
        else:
            _, hidden = self.generate(self.initial_generator_state, inputs, drop)
        if not actions:
            return ForwardOutput(hidden)
        logits = self.score_actions(gather_rows(vectors, parser_rows), depths)
        return ForwardOutput(hidden, dy.sum_batches(self._compute_action_loss(logits, actions)))

    def follow_oracle(self, batch: Corpus) -> tuple[Ints, Ints, Ints, list[int]]:
        """Collect the inputs and targets of the oracle's derivations of `batch`.

        Returns:
            The rows of the encoder's output that the generator reads, [tokens, generator features]. Then, for each
            step with more than one legal action: the rows that the parser reads, [choices, parser features]; the
            stack's depth, [choices]; and the oracle's action.
        """
        features, steps = self.features, []
        for index, start in enumerate(batch.starts[:-1].tolist()):
            for configuration, view, action in features.trace_oracle(self._get_training_heads(batch, index)):
                steps.append([start, len(configuration.stack), action, configuration.has_choice, *view])
        table = np.array(steps)
        (starts, depths, actions, has_choice), views = table[:, :4].T, table[:, 4:]
        generates = (np.diff(starts, prepend=-1) > 0) | (np.roll(actions, 1) == SHIFT)  # the buffer is empty
        chooses = (has_choice == 1) & self.settings.has_parser
        generator_rows = features.select_positions(features.generator, views[generates]) + starts[generates, None]
        parser_rows = features.select_positions(features.parser, views[chooses]) + starts[chooses, None]
        return generator_rows, parser_rows, depths[chooses], actions[chooses].tolist()

    def _get_training_heads(self, batch: Corpus, index: int) -> list[int]:
        return batch.get_heads(index) if self.settings.needs_trees else build_chain_tree(int(batch.sizes[index]) - 1)

    def _compute_action_loss(self, logits: Expression, actions: list[int]) -> Expression:
        if self.settings.parser_loss == "cross-entropy":
            return dy.pickneglogsoftmax_batch(logits, actions)
        one_hot: Floats = np.eye(3, dtype=np.float32)[actions]
        best_incorrect = dy.max_dim(logits + constant(MASKED_LOGIT * one_hot))
        return dy.rectify(best_incorrect - dy.pick_batch(logits, actions) + 1.0)

    @override
    def count_predictions(self, sizes: Ints) -> int:
        """Count three terms for a word, which is generated, shifted and attached, and one for `<EOS>`."""
        token_count = int(sizes.sum())
        return token_count + 2 * (token_count - len(sizes)) * self.settings.has_parser
