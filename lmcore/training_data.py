"""The corpora, vocabulary and files with which a language model's training run starts."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.data.corpus import Corpus
from lmcore.data.formats import AUTOMATIC, InputFormat
from lmcore.data.reader import HeadPolicy, Sentence, read_sentences
from lmcore.data.spelling import SPELLING_FILE, SpellingModel
from lmcore.data.text import build_text_files
from lmcore.data.vocabulary import FIRST_WORD_ID, UNK, Vocabulary
from lmcore.run_directory import RunDirectory, RunSpecification, collect_vocabulary_files, describe_file
from lmcore.settings import LanguageModelSettings


@dataclass
class TrainingData:
    """The encoded input of a run.

    Attributes:
        paths: The file of "train" and of "dev".
        descriptions: Each file's name and checksum.
        input_format: The options with which they are read.
        corpora: Their sentences.
        vocabulary: Built from the training file.
        min_count: The value of --min-count that built the vocabulary.
        counts: For each split, the counts that run.json records beside the corpus's totals.
    """

    paths: dict[str, Path]
    descriptions: dict[str, dict[str, Any]]
    input_format: InputFormat
    corpora: dict[str, Corpus]
    vocabulary: Vocabulary
    min_count: int
    counts: dict[str, dict[str, int]]

    def build_specification(self, model: str, settings: LanguageModelSettings, run: RunDirectory) -> RunSpecification:
        """Return the specification of `run`, a run of `model` with `settings` on this data."""
        format_options = {name: value for name, value in asdict(self.input_format).items() if value is not None}
        data: dict[str, dict[str, Any]] = {
            split: description | format_options | self.corpora[split].totals | self.counts[split]
            for split, description in self.descriptions.items()
        }
        files = collect_vocabulary_files(self.vocabulary)
        if not run.exists():  # a resumed run keeps the files that it started with
            files |= self._build_text_files()
        return RunSpecification(model, replace(settings, min_count=self.min_count), data, files)

    def _build_text_files(self) -> dict[str, bytes]:
        """Return the files of the text pipeline and of the spelling model, from one pass over the training file."""
        path, words = self.paths["train"], set[str]()

        def collect_words() -> Iterator[Sentence]:
            for sentence in read_sentences(path, "ignore", self.input_format):
                words.update(sentence.words)
                yield sentence

        files = build_text_files(path, collect_words())
        spelling_model = SpellingModel.fit(self.vocabulary.words, words.difference(self.vocabulary.words))
        return files | {SPELLING_FILE: spelling_model.serialise()}


def read_training_data(
    settings: LanguageModelSettings,
    paths: dict[str, Path],
    heads: dict[str, HeadPolicy],
    input_format: InputFormat = AUTOMATIC,
) -> TrainingData:
    """Read the files `paths["train"]` and `paths["dev"]`, each with its policy in `heads`.

    Without `settings.min_count`, words that occur once become `<UNK>` if they outnumber the unknown tokens. Their share
    estimates the probability of an unseen word (Good-Turing), which a model learns only from `<UNK>` in training.
    """
    descriptions = {split: describe_file(path) for split, path in paths.items()}  # rejects a pipe before it is consumed
    min_count, sentences = settings.min_count or 1, read_sentences(paths["train"], heads["train"], input_format)
    train, vocabulary = Corpus.encode_with_new_vocabulary(sentences, settings.vocab, min_count)
    singleton_count = np.count_nonzero(train.count_tokens(len(vocabulary))[FIRST_WORD_ID:] == 1)
    if settings.min_count is None and train.unknown_count < singleton_count < len(vocabulary.words):
        min_count, vocabulary = 2, Vocabulary(vocabulary.words[:-singleton_count])  # the words are sorted by count
        train = replace(train, tokens=np.where(train.tokens < len(vocabulary), train.tokens, UNK))
    dev = Corpus.encode(read_sentences(paths["dev"], heads["dev"], input_format), vocabulary)
    return TrainingData(
        paths, descriptions, input_format, {"train": train, "dev": dev}, vocabulary, min_count, {"train": {}, "dev": {}}
    )
