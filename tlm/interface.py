"""A trained TLM, as `tlm.load` returns it."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple, override

import numpy as np

from lmcore.data.corpus import Corpus
from lmcore.data.reader import Text
from lmcore.errors import UserError
from lmcore.lm.decoding import TokenScores, iterate_scoring_batches
from lmcore.lm.interface import LanguageModel
from lmcore.lm.metrics import Evaluation
from tlm.derivations import DerivationCursor
from tlm.model import TLMNetwork
from tlm.search import BeamSearch, GreedySearch, NBestSearch, ParticleFilter, Search
from tlm.states import ParserStates


class Parse(NamedTuple):
    """A tree's heads as in CoNLL-U, and the natural log of p(words, actions) for its most probable derivation."""

    heads: list[int]
    log_prob: float


class TLMModel(LanguageModel):
    """A language model that also parses."""

    network_type = TLMNetwork
    cursor_type = DerivationCursor
    network: TLMNetwork

    def parse(self, sentences: Iterable[Text], beam: int = 0) -> list[list[int]]:
        """Return the heads of each of `sentences`, as in CoNLL-U: words count from 1, and 0 is the root.

        `beam` is the width of a word-synchronous beam search; 0 takes the most probable action at each step.
        """
        self.require_parser()
        corpus = self.encode_sentences(sentences)
        heads = self._run_searches(corpus, {"": BeamSearch(beam) if beam else GreedySearch()}, beam or 1)[""].heads
        return [heads[start : end - 1].tolist() for start, end in pairwise(corpus.starts)]

    def parse_n_best(self, sentences: Iterable[Text], count: int, beam: int = 0) -> list[list[Parse]]:
        """Return up to `count` distinct trees for each of `sentences`, best first. The default `beam` is 10 `count`."""
        self.require_parser()
        if count < 1:
            raise UserError(f"count is {count}; expected at least 1")
        corpus, search = self.encode_sentences(sentences), NBestSearch(beam or 10 * count, count)
        trees: list[dict[tuple[int, ...], float]] = [{} for _ in range(len(corpus))]
        for indices, keys, max_length in iterate_scoring_batches(corpus, self.seed, 16 * search.width * count):
            cursor = DerivationCursor(self.network, keys, max_length, search)
            TokenScores.create_empty(corpus).record_batch(corpus, indices, cursor)
            states = ParserStates.concatenate(cursor.ended_states)
            states = states[np.argsort(-states.weight, kind="stable")]
            for index, heads, weight in zip(
                indices[states.sentence], states.complete_heads(), states.weight, strict=True
            ):
                if len(trees[index]) < count:
                    trees[index].setdefault(tuple(heads[: corpus.sizes[index] - 1].tolist()), float(weight))
        return [[Parse(list(heads), log_prob) for heads, log_prob in ranked.items()] for ranked in trees]

    @override
    def evaluate(self, sentences: Iterable[Text], beam: int = 0) -> Evaluation:
        """Score `sentences` by particle filter, by one sampled derivation and along the most probable actions.

        If they have heads, the result includes attachment scores, and with `beam` that of a beam of that width.
        """
        corpus, has_parser = self.encode_sentences(sentences), self.network.settings.has_parser
        searches: dict[str, Search] = {"filter": ParticleFilter(self.particles), "sample": ParticleFilter(1)}
        searches["greedy"] = GreedySearch()
        method = {"epoch": self.epoch, "particles": self.particles, "seed": self.seed}
        if beam and corpus.heads is not None and has_parser:
            searches["beam"], method["beam"] = BeamSearch(beam), beam
        results = self._run_searches(corpus, searches, self.particles)
        word_searches = {"": "filter", "_one_sample": "sample", "_best_actions": "greedy"}
        tree_searches = {"": "greedy", "_thesis": "sample", "_beam": "beam"} if has_parser else {}
        log_probs = {suffix: results[name].log_probs for suffix, name in word_searches.items()}
        heads = {suffix: results[name].heads for suffix, name in tree_searches.items() if name in results}
        return Evaluation(corpus, log_probs, heads, method | self.describe_scored_data(corpus))

    def require_parser(self) -> None:
        """Raise UserError if the model has no parser."""
        if not self.network.settings.has_parser:
            raise UserError(
                f"{self.run.path}: has --control no-parser and builds no trees; expected a run with a parser"
            )

    def _run_searches(self, corpus: Corpus, searches: Mapping[str, Search], state_count: int) -> dict[str, TokenScores]:
        results = {name: TokenScores.create_empty(corpus) for name in searches}
        for indices, keys, max_length in iterate_scoring_batches(corpus, self.seed, state_count):
            normaliser_cache: dict[int, float] = {}
            for name, search in searches.items():
                cursor = DerivationCursor(self.network, keys, max_length, search, normaliser_cache)
                results[name].record_batch(corpus, indices, cursor)
        return results
