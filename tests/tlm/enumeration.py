"""Every derivation of a sentence, enumerated one configuration at a time, without the searches or `FeatureSet`."""

import copy
import functools
import math
from collections import defaultdict

import numpy as np

from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.engine import dy, value
from lmcore.lm.decoding import TokenScores
from lmcore.nn.dropout import Dropout
from lmcore.randomness import hash_keys
from lmcore.syntax.arc_hybrid import ACTIONS, SHIFT, Configuration, compute_legal_actions
from tlm.derivations import DerivationCursor

VOCABULARY_SIZE = 3  # <EOS> and two words
SENTENCE = (1, 2, 2, 1, 2)


def compute_log_softmax(logits):
    return logits - np.logaddexp.reduce(logits)


def select_thesis_inputs(settings, configuration):
    """Return the positions that the generator reads, and those that the parser reads."""
    generator = configuration.get_top_items(settings.stack)
    if settings.control in ("no-parser", "side-parser"):
        generator = [max(configuration.buffer - distance, 0) for distance in (1, 2)]
    return generator, [*configuration.get_top_items(3), configuration.buffer]


@functools.cache
def enumerate_derivations(network, words, select_inputs=select_thesis_inputs, next_token=None):
    """Return (actions, heads, log p(words, actions)) for every derivation of `words`.

    With `next_token`, `words` are a prefix, and each derivation stops when it has generated that token.
    """
    network.parameters.new_graph()
    batch, tokens = Corpus.from_ids([words]), [*words, next_token or EOS]
    vectors = network.encode_sentence(batch, 0, Dropout(0, 0, 0, np.zeros(1), batch.sizes))

    def score_token(hidden, position):
        logits = network.output.matrix.value[:VOCABULARY_SIZE] @ value(hidden)[0] + network.output.bias.value
        return compute_log_softmax(logits)[tokens[position]]

    if network.name == "baseline":
        return [((), None, sum(score_token(vector, position) for position, vector in enumerate(vectors)))]

    def extend_derivation(configuration, state, actions, log_prob):
        generator_positions, parser_positions = select_inputs(network.settings, configuration)
        if actions[-1:] in ((), (SHIFT,)):
            state, hidden = network.generate(state, dy.concatenate([vectors[i] for i in generator_positions]))
            log_prob += score_token(hidden, configuration.buffer - 1)
        if configuration.is_terminal or (next_token is not None and configuration.is_at_root):
            yield actions, configuration.heads, log_prob
            return
        is_legal = compute_legal_actions(len(configuration.stack), configuration.is_at_root)
        legal = [action for action in ACTIONS if is_legal[action]][: None if network.settings.has_parser else 1]
        action_log_probs = [0.0]
        if len(legal) > 1:
            inputs = dy.concatenate([vectors[i] for i in parser_positions])
            action_log_probs = compute_log_softmax(value(network.parser_output(network.parser(inputs)))[0][legal])
        for action, action_log_prob in zip(legal, action_log_probs, strict=True):
            successor = copy.deepcopy(configuration)
            successor.apply_action(action)
            yield from extend_derivation(successor, state, (*actions, action), log_prob + action_log_prob)

    return list(extend_derivation(Configuration(len(words)), network.initial_generator_state, (), 0.0))


def enumerate_prefix_derivations(network, prefix):
    """Return, for each action sequence that reads `prefix`, log p(prefix, actions, token) for every next token."""
    log_probs = defaultdict(list)
    for token in range(VOCABULARY_SIZE):
        for actions, _, log_prob in enumerate_derivations(network, prefix, next_token=token):
            log_probs[actions].append(log_prob)
    return log_probs


def compute_exact_probability(network, words, select_inputs=select_thesis_inputs):
    return sum(math.exp(log_prob) for _, _, log_prob in enumerate_derivations(network, words, select_inputs))


def run_search(network, words, search, keys=None):
    """Return the log probability of `words` under each of the random `keys`, and the first key's heads."""
    keys = hash_keys(0, [0]) if keys is None else keys
    corpus = Corpus.from_ids([words] * len(keys))
    scores = TokenScores.create_empty(corpus)
    scores.record_batch(corpus, np.arange(len(keys)), DerivationCursor(network, keys, len(words), search))
    return scores.log_probs.reshape(len(keys), -1).sum(1), scores.heads[: len(words)].tolist()
