"""Incremental decoding: advance a network word by word, to score sentences or to sample them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Self

import numpy as np

from lmcore.arrays import Bools, Floats, Ints
from lmcore.data.batching import build_scoring_batches
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.engine import value
from lmcore.lm.network import Network
from lmcore.nn.layers import export_state, import_state
from lmcore.nn.mixtures import compute_entropies, compute_mixture
from lmcore.randomness import Keys, derive_seed_key, hash_keys, map_to_uniform
from lmcore.runtime.progress import Progress

MAX_BATCH_SENTENCES = 512
MAX_BATCH_PARTICLES = 2**16


class Cursor(ABC):
    """A batch of sentences that have all been read up to the same position.

    Arguments and results have a row for each of the `active_indices`.

    Attributes:
        active_indices: The sentences that have not ended: [active_count].
        position: The number of words read.
        vectors: The encoder's latest output: [active_count, width].
        heads: [sentences, max_length + 1], if the model builds trees. A row is filled when its sentence ends.
    """

    heads: Ints | None = None
    _log_normalisers: Floats | None = None  # of the current position, if `compute_predictors` has computed them

    def __init__(self, network: Network, sentence_count: int) -> None:
        self.network, self.active_indices, self.position = network, np.arange(sentence_count), 0
        network.parameters.new_graph()
        state, empty = network.encode_step(network.encoder.initial_state, np.array([network.start_id]))
        self._encoder_state = export_state(state).repeat(sentence_count, axis=0)
        self.vectors = value(empty).repeat(sentence_count, axis=0)

    @classmethod
    @abstractmethod
    def create(cls, network: Network, keys: Keys, max_length: int, particles: int) -> Self:
        """Return a cursor at the start of a batch of sentences.

        Args:
            network: The network to run.
            keys: A random key for each sentence: [sentences].
            max_length: The maximum number of words in a sentence.
            particles: The number of particles for each sentence, if the model has latent structure.
        """

    @abstractmethod
    def compute_hidden_states(self) -> Floats:
        """Return the softmax's input for each active sentence's next word: [active_count, hidden_gen]."""

    def compute_distribution(self) -> Floats:
        """Return the next-token probabilities of a cursor that has one sentence: [vocabulary_size]."""
        return compute_mixture(self.network.output, self.compute_hidden_states(), np.ones(1))

    def compute_predictors(self, words: Ints) -> dict[str, Floats]:
        """Return, by name, the predictors of reading difficulty for the next token ids `words`: [active_count]."""
        hidden, rows = self.compute_hidden_states(), np.arange(len(words))
        entropies, self._log_normalisers = compute_entropies(self.network.output, hidden, np.ones(len(rows)), rows)
        return {"entropy": entropies}

    def retain_sentences(self, is_kept: Bools) -> None:
        """Stop following the active sentences for which `is_kept`, [active_count], is false."""
        self.active_indices = self.active_indices[is_kept]
        self._encoder_state, self.vectors = self._encoder_state[is_kept], self.vectors[is_kept]

    def consume_tokens(self, words: Ints) -> None:
        """Advance each active sentence by one of the token ids `words`, [active_count]. `<EOS>` ends a sentence."""
        continues, self._log_normalisers = words != EOS, None
        self.active_indices, self.position = self.active_indices[continues], self.position + 1
        if continues.any():
            self.network.parameters.new_graph()
            state, vectors = self.network.encode_step(import_state(self._encoder_state[continues]), words[continues])
            self._encoder_state, self.vectors = export_state(state), value(vectors)

    def score_tokens(self, words: Ints) -> Floats:
        """Return log p(word | prefix) for the token ids `words`, [active_count], and advance by those tokens."""
        output, hidden = self.network.output, self.compute_hidden_states()
        if self._log_normalisers is None:
            log_probs = output.compute_log_probs(hidden, words)
        else:
            log_probs = output.compute_target_logits(hidden, words) - self._log_normalisers
        self.consume_tokens(words)
        return log_probs


@dataclass
class TokenScores:
    """The log probability, predicted head and any predictors of each token, in the layout of `Corpus.tokens`."""

    log_probs: Floats
    heads: Ints
    predictors: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def create_empty(cls, corpus: Corpus) -> TokenScores:
        """Return zeros for every token of `corpus`."""
        return cls(np.zeros(len(corpus.tokens)), np.zeros(len(corpus.tokens), np.int16))

    def record_batch(
        self, corpus: Corpus, indices: Ints, cursor: Cursor, predictors: bool = False, include_eos: bool = True
    ) -> None:
        """Run a new `cursor` over the sentences of `corpus` at `indices`, and store its scores and any `predictors`.

        Without `include_eos`, each `<EOS>` keeps a score of 0, and there are no heads.
        """
        while len(cursor.active_indices):
            rows = corpus.starts[indices[cursor.active_indices]] + cursor.position
            if not include_eos and not (is_word := corpus.tokens[rows] != EOS).all():
                cursor.retain_sentences(is_word)
                continue
            for name, values in cursor.compute_predictors(corpus.tokens[rows]).items() if predictors else ():
                if name not in self.predictors:
                    self.predictors[name] = np.zeros(len(corpus.tokens))
                self.predictors[name][rows] = values
            self.log_probs[rows] = cursor.score_tokens(corpus.tokens[rows])
        if cursor.heads is not None:
            is_token = np.arange(cursor.heads.shape[1]) < corpus.sizes[indices, None]
            self.heads[corpus.get_token_rows(indices)] = cursor.heads[is_token]


def iterate_scoring_batches(corpus: Corpus, seed: int, particles: int) -> Iterator[tuple[Ints, Keys, int]]:
    """Yield each batch's sentence indices, random keys and maximum number of words.

    Every sentence gets the same key from `seed`, so its score does not depend on its index in `corpus`.
    More `particles` give smaller batches.
    """
    batch_size = max(1, min(MAX_BATCH_SENTENCES, MAX_BATCH_PARTICLES // particles))
    with Progress("scoring", len(corpus), "sentences") as progress:
        for indices in build_scoring_batches(corpus.sizes, batch_size):
            yield indices, np.full(len(indices), derive_seed_key(seed)), int(corpus.sizes[indices[0]]) - 1
            progress.advance(len(indices))


def score_corpus(
    network: Network,
    cursor_type: type[Cursor],
    corpus: Corpus,
    seed: int = 1,
    particles: int = 1,
    predictors: bool = False,
    include_eos: bool = True,
) -> TokenScores:
    """Return the scores of every token of `corpus`. `seed` and `particles` affect only a model that samples."""
    scores = TokenScores.create_empty(corpus)
    for indices, keys, max_length in iterate_scoring_batches(corpus, seed, particles):
        scores.record_batch(
            corpus, indices, cursor_type.create(network, keys, max_length, particles), predictors, include_eos
        )
    return scores


@dataclass(frozen=True)
class SampledSentence:
    """The token ids of a sample, without `<EOS>`, and its heads if the model builds trees."""

    words: list[int]
    ended: bool  # False if it was truncated at max_length
    heads: list[int] | None


def sample_sentences(
    network: Network,
    cursor_type: type[Cursor],
    sample_indices: range,
    seed: int,
    max_length: int,
    prefix: Sequence[int] = (),
    particles: int = 1,
    temperature: float = 1.0,
    top_k: int = 0,
) -> Iterator[SampledSentence]:
    """Yield sampled sentences.

    Args:
        network: The network to sample.
        cursor_type: The network's cursor.
        sample_indices: Each one seeds a sentence, which does not depend on the other indices.
        seed: The random seed.
        max_length: The maximum number of words, including the prefix.
        prefix: The token ids with which every sentence starts.
        particles: The number of particles with which the prefix is read.
        temperature: Divides the logits of the words.
        top_k: Restricts each word to the most probable `top_k`; 0 allows all.
    """
    for indices in batched(sample_indices, MAX_BATCH_SENTENCES, strict=False):
        keys = hash_keys(derive_seed_key(seed), indices)
        cursor = cursor_type.create(network, hash_keys(keys, 0), max_length, particles if prefix else 1)
        for word in prefix:
            cursor.score_tokens(np.full(len(keys), word))
        sentences, ended = [list(prefix) for _ in keys], np.zeros(len(keys), bool)
        while len(cursor.active_indices):
            uniforms = map_to_uniform(hash_keys(keys[cursor.active_indices], 1 + cursor.position))
            words = network.output.sample_words(cursor.compute_hidden_states(), uniforms, temperature, top_k)
            ended[cursor.active_indices] = words == EOS
            if cursor.position == max_length:
                words[:] = EOS
            for index, word in zip(cursor.active_indices[words != EOS], words[words != EOS].tolist(), strict=True):
                sentences[index].append(word)
            cursor.consume_tokens(words)
        for index, sentence in enumerate(sentences):
            heads = None if cursor.heads is None else cursor.heads[index, : len(sentence)].tolist()
            yield SampledSentence(sentence, bool(ended[index]), heads)


def predict_next_token(
    network: Network, cursor_type: type[Cursor], prefix: Sequence[int], seed: int, particles: int
) -> Floats:
    """Return the probability of each token id after the ids `prefix`, as scoring estimates it: [vocabulary_size]."""
    cursor = cursor_type.create(network, np.full(1, derive_seed_key(seed)), len(prefix) + 1, particles)
    for word in prefix:
        cursor.score_tokens(np.full(1, word))
    return cursor.compute_distribution()
