"""The reader of sentences in every format. Invalid input raises `UserError` with the file, line number and cause."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal

from conllu.parser import DEFAULT_FIELDS, parse_line

from lmcore.data.formats import AUTOMATIC, CONLL_ROW, GLOBAL_COLUMNS, Input, classify_lines, open_input
from lmcore.data.formats import FORMATS as FORMATS
from lmcore.data.formats import InputFormat as InputFormat
from lmcore.data.lines import BYTE_ORDER_MARK, NumberedLines, strip_lines
from lmcore.data.lines import STDIN as STDIN
from lmcore.data.lines import read_lines as read_lines
from lmcore.data.records import read_records
from lmcore.data.tables import format_column_names, split_rows
from lmcore.errors import UserError
from lmcore.syntax.trees import find_tree_error

MAX_SENTENCE_LENGTH = 2000
MAX_SENTENCE_CHARACTERS = 50 * MAX_SENTENCE_LENGTH  # of untokenised text
COLUMN_COUNT = len(DEFAULT_FIELDS)
# CoNLL-U has no sentence without words, so this row stands for one. The reader skips it.
EMPTY_SENTENCE_ROW = "1\t_\t_\tX\t_\t_\t0\troot\t_\tEmptySentence=Yes"

type HeadPolicy = Literal["ignore", "optional", "required"]
type Text = str | Sequence[str] | Sentence  # one tokenised sentence: a space-separated string, or its words

_FIELDS = DEFAULT_FIELDS[: DEFAULT_FIELDS.index("head") + 1]
# Replaces the default field parsers of `conllu`, which raise on malformed values in columns that are unused here.
_FIELD_PARSERS = {"id": lambda columns, index: columns[index]}
_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]{1,9}[-.][0-9]{1,9}")
# Zero-width spaces are not white space in Unicode, and are tokens of WikiText-2.
_WORD = re.compile(r"\S(?:[^ \t\r\n]*\S)?")
_MAX_WORDLESS_SENTENCES = 5000  # bounds the lookahead for a FORM other than `_`


class TreeError(UserError):
    """A file's words are valid, but its heads are missing or do not form a tree."""


@dataclass
class Sentence:
    """A tokenised sentence.

    Attributes:
        words: The NFC-normalised word forms.
        heads: The one-based head of each word, with 0 for the root, as in CoNLL-U; None without a tree.
        lines: The original CoNLL-U block, including comments; empty for plain text.
        word_lines: The index in `lines` of each word.
        line_number: The number of the sentence's first line in its file; 0 if it has no file.
    """

    words: list[str]
    heads: list[int] | None = None
    lines: list[str] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    line_number: int = field(default=0, compare=False)

    def get_column(self, name: str) -> list[str]:
        """Return each word's value in the CoNLL-U column `name`, such as "upos"."""
        index = DEFAULT_FIELDS.index(name)
        return [self.lines[line].split("\t")[index] for line in self.word_lines]


def normalise_unicode(text: str) -> str:
    """Return `text` in Unicode normalisation form C."""
    return unicodedata.normalize("NFC", text)


def split_words(line: str) -> list[str]:
    """Normalise `line` and split it at spaces, tabs and newlines. Other white space is kept only inside a word."""
    return _WORD.findall(normalise_unicode(line))


def read_text_lines(path: Path, input_format: InputFormat = AUTOMATIC) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for each line of plain text, even if blank, or for each value of the selected column.

    Raises:
        UserError: The file is unreadable, is CoNLL-U, or is a table or JSON and `input_format` selects no column.
    """
    yield from _extract_texts(open_input(path, input_format.format, input_format.column is not None), input_format)


def read_raw_texts(path: Path, input_format: InputFormat = AUTOMATIC) -> Iterator[tuple[int, str]]:
    """Yield the non-blank texts of `read_text_lines`, each of which is one untokenised sentence.

    Raises:
        UserError: As in `read_text_lines`, or there is no sentence, or one is too long.
    """
    has_sentences = False
    for number, text in read_text_lines(path, input_format):
        if text.strip():
            check_raw_sentence_length(text, f"{path}:{number}")
            has_sentences = True
            yield number, text
    if not has_sentences:
        raise UserError(f"{path}: the file has no sentences")


def read_sentences(
    path: Path | str, heads: HeadPolicy = "ignore", input_format: InputFormat = AUTOMATIC
) -> Iterator[Sentence]:
    """Yield the sentences of CoNLL-U, of tokenised text, or of one column of a table or JSON, in bounded memory.

    Args:
        path: The file; `-` is stdin.
        heads: "ignore" skips the HEAD column, "required" requires a tree for every sentence, and "optional" accepts
            trees for all sentences or for none.
        input_format: Overrides the detected format, and selects the column.

    Raises:
        UserError: The file is unreadable, malformed or empty, or is a table or JSON and no column is selected.
        TreeError: The heads violate the policy or do not form a tree.
    """
    path = Path(path)
    source = open_input(path, input_format.format, input_format.column is not None)
    if source.format == "conllu" and input_format.column is None:
        sentences = _require_words(path, _parse_conllu(path, strip_lines(source.lines), heads))
    else:
        sentences = _parse_plain_text(path, _extract_texts(source, input_format), heads)
    if (first_sentence := next(sentences, None)) is None:
        raise UserError(f"{path}: the file has no sentences")
    yield first_sentence
    yield from sentences


def check_sentence_length(words: list[str], location: str) -> None:
    """Raise `UserError`, prefixed with `location`, if there are more than `MAX_SENTENCE_LENGTH` words."""
    if len(words) > MAX_SENTENCE_LENGTH:
        cause = f"a sentence of {len(words):,} words exceeds the maximum of {MAX_SENTENCE_LENGTH:,}"
        raise UserError(f"{location}: {cause}; is the text split into sentences?")


def check_raw_sentence_length(text: str, location: str) -> None:
    """Raise `UserError`, prefixed with `location`, if `text` is too long for a sentence, without tokenising it."""
    check_sentence_length(text.split(), location)
    if len(text) > MAX_SENTENCE_CHARACTERS:
        cause = f"a sentence of {len(text):,} characters exceeds the maximum of {MAX_SENTENCE_CHARACTERS:,}"
        raise UserError(f"{location}: {cause}; is the text split into sentences?")


def _extract_texts(source: Input, input_format: InputFormat) -> Iterator[tuple[int, str]]:
    path, column = source.path, input_format.column
    if source.format == "conllu":
        raise UserError(f"{path}:1: found CoNLL-U in place of text; it needs neither --tokenise nor --column")
    if source.format == "text":
        for number, line in strip_lines(source.lines):
            if input_format.format is None and CONLL_ROW.fullmatch(line):
                advice = "rename it to end in .conllu, or pass --format conllu or --format text"
                raise UserError(f"{path}:{number}: found CoNLL-U in place of plain text; {advice}")
            yield number, line
    elif column is not None:
        for record in read_records(source, [(column, "--column")]):
            text = record.get_text(column, "--column")
            # A cell is one sentence, however it is wrapped. A JSON string can be a document, with one on each line.
            for line in [text] if source.delimiter else text.split("\n"):
                yield record.line_number, " ".join(re.split(r"[\r\n]+", line))
    elif description := _describe_columns(source):
        raise UserError(f"{description}; select the text with --column NAME, or pass --format text if it is prose")


def _describe_columns(source: Input) -> str | None:
    """Describe the start of a table or of JSON for an error message; return None if it is empty."""
    if source.delimiter:
        for row in split_rows(source.lines, source.delimiter):
            names = format_column_names(row.cells)
            return f"{source.path}:{row.line_number}: found a table whose header (its first row) is {names}"
        return None
    try:
        for record in read_records(source):
            return f"{record.location}: found JSON with the keys {format_column_names(record.names)}"
    except UserError as error:
        raise UserError(f"{error}; pass --format text if it is prose") from None
    return None


def _parse_plain_text(path: Path, lines: NumberedLines, heads: HeadPolicy) -> Iterator[Sentence]:
    for number, line in lines:
        if not (words := split_words(line)):
            continue
        if heads == "required":
            raise UserError(f"{path}:{number}: plain text has no trees; create CoNLL-U with `python -m preprocess`")
        check_sentence_length(words, f"{path}:{number}")
        yield Sentence(words, line_number=number)


def _split_blocks(lines: NumberedLines) -> Iterator[tuple[int, list[str]]]:
    """Yield each block of consecutive non-blank lines, with the number of its first line."""
    for is_blank, group in groupby(lines, key=lambda numbered_line: not numbered_line[1].strip()):
        if not is_blank:
            block = list(group)
            yield block[0][0], [line for _, line in block]


def _convert_conllu_plus(path: Path, lines: NumberedLines) -> Iterator[tuple[int, str]]:
    """Convert the rows after a `# global.columns` comment to the ten standard columns."""
    names: list[str] = []
    word_id = 0  # for a file without an ID column
    for number, line in lines:
        if match := GLOBAL_COLUMNS.match(line):
            names = match[1].lower().split()
            if "form" not in names:
                raise UserError(f"{path}:{number}: global.columns is {match[1].strip()!r}; expected a FORM column")
        elif not line.strip():
            word_id = 0
        elif names and not (line.startswith("#") and (names[0] == "id" or line.count("\t") + 1 != len(names))):
            cells, word_id = line.split("\t"), word_id + 1
            if len(cells) != len(names):
                cause = f"found {len(cells)} tab-separated columns, expected the {len(names)} of global.columns"
                raise UserError(f"{path}:{number}: {cause}")
            values = {"id": str(word_id)} | dict(zip(names, cells, strict=True))
            line = "\t".join(values.get(name, "_") for name in DEFAULT_FIELDS)
        yield number, line


def _require_words(path: Path, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
    """Yield `sentences`, unless every FORM is `_`, as in a treebank that is distributed without its text."""
    wordless: list[Sentence] = []
    for sentence in sentences:
        if set(sentence.words) != {"_"}:
            yield from (*wordless, sentence)
            yield from sentences
            return
        wordless.append(sentence)
        if len(wordless) == _MAX_WORDLESS_SENTENCES:
            break
    if (word_count := sum(len(sentence.words) for sentence in wordless)) > 1:
        cause = f"the file has no words: its first {word_count:,} FORMs are all '_'"
        raise UserError(
            f"{path}:{wordless[0].line_number}: {cause}; merge in the text, as the treebank's README describes"
        )

    yield from wordless


def _parse_conllu(path: Path, lines: NumberedLines, heads: HeadPolicy) -> Iterator[Sentence]:
    first_headless_line = None
    for start, block in _split_blocks(_convert_conllu_plus(path, lines)):
        sentence, head_column = _parse_block(path, start, block)
        if not sentence.words or block[-1] == EMPTY_SENTENCE_ROW:
            continue
        check_sentence_length(sentence.words, f"{path}:{start}")
        if heads == "optional" and set(head_column) == {"_"}:
            first_headless_line = first_headless_line or start + sentence.word_lines[0]
        elif heads != "ignore":
            if first_headless_line:
                raise TreeError(f"{path}:{first_headless_line}: the head is missing, but later sentences have heads")
            heads = "required"
            sentence.heads = _parse_heads(path, [start + line for line in sentence.word_lines], head_column)
        yield sentence


def _parse_block(path: Path, start: int, block: list[str]) -> tuple[Sentence, list[str]]:
    sentence, head_column = Sentence([], lines=block, line_number=start), []
    for number, line in enumerate(block, start):
        if line.startswith("#"):
            continue
        if (column_count := line.count("\t") + 1) != COLUMN_COUNT:
            if len(line.split()) >= COLUMN_COUNT > column_count and line[0].isdigit():
                raise UserError(f"{path}:{number}: columns are separated by spaces, expected tabs")
            advice = "name any other layout in a first line such as `# global.columns = ID FORM HEAD`"
            raise UserError(f"{path}:{number}: found {column_count} columns, expected {COLUMN_COUNT}; {advice}")
        token = parse_line(line, _FIELDS, _FIELD_PARSERS)
        expected_id = len(sentence.words) + 1
        if token["id"] != str(expected_id):
            if _RANGE_OR_EMPTY_NODE.fullmatch(token["id"]):
                continue
            hint = "; is a blank line missing?" if token["id"] == "1" else ""
            raise UserError(f"{path}:{number}: word id is {token['id']!r}, expected {expected_id}{hint}")
        if not token["form"]:
            raise UserError(f"{path}:{number}: the FORM column is empty")
        sentence.words.append(normalise_unicode(token["form"]))
        sentence.word_lines.append(number - start)
        head_column.append(token["head"])
    return sentence, head_column


def _parse_heads(path: Path, line_numbers: list[int], column: list[str]) -> list[int]:
    for number, head in zip(line_numbers, column, strict=True):
        if not head.isdecimal() or len(head) > 9:
            cause = "is missing" if head in ("", "_") else f"{head[:20]!r} is not a non-negative integer"
            raise TreeError(f"{path}:{number}: the head {cause}")
    heads = [int(head) for head in column]
    if tree_error := find_tree_error(heads):
        word_index, cause = tree_error
        raise TreeError(f"{path}:{line_numbers[word_index]}: {cause}")
    return heads


def convert_sentence(text: Text) -> Sentence:
    """Convert a space-separated string or a sequence of words to a `Sentence`; return a `Sentence` unchanged."""
    if isinstance(text, Sentence):
        return text
    if isinstance(text, str):
        words = split_words(text.removeprefix(BYTE_ORDER_MARK))
    else:  # `line.split(" ")` leaves the newline, and empty strings
        words = [stripped for word in text if (stripped := normalise_unicode(word).strip(" \t\r\n"))]
    check_sentence_length(words, "the input")
    return Sentence(words)


def convert_sentences(texts: Iterable[Text]) -> Iterator[Sentence]:
    """Apply `convert_sentence` to each of `texts`.

    Raises:
        TypeError: `texts` is a single string.
        UserError: `texts` is an open file that is not plain text.
    """
    if isinstance(texts, str):
        raise TypeError("expected a list of sentences, not one string")
    if isinstance(texts, io.TextIOBase):
        # Without a name, the contents alone decide.
        source = classify_lines(STDIN, enumerate(texts, 1))
        if source.format != "text":
            advice = "pass `read_sentences(path, input_format=InputFormat(...))`, or a list of lines if it is prose"
            raise UserError(f"{getattr(texts, 'name', 'the input')}: the format is {source.format}, not text; {advice}")
        texts = (line for _, line in source.lines)
    return map(convert_sentence, texts)
