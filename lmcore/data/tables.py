"""CSV and TSV tables, as R, pandas and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

from lmcore.data.lines import BYTE_ORDER_MARK, NumberedLines
from lmcore.errors import UserError

MAX_ROW_LINE_COUNT = 200  # bounds the lookahead for a closing quote
_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class Row:
    """A row of a table.

    Attributes:
        line_number: The one-based number of its first line.
        cells: The values, unquoted and otherwise unchanged.
        source: Its text in the file, including the line terminator.
    """

    line_number: int
    cells: list[str]
    source: str


@dataclass(frozen=True)
class Table:
    """A table with a header. Every row has one cell for each name in `header.cells`; row names have the name ""."""

    path: Path
    delimiter: str
    header: Row
    rows: list[Row]

    def get_column(self, name: str, option: str = "--column") -> list[str]:
        """Return the cells of the column `name`; raise a `UserError` that names `option` unless there is just one."""
        index = find_column(self.header.cells, name, option, f"{self.path}:{self.header.line_number}")
        return [row.cells[index] for row in self.rows]

    def require_new_columns(self, names: Sequence[str]) -> None:
        """Raise `UserError` if the header has any of `names`."""
        for name in names:
            if name in map(str.strip, self.header.cells):
                cause = f"the column {name!r} already exists, and the output adds one of that name; rename it"
                raise UserError(f"{self.path}:{self.header.line_number}: {cause}")

    def write_with_columns(self, stream: TextIO, columns: Mapping[str, Sequence[float | None]]) -> None:
        """Write each row's source text, followed by its value in each of `columns`. None is an empty cell."""
        self.require_new_columns(list(columns))
        terminator = self.header.source[len(self.header.source.rstrip("\r\n")) :] or "\n"
        for row, *values in chain([(self.header, *columns)], zip(self.rows, *columns.values(), strict=True)):
            cells = ["" if value is None else str(value) for value in values]
            stream.write(self.delimiter.join([row.source.rstrip("\r\n"), *cells]) + terminator)


def format_column_names(names: Sequence[str]) -> str:
    """Format the first few of `names` for a one-line message."""
    listed = ", ".join(repr(name[:40]) for name in names[:_MAX_LISTED_COLUMNS])
    return (listed or "no names") + (", ..." if len(names) > _MAX_LISTED_COLUMNS else "")


def find_column(names: Sequence[str], name: str, option: str, location: str) -> int:
    """Return the index of `name` in `names`, ignoring padding.

    Raises:
        UserError: `name`, the value of `option`, is missing or repeated. The message starts with `location`.
    """
    indices = [index for index, candidate in enumerate(names) if candidate.strip() == name.strip()]
    if len(indices) > 1:
        raise UserError(f"{location}: {len(indices)} columns are named {name!r}; rename all but one")
    if not indices:
        # No near match is suggested: that of sentence_good can be bad_sentence.
        cause = f"found no {name!r} among {format_column_names(names)}"
        raise UserError(f"{location}: {cause}; select one with {option}")
    return indices[0]


def split_rows(lines: NumberedLines, delimiter: str) -> Iterator[Row]:
    """Yield the rows of verbatim `lines`, except blank lines. The rows may differ in length.

    A row whose quotes are not valid CSV quoting has literal quotes, as in a TSV that was written without quoting.
    """
    remaining = iter(lines)
    pending: list[tuple[int, str]] = []  # the lines that were read ahead, starting with the current row's first
    width = 0  # of the previous row

    def read_ahead() -> Iterator[str]:
        for index in range(MAX_ROW_LINE_COUNT):
            if index == len(pending):
                if (line := next(remaining, None)) is None:
                    return
                pending.append(line)
            yield pending[index][1].removeprefix(BYTE_ORDER_MARK)

    while (first_line := next(read_ahead(), None)) is not None:
        cells, line_count = first_line.rstrip("\r\n").split(delimiter), 1
        if '"' in first_line or delimiter == " ":
            reader = csv.reader(read_ahead(), delimiter=delimiter, strict=True, skipinitialspace=delimiter == " ")
            try:
                unquoted_cells = next(reader)
            except csv.Error:
                pass
            else:
                # In a TSV without quoting, two literal quotes can enclose the tabs of complete rows.
                is_complete = all(line.count("\t") + 1 == width for _, line in pending[: reader.line_num])
                if not (delimiter == "\t" and is_complete and any("\t" in cell for cell in unquoted_cells)):
                    cells, line_count = unquoted_cells, reader.line_num
        if first_line.strip() or (delimiter != " " and delimiter in first_line):
            yield Row(pending[0][0], cells, "".join(line for _, line in pending[:line_count]))
            width = len(cells)
        del pending[:line_count]


def parse_table(path: Path, lines: NumberedLines, delimiter: str) -> Iterator[Row]:
    """Yield the header, and then each row, of the verbatim `lines` of `path`, all with the same number of cells.

    Raises:
        UserError: There is no header, or a row has another number of cells.
    """
    rows = (row for row in split_rows(lines, delimiter) if not re.fullmatch(r"\ufeff?sep=.\s*", row.source))
    if (header := next((row for row in rows if "".join(row.cells).strip()), None)) is None:
        raise UserError(f"{path}: the file is empty; expected a table with a header")
    first_row = next(rows, None)
    if first_row and _has_row_name(first_row, header, delimiter):
        header = Row(header.line_number, ["", *header.cells], header.source)
    yield header
    for row in chain([first_row] if first_row else [], rows):
        if len(row.cells) == len(header.cells):
            yield row
        elif "".join(row.cells).strip():
            expected = f"expected {len(header.cells)} as in the header on line {header.line_number}"
            advice = f"start the file with its header, and quote each cell that contains {delimiter!r} or '\"'"
            raise UserError(f"{path}:{row.line_number}: found {len(row.cells)} cells, {expected}; {advice}")


def _has_row_name(row: Row, header: Row, delimiter: str) -> bool:
    """Return whether `row` starts with a row name, for which R's write.table has no cell in the header."""
    if len(row.cells) != len(header.cells) + 1:
        return False
    if header.source.startswith('"') and row.source.startswith('"'):
        return not row.source.rstrip("\r\n").endswith(delimiter)
    return delimiter == "\t" and row.cells[0].isdecimal() and bool(row.cells[-1])
