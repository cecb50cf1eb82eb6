"""Regions of raw text, such as the rows of a stimulus table: their tokens, and their surprisal and predictors."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lmcore.arrays import Floats, Ints, concatenate_ranges
from lmcore.data.corpus import Corpus
from lmcore.data.reader import check_sentence_length
from lmcore.data.spelling import SpellingModel
from lmcore.data.stimuli import Stimuli
from lmcore.data.text import TextPipeline, Token
from lmcore.data.vocabulary import UNK, Vocabulary
from lmcore.errors import UserError

# Sums of multiples of this value are exact in float64 up to 2**23 bits, so they do not depend on the order of addition.
QUANTUM = 2.0**-30
_LINE_BREAK = re.compile(r"[\n\r]")


class TokenScorer(Protocol):
    """The part of `LanguageModel` that regions need."""

    vocabulary: Vocabulary
    particles: int

    @property
    def text_pipeline(self) -> TextPipeline:
        """Tokenises and cases raw text."""

    @property
    def spelling_model(self) -> SpellingModel:
        """Scores the spelling of unknown words."""

    def measure_tokens(self, corpus: Corpus, predictors: bool = False, include_eos: bool = True) -> dict[str, Floats]:
        """Return the `surprisal` and any `predictors` of each token of `corpus`."""


class AlignedSentence(NamedTuple):
    """The words of a sentence, and the index of each word's region."""

    words: list[str]
    region_indices: list[int]


def align_regions(
    regions: Sequence[str], locations: Sequence[str], split: Callable[[str], list[list[Token]]]
) -> list[AlignedSentence]:
    """Join `regions` with spaces, and `split` the text into sentences. A line break within a region is a space.

    A token that spans regions, such as `10 000`, belongs to the last of them, where a reader has seen all of it.

    Raises:
        UserError: A sentence is too long. The message starts with its first region's entry in `locations`.
    """
    ends = list(accumulate(len(region) + 1 for region in regions))
    sentences = [
        AlignedSentence([token.text for token in tokens], [bisect_left(ends, token.end) for token in tokens])
        for tokens in split(_LINE_BREAK.sub(" ", " ".join(regions)))
        if tokens
    ]
    for words, region_indices in sentences:
        check_sentence_length(words, locations[region_indices[0]])
    return sentences


def measure_words(
    model: TokenScorer, sentences: Sequence[Sequence[str]], predictors: bool = False
) -> dict[str, Floats]:
    """Return `unknown`, `surprisal` and any `predictors` for the concatenated words of `sentences`, without `<EOS>`.

    Sentences with equal token ids are scored once. Tokens with equal prefixes get identical values, although
    floating-point rounding differs between batches.
    """
    encoded = [tuple(model.vocabulary.encode(words)) for words in sentences]
    distinct = sorted(set(encoded))
    corpus = Corpus.from_ids(distinct)
    starts = dict(zip(distinct, corpus.starts[:-1].tolist(), strict=True))
    sources = np.arange(len(corpus.tokens))  # for each token, the first token with the same prefix
    for previous, ids in pairwise(distinct):  # in sorted order, the longest shared prefix is with the predecessor
        pairs = enumerate(zip(previous, ids, strict=False))
        length = next((index for index, (left, right) in pairs if left != right), len(previous))
        sources[starts[ids] :][:length] = sources[starts[previous] :][:length]
    lengths = np.array([len(ids) for ids in encoded], int)
    rows = sources[concatenate_ranges(np.array([starts[ids] for ids in encoded], int), lengths)]
    token_measures = model.measure_tokens(corpus, predictors, include_eos=False)
    measures = {name: values[rows] for name, values in token_measures.items()}
    surprisal = np.round(measures["surprisal"] / QUANTUM) * QUANTUM
    return {"unknown": (corpus.tokens[rows] == UNK).astype(float)} | measures | {"surprisal": surprisal}


def compute_spelling_bits(model: TokenScorer, words: Sequence[str], is_unknown: ArrayLike) -> Floats:
    """Return the cost of spelling each of `words`, which is 0 for a word of the vocabulary."""
    bits = np.zeros(len(words))
    for index in np.flatnonzero(is_unknown).tolist():
        bits[index] = model.spelling_model.compute_bits(words[index])
    return bits


def measure_stimuli(
    model: TokenScorer, stimuli: Stimuli, predictors: bool = False, language: str | None = None
) -> dict[str, list[Any]]:
    """Return the columns that `surprisal` adds to a stimulus table.

    `entropy` is that of a row's first token, `stack_depth` that of its last token, and other measures are sums.
    `sentence_id` is that of the first token. A row without tokens has sums of 0, None for `entropy` and `stack_depth`,
    and the `sentence_id` of the preceding row of its text, or else of the following one.

    Raises:
        UserError: The table already has one of the columns, or a sentence is too long.
    """
    names = ["surprisal", "token_count", "unknown_count", "sentence_id", "open_surprisal"]
    if predictors:  # the model determines which predictors exist
        names += [name for name in model.measure_tokens(Corpus.from_ids([[UNK]]), True) if name not in names]
    if name := next((name for name in map(str.strip, stimuli.names) if name in names), ""):
        cause = f"the column {name!r} already exists, and the output adds one of that name; rename it"
        raise UserError(f"{stimuli.header_location}: {cause}")
    sentences, token_rows, sentence_ids = _align_stimuli(model.text_pipeline, stimuli, language)
    measures = measure_words(model, sentences, predictors)
    spelling_bits = compute_spelling_bits(model, [word for words in sentences for word in words], measures["unknown"])
    measures["open_surprisal"] = measures["surprisal"] + spelling_bits
    row_count = len(stimuli.regions)
    columns: dict[str, list[Any]] = {
        "token_count": np.bincount(token_rows, minlength=row_count).tolist(),
        "unknown_count": np.bincount(token_rows[measures.pop("unknown") > 0], minlength=row_count).tolist(),
        "sentence_id": sentence_ids,
    }
    for name, values in measures.items():
        if name in ("entropy", "stack_depth"):
            step = -1 if name == "entropy" else 1  # the value that is assigned last remains
            selected = dict(zip(token_rows[::step].tolist(), values[::step].tolist(), strict=True))
            columns[name] = [selected.get(index) for index in range(row_count)]
        else:
            columns[name] = np.bincount(token_rows, values, row_count).tolist()
    return {name: columns[name] for name in names}


def _align_stimuli(
    pipeline: TextPipeline, stimuli: Stimuli, language: str | None
) -> tuple[list[list[str]], Ints, list[int | None]]:
    """Return the sentences, the row index of each of their words, and the `sentence_id` of each row."""
    sentences: list[list[str]] = []
    token_rows: list[int] = []
    sentence_ids: list[int | None] = [None] * len(stimuli.regions)
    for rows in stimuli.texts:
        regions, locations = [stimuli.regions[row] for row in rows], [stimuli.locations[row] for row in rows]
        first_id, first_ids, last_ids = len(sentences) + 1, dict[int, int](), dict[int, int]()
        for words, indices in align_regions(regions, locations, lambda text: pipeline.split_sentences(text, language)):
            sentences.append(words)
            for index in indices:
                token_rows.append(rows[index])
                first_ids.setdefault(index, len(sentences))
                last_ids[index] = len(sentences)
        current_id = first_id
        for index, row in enumerate(rows if first_ids else ()):
            sentence_ids[row], current_id = first_ids.get(index, current_id), last_ids.get(index, current_id)
    if not sentences:
        raise UserError(f"{stimuli.header_location}: the selected column has no tokens; check --column")
    return sentences, np.array(token_rows), sentence_ids
