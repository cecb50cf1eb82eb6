"""The Python interface of a trained left-to-right model, which the commands also use."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lmcore.arrays import Floats
from lmcore.data.corpus import Corpus
from lmcore.data.formats import read_table
from lmcore.data.pairs import BAD_KEY, GOOD_KEY, Pair, find_pair_files, read_pairs
from lmcore.data.reader import MAX_SENTENCE_LENGTH, Text, convert_sentence
from lmcore.data.spelling import SpellingModel
from lmcore.data.stimuli import Stimuli, StimulusColumns
from lmcore.data.suites import read_suites
from lmcore.data.vocabulary import EOS, UNK, join_words
from lmcore.errors import UserError
from lmcore.lm.decoding import Cursor, predict_next_token, sample_sentences, score_corpus
from lmcore.lm.metrics import Evaluation
from lmcore.lm.minimal_pairs import evaluate_pairs
from lmcore.lm.network import Network
from lmcore.lm.regions import compute_spelling_bits, measure_stimuli
from lmcore.lm.syntaxgym import score_items, summarise_items
from lmcore.run_directory import BEST_WEIGHTS_FILE
from lmcore.trained_model import TrainedModel, Words

type FilePath = str | PathLike[str]


class Surprisal(NamedTuple):
    """A token, its surprisal in bits, and whether it was scored as `<UNK>`."""

    token: str
    bits: float
    unknown: bool


class Prediction(NamedTuple):
    """A possible next token, which may be `<EOS>` or `<UNK>`, and its probability."""

    token: str
    probability: float


@dataclass(frozen=True)
class Sample:
    """A sampled sentence, with its heads as in CoNLL-U if the model builds trees."""

    words: list[str]
    ended: bool  # False if it was truncated at max_length
    heads: list[int] | None

    def __str__(self) -> str:
        return join_words(self.words)


class LanguageModel(TrainedModel):
    """The best weights of the run in `run_directory`. `seed` seeds all sampling; `particles` affects only a TLM."""

    network_type: ClassVar[type[Network]]
    cursor_type: ClassVar[type[Cursor]]

    def __init__(self, run_directory: Path | str, seed: int = 1, particles: int = 1) -> None:
        super().__init__(run_directory, seed)
        self.particles = particles
        self.settings = self.run.read_settings(self.network_type.name, self.network_type.settings_type)
        self.network = self.network_type(self.settings, len(self.vocabulary))
        self.epoch: int = self.run.load_arrays(BEST_WEIGHTS_FILE, self.network.parameters.get_arrays())["epoch"]

    @cached_property
    def spelling_model(self) -> SpellingModel:
        """The character n-gram model that `open_surprisal` uses for unknown words."""
        return SpellingModel.load(self.run.path, self.vocabulary.words)

    def score(self, sentences: Iterable[Text], prefix: Text = (), include_eos: bool = True) -> list[float]:
        """Return the natural log probability of each of `sentences`. Unknown words cause a warning.

        Args:
            sentences: Tokenised sentences, or their continuations after `prefix`.
            prefix: Tokens on which every sentence is conditioned. Their own probability is not included.
            include_eos: Whether to include the probability that the sentence ends there.
        """
        context, inputs = convert_sentence(prefix), list(self.convert_input(sentences))
        self._warn_of_unknown_words([context, *inputs])
        corpus = self.encode_sentences(context.words + sentence.words for sentence in inputs)
        is_scored = (corpus.positions >= len(context.words)) & (include_eos | (corpus.tokens != EOS))
        return np.add.reduceat(self._compute_log_probs(corpus) * is_scored, corpus.starts[:-1]).tolist()

    def score_ids(self, sentences: Iterable[Sequence[int]]) -> list[float]:
        """Return the natural log probability of each of `sentences`, which are token ids without `<EOS>`."""
        corpus = Corpus.from_ids(sentences)
        return np.add.reduceat(self._compute_log_probs(corpus), corpus.starts[:-1]).tolist()

    def surprisal(self, sentences: Iterable[Text]) -> list[list[Surprisal]]:
        """Return, for each of `sentences`, the surprisal of each word given its prefix, and then that of `<EOS>`."""
        inputs = list(self.convert_input(sentences))
        corpus, eos = self.encode_sentences(inputs), self.vocabulary.decode([EOS])
        bits = self.measure_tokens(corpus)["surprisal"]
        scores = zip(bits.tolist(), (corpus.tokens == UNK).tolist(), strict=True)
        return [[Surprisal(token, *next(scores)) for token in sentence.words + eos] for sentence in inputs]

    def predictors(self, sentences: Iterable[Text]) -> list[list[dict[str, Any]]]:
        """Return, for each of `sentences`, a dictionary for each word and then for `<EOS>`.

        The keys are the columns of `surprisal --predictors`: `token`, `surprisal`, `unknown`, `open_surprisal` and
        `entropy`, and for a model with a parser `action_count`, `stack_depth` and `reanalysis`.
        """
        inputs = list(self.convert_input(sentences))
        corpus, eos = self.encode_sentences(inputs), self.vocabulary.decode([EOS])
        tokens, is_unknown = [token for sentence in inputs for token in sentence.words + eos], corpus.tokens == UNK
        measures = self.measure_tokens(corpus, predictors=True)
        open_surprisal = np.add(measures["surprisal"], compute_spelling_bits(self, tokens, is_unknown))
        arrays = {"surprisal": measures["surprisal"], "unknown": is_unknown, "open_surprisal": open_surprisal}
        columns = {"token": tokens} | {name: values.tolist() for name, values in (arrays | measures).items()}
        rows = iter(_convert_to_records(columns))
        return [list(islice(rows, size)) for size in corpus.sizes.tolist()]

    def surprisal_table(
        self,
        table: FilePath | Iterable[Mapping[str, Any]],
        column: str,
        group: str | Sequence[str] = (),
        order: str | None = None,
        predictors: bool = False,
        language: str | None = None,
    ) -> list[dict[str, Any]]:
        """Return a dictionary for each row of a stimulus table, with the columns that the `surprisal` command adds.

        Args:
            table: The path of a CSV or TSV file, a pandas DataFrame, or a mapping for each row.
            column: The column of raw text: a word, a region of several words, or nothing.
            group: Rows that agree in these columns are one text. Without any, each row is a text.
            order: The column of numbers that orders the rows of a text. None keeps the table's order.
            predictors: Whether to add `entropy`, and for a model with a parser its three predictors.
            language: Overrides the language of the run's tokeniser.
        """
        selection = StimulusColumns(column, [group] if isinstance(group, str) else group, order)
        records: Sequence[Mapping[str, Any]]
        if isinstance(table, str | PathLike):
            stimuli = Stimuli.from_table(file := read_table(Path(table)), selection)
            records = [dict(zip(file.header.cells, row.cells, strict=True)) for row in file.rows]
        else:
            records = table.to_dict("records") if hasattr(table, "to_dict") else list(table)
            stimuli = Stimuli.from_records(records, selection)
        added = _convert_to_records(measure_stimuli(self, stimuli, predictors, language))
        return [{**record, **cells} for record, cells in zip(records, added, strict=True)]

    def syntaxgym(self, paths: FilePath | Iterable[FilePath], language: str | None = None) -> dict[str, Any]:
        """Return what the `syntaxgym` command prints for `paths`, which are test suites or directories of them."""
        suites = read_suites(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))
        return summarise_items(score_items(self, suites, language), self.particles)

    def pairs(
        self,
        pairs: FilePath | Iterable[FilePath | Pair | Sequence[str]],
        good_key: str = GOOD_KEY,
        bad_key: str = BAD_KEY,
        language: str | None = None,
    ) -> dict[str, Any]:
        """Return what the `pairs` command prints.

        Args:
            pairs: Files, directories, or (acceptable, unacceptable) tuples of raw sentences.
            good_key: The key or column of the acceptable sentence in a file.
            bad_key: The key or column of the unacceptable sentence in a file.
            language: Overrides the language of the run's tokeniser.
        """
        sources = [pairs] if isinstance(pairs, str | PathLike) else list(pairs)
        inputs = [source for source in sources if not isinstance(source, str | PathLike)]
        if paths := [Path(source) for source in sources if isinstance(source, str | PathLike)]:
            inputs += read_pairs(find_pair_files(paths, good_key), good_key, bad_key)
        return evaluate_pairs(self, inputs, language)

    def measure_tokens(self, corpus: Corpus, predictors: bool = False, include_eos: bool = True) -> dict[str, Floats]:
        """Return the `surprisal` in bits and, with `predictors`, each predictor, in the layout of `corpus.tokens`."""
        scores = score_corpus(
            self.network, self.cursor_type, corpus, self.seed, self.particles, predictors, include_eos
        )
        return {"surprisal": scores.log_probs / -math.log(2)} | scores.predictors

    def predict(self, prefix: Text = (), top_k: int = 10) -> list[Prediction]:
        """Return the `top_k` most probable tokens after the tokens `prefix`, best first; 0 returns the vocabulary."""
        self._warn_of_unknown_words([context := convert_sentence(prefix)])
        ids = self.vocabulary.encode(context.words)
        probabilities = predict_next_token(self.network, self.cursor_type, ids, self.seed, self.particles)
        order = np.argsort(-probabilities, kind="stable")[: top_k or None]
        return list(map(Prediction, self.vocabulary.decode(order.tolist()), probabilities[order].tolist(), strict=True))

    def evaluate(self, sentences: Iterable[Text]) -> Evaluation:
        """Score `sentences`. The result's `summary()` has their perplexity."""
        corpus = self.encode_sentences(sentences)
        return Evaluation(
            corpus,
            {"": self._compute_log_probs(corpus)},
            method={"epoch": self.epoch} | self.describe_scored_data(corpus),
        )

    def sample(
        self,
        count: int = 1,
        prefix: Text = (),
        temperature: float = 1.0,
        top_k: int = 0,
        max_length: int = MAX_SENTENCE_LENGTH,
    ) -> list[Sample]:
        """Return sampled sentences. With the default `temperature` and `top_k` they follow the model's distribution.

        Each call continues the sequence of samples that `seed` determines.

        Args:
            count: The number of sentences.
            prefix: The tokens with which every sentence starts.
            temperature: Divides the logits of the words; below 1 it favours probable words.
            top_k: Restricts each word to the most probable `top_k`; 0 allows all.
            max_length: The maximum number of words, including the prefix.
        """
        words = Words(convert_sentence(prefix).words)
        if len(words) > max_length:
            raise UserError(f"--prefix has {len(words)} words; expected at most --max-length, which is {max_length}")
        if not 1e-30 < temperature < 1e30:
            raise UserError(f"--temperature must be more than 0, not {temperature}; --top-k 1 takes the best word")
        options = self.seed, max_length, self.vocabulary.encode(words), self.particles, temperature, top_k
        samples = sample_sentences(self.network, self.cursor_type, self._reserve_sample_indices(count), *options)
        return [Sample(words + self.vocabulary.decode(s.words[len(words) :]), s.ended, s.heads) for s in samples]

    def encode_sentences(self, sentences: Iterable[Text]) -> Corpus:
        """Return `sentences` as token ids of the run's vocabulary."""
        return Corpus.encode(self.convert_input(sentences), self.vocabulary)

    def _compute_log_probs(self, corpus: Corpus) -> Floats:
        return score_corpus(self.network, self.cursor_type, corpus, self.seed, self.particles).log_probs


def _convert_to_records(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
