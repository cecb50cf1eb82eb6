"""The one decision on an input's format, from the user's options, the file's name and its first lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from lmcore.data.lines import STDIN, NumberedLines, get_format_suffix, read_verbatim_lines, strip_lines
from lmcore.data.tables import Table, parse_table, split_rows
from lmcore.errors import UserError

FORMATS = ("text", "conllu", "csv", "tsv", "json")
SUFFIX_FORMATS = {
    **dict.fromkeys((".conllu", ".conll", ".conllup", ".cupt"), "conllu"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".csv": "csv",
    ".tsv": "tsv",
}
SAMPLE_LINE_COUNT = 200  # not counting blank lines
SAMPLE_CHARACTER_COUNT = 200_000
DELIMITERS = "\t,;| "

# An id, and then either a HEAD in the seventh of ten columns, or six or more columns of which one is `_`.
CONLL_ROW = re.compile(r"\d+([-.]\d+)?((\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}|(?=.*\t_(\t|$))(\t[^\t]*){5,})")
GLOBAL_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
_CONLLU_COMMENT = re.compile(r"# (sent_id|text|newdoc id) = ")
# A quote that is attached to its key or string: tokenised text has a space there.
_JSON_START = re.compile(r"""[\s\[]*+\{\s*+["'][^\s"'][^"'\n]*+["']\s*+:|\s*+\[[\s\[]*+"[^\s"]""")
# Commas and semicolons within a word of prose: those of a number, and of an XML entity as Moses writes them.
_WORD_WITH_DELIMITER = re.compile(r"(?<!\S)[^\w\s,]?\d++(,\d++)++(?=[^\s,]*+(\s|,\s|$))|&#?\w++;")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?|NA")
_TAG = re.compile(r"(NN|VB|JJ|RB|PRP)[A-Z$]?|DT|IN|ADJ|AD[PV]|AUX|DET|NOUN|PRON|PROPN|PUNCT|VERB|O|[BI]-[A-Z]+")
_COLUMN_NAME = re.compile(r"([^\W\d][\w.:()-]*( [\w:()-]+){0,2})?")
_COMMON_COLUMN_NAME = re.compile(
    r"(?i)(.*[_. ])?(id|uid|item|cond|condition|zone|region|label|tag|pos|good|bad|sentence|stimulus|text|token|word)"
    r"([_.].*|\d*)"
)


@dataclass(frozen=True)
class InputFormat:
    """The options --format and --column.

    Attributes:
        format: One of `FORMATS`; None detects it. "json" is JSON Lines or an array of objects.
        column: The column of a table, or the key of JSON objects, that has the text.
    """

    format: str | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise UserError(f"--format is {self.format!r}; expected one of {', '.join(FORMATS)}")
        if self.column is not None and self.format in ("text", "conllu"):
            raise UserError(f"--column selects from a table or JSON, so it cannot be used with --format {self.format}")


AUTOMATIC = InputFormat()


@dataclass(frozen=True)
class Input:
    """An open file.

    Attributes:
        path: Its name.
        format: One of `FORMATS`.
        delimiter: The delimiter of a table; otherwise empty.
        lines: All its verbatim lines, which can be iterated once.
    """

    path: Path
    format: str
    delimiter: str
    lines: Iterator[tuple[int, str]]


def open_input(path: Path, format_name: str | None = None, expects_columns: bool = False) -> Input:
    """Open `path`, and decide its format as `classify_lines` does."""
    return classify_lines(path, read_verbatim_lines(path), format_name, expects_columns)


def classify_lines(
    path: Path, lines: NumberedLines, format_name: str | None = None, expects_columns: bool = False
) -> Input:
    """Decide the format of `lines` from a bounded sample.

    Args:
        path: The name of the file, whose suffix is used if it is in `SUFFIX_FORMATS`.
        lines: Its verbatim lines.
        format_name: The format that the user specified, if any.
        expects_columns: Whether the caller selects columns, so that what would be plain text is a table.
    """
    remaining = iter(lines)
    sample = _read_sample(remaining)
    texts = [line for _, line in strip_lines(sample) if line.strip()]
    delimiter = ""
    if format_name is None:
        format_name = SUFFIX_FORMATS.get(get_format_suffix(path))
        if format_name in ("csv", "tsv"):
            format_name = "text" if not expects_columns and _is_sentence_list(texts) else "csv"
        elif format_name is None and not (format_name := _detect_syntax(path, texts)):
            delimiter = next((d for d in DELIMITERS if _is_table(sample, d)), "")
            format_name = "csv" if delimiter or expects_columns else "text"
    if format_name in ("csv", "tsv"):
        delimiter = "\t" if format_name == "tsv" else delimiter or _select_delimiter(path, sample)
        format_name = "tsv" if delimiter == "\t" else "csv"
    return Input(path, format_name, delimiter, chain(sample, remaining))


def read_table(path: Path, format_name: str | None = None) -> Table:
    """Read the CSV or TSV file at `path`; raise `UserError` if it is malformed or has another format."""
    source = open_input(path, format_name, expects_columns=True)
    if not source.delimiter:
        advice = ", or --format json for JSON from a pipe" if source.format == "json" and not path.is_file() else ""
        raise UserError(f"{path}:1: the format is {source.format}; expected a CSV or TSV table with a header{advice}")
    header, *rows = parse_table(path, source.lines, source.delimiter)
    return Table(path, source.delimiter, header, rows)


def _read_sample(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    sample, line_count, character_count = [], 0, 0
    for number, line in lines:
        sample.append((number, line))
        line_count += bool(line.strip())
        character_count += len(line)
        if line_count >= SAMPLE_LINE_COUNT or character_count >= SAMPLE_CHARACTER_COUNT:
            break
    return sample


def _detect_syntax(path: Path, texts: Sequence[str]) -> str | None:
    """Return "json" or "conllu" if the non-blank lines `texts` start with the syntax of that format."""
    if not texts:
        return None
    uncommented = [text for text in texts if not text.startswith(("#", "//", "```"))]
    if _JSON_START.match("\n".join(uncommented)) and uncommented[0].rstrip()[-1] in "{}[],":
        return "json"
    if GLOBAL_COLUMNS.match(texts[0]):
        return "conllu"
    first_row = next((text for text in texts if not text.startswith("#")), "")
    if CONLL_ROW.fullmatch(first_row) or _CONLLU_COMMENT.match(texts[0]):
        # A pipe has no name to go by. In a file that is named as plain text, the reader of plain text rejects the row.
        return "conllu" if path == STDIN or not path.is_file() else "text"
    return None


def _is_sentence_list(texts: Sequence[str]) -> bool:
    """Return whether `texts`, from a file that is named as a table, has no header, no delimiters and no quoting."""
    has_cells = any(re.search(r'\t|\S[,;|]|^"\S', text) for text in texts)
    return not has_cells and not (texts and len(texts[0].split()) < 3)


def _select_delimiter(path: Path, sample: NumberedLines) -> str:
    """Return the delimiter that splits the header, and gives the most rows its width or one more for row names."""

    def rank_delimiter(delimiter: str) -> tuple[int, int]:
        widths = [len(row.cells) for row in split_rows(sample, delimiter)]
        if not widths or widths[0] == 1:
            return 0, 0
        return sum(width - widths[0] in (0, 1) for width in widths), widths[0] if delimiter != "\t" else 1 << 30

    delimiter = max(DELIMITERS.strip(" "), key=rank_delimiter)
    if rank_delimiter(delimiter)[0]:
        return delimiter
    if _is_table(sample, " "):
        return " "
    return "," if get_format_suffix(path) == ".csv" else "\t"  # a single column


def _is_table(sample: NumberedLines, delimiter: str) -> bool:
    """Return whether most rows of `sample` have the same number of cells, and those do not read as sentences."""
    lines = [
        (number, _WORD_WITH_DELIMITER.sub("0", line) if " " in line or "\t" in line else line)
        for number, line in sample
        if not line.startswith("#") and len(line) < SAMPLE_CHARACTER_COUNT
    ]
    all_rows = [row.cells for row in split_rows(lines, delimiter)]
    if len(all_rows) < 2:
        return False
    if delimiter == "\t" and all_rows[0] in (["sentence"], ["text"]):
        return True
    widths = Counter(len(cells) for cells in all_rows)
    width = max(widths, key=lambda width: (widths[width], width))
    if len(all_rows[0]) == width - 1 and any(map(_COMMON_COLUMN_NAME.fullmatch, all_rows[0])):
        all_rows[0] = ["", *all_rows[0]]  # R's row names
    rows = [cells for cells in all_rows if len(cells) == width]
    is_rectangular = len(rows) > max(1, len(all_rows) * (0.9 if delimiter == " " else 0.5))
    return is_rectangular and _has_table_columns(rows, delimiter)


def _has_table_columns(rows: Sequence[Sequence[str]], delimiter: str) -> bool:
    """Return whether `rows` of equal length are records, as opposed to sentences that happen to split alike."""
    columns = [cells for column in zip(*rows, strict=True) if any(cells := [cell.strip() for cell in column])]
    if len(columns) < 2:
        return False
    names = [column[0] for column in columns]
    has_header = all(map(_COLUMN_NAME.fullmatch, names))
    common_name_share = (
        has_header * sum(not name or bool(_COMMON_COLUMN_NAME.fullmatch(name)) for name in names) / len(names)
    )
    # Under a header, a single number is too little evidence.
    has_numbers = (len(rows) > 2 or not has_header or common_name_share > 0) and any(
        all(map(_NUMBER.fullmatch, column[has_header:])) for column in columns
    )
    has_tags = any(2 * sum(map(bool, map(_TAG.fullmatch, values))) > len(values) > 1 for values in map(set, columns))
    has_phrases = any(" " in cell for column in columns for cell in column)
    if delimiter == " ":
        has_placeholders = any(set(column) == {"_"} for column in columns)
        return has_tags or (has_numbers and (has_placeholders or common_name_share >= 0.5))
    if delimiter == "\t":
        if common_name_share >= 0.5 or has_tags:
            return True
        if 2 * sum(cell in (".", "?", "!") for cell in columns[-1]) > len(rows):
            return False  # tab-separated words
        return has_numbers or has_phrases or (len(columns) == 2 and len(rows) >= 20 and len(set(columns[1])) > 3)
    if common_name_share == 1:
        return True
    if all(any(cell[-1:].isspace() for cell in cells[:-1]) for cells in rows[has_header:]):
        return False  # the delimiter is a token
    if all(any(cell[:1].isspace() for cell in cells[1:]) for cells in rows[has_header:]):
        return has_header and has_numbers  # otherwise the delimiter is punctuation
    if delimiter == "|":  # also joins the factors of a word in Moses
        return has_numbers or common_name_share >= 0.5
    is_attached = not any(cell[:1].isspace() for cells in rows for cell in cells[1:])
    return has_numbers or (is_attached and (has_header or (has_phrases and len(rows) > 4)))
