"""The TLM's incremental step, applied to many derivations of many sentences at once.

The encoder runs once for each sentence. The generator and the parser run once for each distinct input, however many
derivations share it.
"""

from typing import Self, override

import numpy as np

from lmcore.arrays import Bools, Floats, Ints, log_sum_exp
from lmcore.data.vocabulary import EOS
from lmcore.engine import Expression, constant, value
from lmcore.errors import DivergedError
from lmcore.lm.decoding import Cursor
from lmcore.lm.network import Network
from lmcore.nn.layers import export_state, import_state
from lmcore.nn.mixtures import compute_entropies, compute_mixture
from lmcore.randomness import Keys, hash_keys
from lmcore.syntax.arc_hybrid import SHIFT
from tlm.model import TLMNetwork
from tlm.search import ParticleFilter, Search, group_by_sentence
from tlm.states import ParserStates, find_group_starts


class DerivationCursor(Cursor):
    """A cursor that keeps, for each sentence, the derivations that `search` selects.

    `cache` maps the hash of a generator input to the softmax's log normaliser. Cursors over one batch can share it.
    """

    network: TLMNetwork

    def __init__(
        self, network: TLMNetwork, keys: Keys, max_length: int, search: Search, cache: dict[int, float] | None = None
    ) -> None:
        super().__init__(network, len(keys))
        self.search, self._seed_keys, self._normaliser_cache = search, keys, {} if cache is None else cache
        self.states = ParserStates.create(keys, max_length, search.initial_weight, network.features)
        self.heads = np.zeros((len(keys), max_length + 1), np.int16) if network.settings.has_parser else None
        self._prefix_hashes = np.zeros(len(keys), np.uint64)  # of each sentence's words so far
        self._encoded = self.vectors[None]  # [positions, sentences, width]
        self._generator_states: Floats | None = None  # of a recurrent generator
        self._generator_output: tuple[Floats, Keys] | None = None  # at the current position
        self.ended_states: list[ParserStates] = []

    @classmethod
    @override
    def create(cls, network: Network, keys: Keys, max_length: int, particles: int) -> Self:
        assert isinstance(network, TLMNetwork)
        return cls(network, keys, max_length, ParticleFilter(particles))

    @override
    def compute_hidden_states(self) -> Floats:
        if self.search.initial_weight > 1:  # after a filtered prefix, each sentence continues with one derivation
            self.search = ParticleFilter(1)
            self.states = self.search.resample_states(self.states, hash_keys(self._compute_sentence_keys(), 0))
        hidden, _, rows = self._run_generator()
        return hidden[rows]

    @override
    def compute_distribution(self) -> Floats:
        hidden, _, rows = self._run_generator()
        weights = np.bincount(rows, self.states.weight) / self.search.initial_weight
        return compute_mixture(self.network.output, hidden, weights)

    @override
    def compute_predictors(self, words: Ints) -> dict[str, Floats]:
        """Add expectations under the posterior over derivations, given the prefix and the next of `words`.

        `action_count` is the number of arcs since the previous word, and `stack_depth` the size of the stack.
        `reanalysis` is the posterior's Kullback-Leibler divergence from the prior, in bits.
        """
        predictors = {"entropy": self._compute_entropies()}
        if not self.network.settings.has_parser:
            return predictors
        (starts, groups), log_probs = group_by_sentence(self.states), self._score_states(words)
        prior = self.states.weight / self.search.initial_weight
        log_ratios = log_probs - np.logaddexp.reduceat(np.log(prior) + log_probs, starts)[groups]
        values = {
            "action_count": self.states.arc_count,
            "stack_depth": self.states.depth,
            "reanalysis": log_ratios / np.log(2),
        }
        posterior = prior * np.exp(log_ratios)
        return predictors | {name: np.add.reduceat(posterior * values[name], starts).clip(0) for name in values}

    @override
    def score_tokens(self, words: Ints) -> Floats:
        scores, keys = self._score_states(words), self._compute_sentence_keys()
        self.states, log_probs = self.search.reweight_states(self.states, scores, keys)
        self.consume_tokens(words)
        return log_probs

    @override
    def retain_sentences(self, is_kept: Bools) -> None:
        self.states = self.states[self._repeat_by_state(is_kept)]
        super().retain_sentences(is_kept)

    @override
    def consume_tokens(self, words: Ints) -> None:
        """Put one of `words` into each buffer, and parse until it is shifted or the sentence has ended."""
        state_words, self._generator_output = self._repeat_by_state(words), None
        self.states.arc_count = np.zeros(len(self.states))
        self.states.path_hash = hash_keys(self.states.path_hash, state_words)
        self._prefix_hashes[self.active_indices] = hash_keys(self._prefix_hashes[self.active_indices], words)
        if (has_ended := state_words == EOS).any():
            ended, self.states = self.states[has_ended], self.states[~has_ended]
            self.ended_states.append(ended)
            if self.heads is not None:
                first = ended[find_group_starts(ended.sentence)]  # a beam sorts its best state first
                self.heads[first.sentence] = first.complete_heads()
        super().consume_tokens(words)
        if len(self.active_indices):
            if self.position == len(self._encoded):
                self._encoded = np.concatenate([self._encoded, np.empty_like(self._encoded)])
            self._encoded[self.position, self.active_indices] = self.vectors
            self._parse_until_shift()

    def _compute_entropies(self) -> Floats:
        """Return the entropy of each active sentence's next word. Sentences with equal keys share one computation."""
        (hidden, keys, rows), (_, groups) = self._run_generator(), group_by_sentence(self.states)
        _, distinct, mixture_ids = np.unique(self._compute_sentence_keys(), return_index=True, return_inverse=True)
        is_used = np.isin(groups, distinct)
        components, inverse = np.unique((mixture_ids[groups] * len(hidden) + rows)[is_used], return_inverse=True)
        weights = np.bincount(inverse, self.states.weight[is_used]) / self.search.initial_weight
        component_ids, component_rows = np.divmod(components, len(hidden))
        entropies, normalisers = compute_entropies(self.network.output, hidden[component_rows], weights, component_ids)
        self._normaliser_cache.update(zip(keys[component_rows].tolist(), normalisers.tolist(), strict=True))
        return entropies[mixture_ids]

    def _score_states(self, words: Ints) -> Floats:
        """Return each state's log probability of its sentence's next word in `words`: [states]."""
        hidden, keys, rows = self._run_generator()
        normalisers = np.array([self._normaliser_cache.get(key, np.nan) for key in keys.tolist()])
        if (is_new := np.isnan(normalisers)).any():
            normalisers[is_new] = self.network.output.compute_log_normalisers(hidden[is_new])
            self._normaliser_cache.update(zip(keys[is_new].tolist(), normalisers[is_new].tolist(), strict=True))
        return self.network.output.compute_target_logits(hidden[rows], self._repeat_by_state(words)) - normalisers[rows]

    def _run_generator(self) -> tuple[Floats, Keys, Ints]:
        """Return the generator's distinct outputs, the hashes of their inputs, and each state's row among them.

        The generator runs once for each position, because a recurrent one advances its state.
        """
        if self._generator_output is not None:
            return *self._generator_output, self.states.generator_row
        states, network, features = self.states, self.network, self.network.features
        positions = features.select_positions(features.generator, states.build_views(features, self.position))
        history = _hash_rows(states.history_hash, positions)
        state_keys = hash_keys(self._prefix_hashes[states.sentence], history)
        keys, distinct, rows = np.unique(state_keys, return_index=True, return_inverse=True)
        network.parameters.new_graph()
        state = network.initial_generator_state
        if self._generator_states is not None:
            state = import_state(self._generator_states[states.generator_row[distinct]])
        state, hidden = network.generate(state, self._gather_inputs(states.sentence[distinct], positions[distinct]))
        if network.settings.has_recurrent_generator:
            self._generator_states, states.history_hash = export_state(state), history
        self._generator_output, states.generator_row = (value(hidden), keys), rows
        return *self._generator_output, rows

    def _parse_until_shift(self) -> None:
        states, shifted = self.states, []
        while True:
            weights, is_taken = self.search.expand_states(states, self._compute_action_log_probs(states))
            rows, actions = np.nonzero(is_taken)
            states = states[rows].replace_weight(weights[rows, actions])
            states.apply_actions(actions, self.position, self.network.features)
            shifted.append(states[actions == SHIFT])
            if (actions == SHIFT).all():
                break
            states = self.search.merge_states(states[actions != SHIFT])
        self.states = self.search.merge_states(ParserStates.concatenate(shifted))

    def _compute_action_log_probs(self, states: ParserStates) -> Floats:
        """Return [states, 3] log probabilities. With an empty stack, or without a parser, SHIFT is certain."""
        log_probs = np.where(np.arange(3) == SHIFT, 0.0, np.full((len(states), 3), -np.inf))
        features, choosing = self.network.features, np.flatnonzero(states.depth)
        if len(choosing) and self.network.settings.has_parser:
            positions = features.select_positions(
                features.parser, states.build_views(features, self.position)[choosing]
            )
            sentences, depths = states.sentence[choosing], states.depth[choosing]
            keys = _hash_rows(self._prefix_hashes[sentences], positions) ^ (depths > 1)  # RIGHT needs two items
            _, distinct, rows = np.unique(keys, return_index=True, return_inverse=True)
            self.network.parameters.new_graph()
            inputs = self._gather_inputs(sentences[distinct], positions[distinct])
            logits = value(self.network.score_actions(inputs, depths[distinct]))
            if not np.isfinite(logits).all():
                raise DivergedError("a logit of the parser")
            log_probs[choosing] = (logits - log_sum_exp(logits, axis=1)[:, None])[rows]
        return log_probs

    def _gather_inputs(self, sentences: Ints, positions: Ints) -> Expression:
        return constant(self._encoded[positions, sentences[:, None]].reshape(len(sentences), -1))

    def _repeat_by_state[T: (Ints, Bools)](self, sentence_values: T) -> T:
        return sentence_values[np.searchsorted(self.active_indices, self.states.sentence)]

    def _compute_sentence_keys(self) -> Keys:
        return hash_keys(self._seed_keys[self.active_indices], self._prefix_hashes[self.active_indices])


def _hash_rows(keys: Keys, rows: Ints) -> Keys:
    for column in rows.T:
        keys = hash_keys(keys, column)
    return keys
