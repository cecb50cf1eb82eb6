"""Split text into sentences with NLTK's Punkt."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import nltk.data
from nltk.tabdata import PunktDecoder
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer, PunktTrainer

from lmcore.data.reader import check_sentence_length
from lmcore.data.text import Conventions, TextPipeline, Token
from lmcore.data.text_sentences import split_tokens
from lmcore.errors import UserError
from lmcore.runtime.files import read_json, write_json
from preprocess.clean import RawText, split_tokenised_text

MAX_TRAINING_CHARACTERS = 20_000_000  # Punkt holds its training text in memory; this is twice the size of WikiText-2


def load_punkt() -> PunktParameters:
    """Return NLTK's English Punkt parameters. Raise UserError if they are not installed.

    The tables are plain text, and are opened here: NLTK's loader rejects directories that are shared or linked.
    """
    directory, parameters, decoder = _find_punkt_directory(), PunktParameters(), PunktDecoder()

    def read_table(name: str) -> list[str]:
        return (directory / name).read_text(encoding="utf-8").splitlines()

    try:
        parameters.collocations = set(decoder.tab2tups(read_table("collocations.tab")))
        parameters.sent_starters = decoder.txt2set(read_table("sent_starters.txt"))
        parameters.abbrev_types = decoder.txt2set(read_table("abbrev_types.txt"))
        parameters.ortho_context = decoder.tab2intdict(read_table("ortho_context.tab"))
    except (OSError, ValueError) as error:
        raise UserError(f"{directory}: unreadable Punkt tables ({error}); download them again") from None
    return parameters


def _find_punkt_directory() -> Path | zipfile.Path:
    for root in nltk.data.path:
        if (directory := Path(root, "tokenizers/punkt_tab/english")).is_dir():
            return directory
        if zipfile.is_zipfile(archive := Path(root, "tokenizers/punkt_tab.zip")):
            return zipfile.Path(archive, "punkt_tab/english/")
    raise UserError(
        "NLTK's English sentence splitter is missing: run `python -m nltk.downloader punkt_tab`, "
        "set NLTK_DATA to its directory, or use --splitter trained"
    )


def train_punkt(text: RawText) -> PunktParameters:
    """Return Punkt parameters trained on the first MAX_TRAINING_CHARACTERS characters of `text`."""
    trainer = PunktTrainer()
    trainer.train("\n\n".join(_read_training_blocks(text)))
    return trainer.get_params()


def _read_training_blocks(text: RawText) -> Iterator[str]:
    remaining_count = MAX_TRAINING_CHARACTERS
    for _, block in text.read_blocks():
        yield block[:remaining_count]
        if (remaining_count := remaining_count - len(block)) <= 0:
            return


def save_splitter(parameters: PunktParameters, path: Path) -> None:
    """Write `parameters` to `path` as JSON, sorted so that the file is deterministic."""
    tables = {
        "abbreviations": sorted(parameters.abbrev_types),
        "collocations": sorted(parameters.collocations),
        "starters": sorted(parameters.sent_starters),
        "orthography": dict(sorted(parameters.ortho_context.items())),
    }
    write_json(path, tables)


def load_splitter(path: Path) -> PunktParameters:
    """Return the parameters that `save_splitter` wrote to `path`."""
    tables, parameters = read_json(path), PunktParameters()
    parameters.abbrev_types = set(tables["abbreviations"])
    parameters.collocations = set(map(tuple, tables["collocations"]))
    parameters.sent_starters = set(tables["starters"])
    parameters.ortho_context.update(tables["orthography"])
    return parameters


class Splitter:
    """Splits text into sentences of words.

    Args:
        method: `english`, `trained` or `lines`.
        parameters: Punkt's parameters for `method`.
        language: The normalised language code.
        tokenise: Whether the text is untokenised.
    """

    def __init__(self, method: str, parameters: PunktParameters, language: str, tokenise: bool) -> None:
        self._method, self._parameters, self._language, self._tokenise = method, parameters, language, tokenise
        self._punkt = PunktSentenceTokenizer(parameters)
        # A trained model takes a word that usually ends a sentence for an abbreviation, so its list is not used.
        abbreviations = sorted(parameters.abbrev_types) if method == "english" else []
        self._pipeline = TextPipeline([f"{word}." for word in abbreviations], Conventions(language))

    def split_sentences(self, text: RawText) -> Iterator[list[str]]:
        """Yield the words of each sentence in `text`. A line's end ends a sentence.

        The exception is WikiText with the English model, whose published sentences are Punkt's own for each block.
        """
        is_published = text.is_wikitext and self._method == "english" and not self._tokenise
        for line_number, line in text.read_blocks() if is_published else text.read_lines():
            sentences = map(split_tokenised_text, self._punkt.tokenize(line)) if is_published else self._split(line)
            for words in filter(None, sentences):
                check_sentence_length(words, f"{text.path}:{line_number}")
                yield words

    def _split(self, line: str) -> Iterator[list[str]]:
        if self._tokenise:
            sentences = self._pipeline.find_sentences(line, None, self._is_boundary)
            for _, sentence in [(0, line)] if self._method == "lines" else sentences:
                yield [token.text for token in self._pipeline.tokeniser.tokenise(sentence, self._language)]
        elif self._method == "lines":
            yield split_tokenised_text(line)
        else:
            tokens = [Token(word, 2 * index, 2 * index + 1) for index, word in enumerate(split_tokenised_text(line))]
            for sentence_tokens in split_tokens(tokens, self._language, self._is_boundary):
                yield [token.text for token in sentence_tokens]

    def _is_boundary(self, abbreviation: str, word: str) -> bool:
        self._parameters.abbrev_types.add(abbreviation[:-1].lower())  # a token that has its period is an abbreviation
        return bool(self._punkt.text_contains_sentbreak(f"{abbreviation} {word}"))
