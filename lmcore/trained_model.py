"""What every trained model offers: its run directory, its vocabulary, and the preparation of raw text."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, override

import numpy as np

from lmcore.data.corpus import Corpus
from lmcore.data.reader import Sentence, Text, convert_sentence, convert_sentences
from lmcore.data.text import TextPipeline
from lmcore.data.vocabulary import FIRST_WORD_ID, UNK, UNKNOWN_SPELLINGS
from lmcore.run_directory import RunDirectory


class Words(list[str]):
    """The tokens of one sentence. In place of a list of sentences, it stands for that one sentence.

    So does a slice, a copy or a concatenation of it.
    """

    @override
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Words(item) if isinstance(index, slice) else item

    @override
    def __add__(self, other: Any) -> Any:
        return Words(super().__add__(other))

    @override
    def copy(self) -> Words:
        return Words(self)


class TrainedModel:
    """The base class of what `load` returns. A sentence is a string of space-separated tokens, or a list of tokens."""

    def __init__(self, run_directory: Path | str, seed: int = 1) -> None:
        self.run, self.seed = RunDirectory(run_directory), seed
        self.vocabulary = self.run.read_vocabulary()
        self._sample_count = 0

    @cached_property
    def text_pipeline(self) -> TextPipeline:
        """Tokenises and cases raw text as the training corpus does."""
        return TextPipeline.load(self.run.path, self.vocabulary.words)

    def prepare(self, text: str, language: str | None = None) -> Words:
        """Return the tokens of the raw sentence `text`, split and cased as in the training corpus.

        `language` overrides the language of the run's tokeniser.
        """
        return Words(token.text for token in self.text_pipeline.tokenise(text, language))

    def truecase(self, words: Text) -> Words:
        """Return the tokenised sentence `words`, cased as in the training corpus."""
        return Words(self.text_pipeline.truecase(convert_sentence(words).words))

    def convert_input(self, sentences: Iterable[Text]) -> Iterable[Sentence]:
        """Return the `Sentence` objects of a method's argument `sentences`."""
        return convert_sentences([sentences] if isinstance(sentences, Words) else sentences)

    def describe_scored_data(self, corpus: Corpus) -> dict[str, str]:
        """Return checksums of the vocabulary and of `corpus`. Perplexities are comparable only if both are equal.

        Neither depends on the order of the vocabulary.
        """
        words = self.vocabulary.words
        order = sorted(range(len(words)), key=words.__getitem__)
        ranks = np.concatenate([np.arange(FIRST_WORD_ID), FIRST_WORD_ID + np.argsort(order)]).astype(np.int32)
        return {
            "vocabulary_sha256": hashlib.sha256(json.dumps(sorted(words)).encode()).hexdigest(),
            "data_sha256": hashlib.sha256(ranks[corpus.tokens].tobytes()).hexdigest(),
        }

    def _warn_of_unknown_words(self, sentences: Sequence[Sentence]) -> None:
        """Warn the caller of a method whose result does not show that words were scored as `<UNK>`."""
        words = [word for sentence in sentences for word in sentence.words]
        pairs = zip(words, self.vocabulary.encode(words), strict=True)
        if unknown := [word for word, word_id in pairs if word_id == UNK and word not in UNKNOWN_SPELLINGS]:
            message = (
                f"{len(unknown):,} of {len(words):,} words are unknown and scored as <UNK>, such as {unknown[0]!r}"
            )
            warnings.warn(f"{message}; pass raw text through `prepare` first", stacklevel=3)

    def _reserve_sample_indices(self, count: int) -> range:
        """Return the indices that seed the next `count` samples, so that successive calls give new samples."""
        self._sample_count += count
        return range(self._sample_count - count, self._sample_count)
