"""The rows of a table and the objects of a JSON file, read alike."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from lmcore.data.formats import Input
from lmcore.data.lines import NumberedLines, strip_lines
from lmcore.data.tables import find_column, parse_table
from lmcore.data.vocabulary import join_words
from lmcore.errors import UserError

_SEPARATORS = re.compile(r"[\s,]*")
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can escape one, but UTF-8 cannot encode it


@dataclass(frozen=True)
class Record:
    """The `values` of the row or object that starts at `line_number` of `path`, and their column names or keys."""

    path: Path
    line_number: int
    names: Sequence[str]
    values: Sequence[Any]

    @property
    def location(self) -> str:
        """The prefix of an error message: `path:line_number`."""
        return f"{self.path}:{self.line_number}"

    def get_text(self, name: str, option: str) -> str:
        """Return the string named `name`, the value of `option`. Null is empty, and a list of tokens is joined.

        Raises:
            UserError: There is no such name, or its value is not text.
        """
        value = self.values[find_column(self.names, name, option, self.location)]
        if isinstance(value, list) and all(isinstance(token, str) for token in value):
            value = join_words(token.strip(" ") for token in value)
        if value is not None and (not isinstance(value, str) or _SURROGATE.search(value)):
            raise UserError(f"{self.location}: {name!r} is {ascii(value)[:40]}, expected text; check {option}")
        return value or ""

    def get_label(self, name: str) -> str:
        """Return the value named `name` as a string, which is empty if the value is missing or null."""
        value = next((v for key, v in zip(self.names, self.values, strict=True) if key.strip() == name), None)
        return "" if value is None else _SURROGATE.sub("\ufffd", str(value).strip())


def read_records(source: Input, required: Sequence[tuple[str, str]] = ()) -> Iterator[Record]:
    """Yield the records of a table or of JSON. Only JSON that is not JSON Lines is held in memory.

    Args:
        source: The file. A table's rows of empty cells are skipped.
        required: The (column name, option) pairs that are checked against a table's header.
    """
    if source.delimiter:
        rows = parse_table(source.path, source.lines, source.delimiter)
        header = next(rows)
        for name, option in required:
            find_column(header.cells, name, option, f"{source.path}:{header.line_number}")
        for row in rows:
            if "".join(row.cells).strip():
                yield Record(source.path, row.line_number, header.cells, row.cells)
        return
    for number, value in _parse_json(source.path, strip_lines(source.lines)):
        if not isinstance(value, dict):
            cause = f"found {ascii(value)[:40]}, expected a JSON object"
            raise UserError(f"{source.path}:{number}: {cause}; use an object on each line, or an array of objects")
        yield Record(source.path, number, list(value), list(value.values()))


def _parse_json(path: Path, lines: NumberedLines) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value, or each element of a top-level array, with the number of its first line."""
    remaining, is_json_lines = iter(lines), False
    for number, line in remaining:
        if not (text := line.strip()):
            continue
        is_json_lines = is_json_lines or (text.startswith("{") and text.endswith("}"))
        if not is_json_lines:
            text = "\n".join(chain([text], (line for _, line in remaining))).rstrip()
        yield from _decode_values(path, number, text)


def _decode_values(path: Path, first_line_number: int, text: str) -> Iterator[tuple[int, Any]]:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    decoder, number, start, end = json.JSONDecoder(), first_line_number, 0, 0
    while (match := _SEPARATORS.match(text, end)) and match.end() < len(text):
        number += text.count("\n", start, match.end())
        start = match.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"invalid JSON at {text[error.pos : error.pos + 20]!r}: {error.msg}"
            raise UserError(f"{path}:{first_line_number + error.lineno - 1}: {cause}") from None
        except ValueError, RecursionError:
            raise UserError(f"{path}:{number}: the JSON is nested too deeply, or a number is too long") from None
        yield number, value
