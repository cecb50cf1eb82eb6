"""Whole training runs against the thesis's models written in plain DyNet, with its builders, initialisers and Adam.

The plain models share no code with ours: not the oracle, the layers, the softmax or the optimiser.
"""

import numpy as np
import pytest

from lmcore.engine import dy
from lmcore.syntax.arc_hybrid import LEFT, RIGHT, SHIFT
from tests.helpers import MODELS, build_learner, build_tiny_network, build_toy_corpus

THESIS_MODELS = ["baseline-as-released", "baseline", "tlm-mlp", "tlm-lstm-as-released", "tlm-lstm"]
GATES = "input", "forget", "output", "candidate"  # in DyNet's order


class PlainDyNetModel:
    def __init__(self, name, size, width):
        self.name, self.start_id = name, size
        self.collection = dy.ParameterCollection()
        self.embeddings = self.collection.add_lookup_parameters((size + 1, width))
        self.lstms, self.linears = {}, {}
        self.add_linear("output", width, size)
        if name.startswith("baseline"):
            self.encoder = [self.add_lstm("lstm.0", width, width), self.add_lstm("lstm.1", width, width)]
            return
        self.encoder = [self.add_lstm("encoder.0", width, width), self.add_lstm("encoder.1", width, width)]
        add_generator = self.add_linear if name == "tlm-mlp" else self.add_lstm
        self.generator = [add_generator("generator.0", 2 * width, width), add_generator("generator.1", width, width)]
        self.add_linear("parser.0", 4 * width, width)
        self.add_linear("parser.1", width, width)
        self.add_linear("parser.output", width, 3)

    def add_lstm(self, name, inputs, outputs):
        self.lstms[name] = dy.VanillaLSTMBuilder(1, inputs, outputs, self.collection)
        return self.lstms[name]

    def add_linear(self, name, inputs, outputs):
        add = self.collection.add_parameters
        self.linears[name] = add((outputs, inputs)), add(outputs, init=0)

    def apply_linear(self, name, x):
        matrix, bias = self.linears[name]
        return matrix * x + bias

    def apply_mlp(self, name, x):
        return dy.tanh(self.apply_linear(f"{name}.1", dy.tanh(self.apply_linear(f"{name}.0", x))))

    def apply_lstm(self, builder, inputs, may_reset):
        if may_reset and self.name.endswith("as-released"):
            return [builder.initial_state().add_input(x).output() for x in inputs]
        return builder.initial_state().transduce(inputs)

    def compute_losses(self, tokens, heads):
        """Return a loss for each word and `<EOS>`, and in a TLM for each action."""
        vectors = [self.embeddings[word] for word in [self.start_id, *tokens[:-1]]]
        vectors = self.apply_lstm(self.encoder[0], vectors, may_reset=False)
        hidden = vectors = self.apply_lstm(self.encoder[1], vectors, may_reset=self.name.startswith("baseline"))
        losses = []
        if self.name.startswith("tlm"):
            hidden, losses = self.follow_oracle(vectors, heads)
            if self.name == "tlm-mlp":
                hidden = [self.apply_mlp("generator", x) for x in hidden]
            else:
                for layer in self.generator:
                    hidden = self.apply_lstm(layer, hidden, may_reset=True)
        return losses + [
            dy.pickneglogsoftmax(self.apply_linear("output", h), t) for h, t in zip(hidden, tokens, strict=True)
        ]

    def follow_oracle(self, vectors, heads):
        """Return the generator's input for each token, and the losses of the actions that build the tree."""
        stack, generator_inputs, losses = [], [], []

        def get_top_vectors(count):
            return [vectors[position] for position in (stack[::-1] + [0] * count)[:count]]

        for word in range(1, len(heads) + 1):
            generator_inputs.append(dy.concatenate(get_top_vectors(2)))
            action = None
            while action != SHIFT:
                legal = [SHIFT, LEFT, RIGHT][: len(stack) + 1]
                if stack and heads[stack[-1] - 1] == word:
                    action = LEFT
                elif RIGHT in legal and heads[stack[-1] - 1] == stack[-2] and stack[-1] not in heads[word - 1 :]:
                    action = RIGHT
                else:
                    action = SHIFT
                scores = self.apply_linear(
                    "parser.output", self.apply_mlp("parser", dy.concatenate([*get_top_vectors(3), vectors[word]]))
                )
                losses.append(dy.pickneglogsoftmax(dy.concatenate([scores[a] for a in legal]), legal.index(action)))
                stack = [*stack, word] if action == SHIFT else stack[:-1]
        generator_inputs.append(dy.concatenate(get_top_vectors(2)))
        return generator_inputs, losses + [dy.scalarInput(0) for _ in stack]  # `<EOS>` forces the remaining actions

    def get_arrays(self):
        """Return the weights under our names, and in our layout."""
        arrays = {"embeddings": self.embeddings.as_array()}
        for name, (matrix, bias) in self.linears.items():
            arrays[f"{name}.matrix"] = matrix.as_array() if name == "output" else matrix.as_array().T
            arrays[f"{name}.bias"] = bias.as_array()
        for name, builder in self.lstms.items():
            for part, parameter in zip(("x", "h", "bias"), builder.get_parameters()[0], strict=True):
                for gate, rows in zip(GATES, np.split(parameter.as_array(), 4), strict=True):
                    arrays[f"{name}.{gate}.{part}"] = rows.T + ((gate, part) == ("forget", "bias"))
        return arrays


def build_model_pair(name, size, width, **settings):
    widths = {"wemb": width, "hidden_gen": width} | ({"hidden_parse": width} if name.startswith("tlm") else {})
    return build_tiny_network(size, **MODELS[name], **widths, **settings), PlainDyNetModel(name, size, width)


@pytest.mark.parametrize("name", THESIS_MODELS)
def test_initial_weights_match_dynet_ranges(name):
    network, plain = build_model_pair(name, size=300, width=64)
    expected = plain.get_arrays()
    for weight, values in network.parameters.get_arrays().items():
        reference = expected[weight]
        assert (values.min(), values.max()) == pytest.approx((reference.min(), reference.max()), rel=0.1), weight


def test_unit_embeddings_match_dynet_lookup_initialiser():
    network = build_tiny_network(300, wemb=64, unit_embeddings=True).embeddings.value
    collection = dy.ParameterCollection()
    reference = collection.add_lookup_parameters(network.shape, init=dy.GlorotInitializer(is_lookup=True))
    assert network.max() == pytest.approx(reference.as_array().max(), rel=0.01)
    assert np.linalg.norm(network, axis=1).mean() == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("name", THESIS_MODELS)
def test_training_matches_plain_dynet(name):
    corpus, vocabulary = build_toy_corpus(sentences=24)
    network, plain = build_model_pair(name, len(vocabulary), width=8, batch=4, rate=0.01)
    initial = plain.get_arrays()
    network.parameters.assign_arrays(initial)
    learner, trainer = build_learner(network, corpus), dy.AdamTrainer(plain.collection, alpha=0.01)
    for step, batch in enumerate(batch for epoch in range(5) for batch in learner.build_batches(epoch)):
        sums = learner.train_batch(batch, step)
        dy.renew_cg()
        sentences = [
            (corpus.tokens[corpus.starts[i] : corpus.starts[i + 1]].tolist(), corpus.get_heads(i)) for i in batch
        ]
        mean = dy.average([loss for sentence in sentences for loss in plain.compute_losses(*sentence)])
        assert sums["loss"] / sums["predictions"] == pytest.approx(mean.value(), rel=1e-4), step
        mean.backward()
        trainer.update()
    final = plain.get_arrays()
    for weight, values in network.parameters.get_arrays().items():
        assert np.abs(values - initial[weight]).max() > 0.01, weight
        np.testing.assert_allclose(values, final[weight], atol=1e-3, err_msg=weight)
