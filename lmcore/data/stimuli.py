"""Stimulus tables: rows of words or regions, grouped into texts."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lmcore.data.tables import Table, find_column
from lmcore.errors import UserError

_DECIMAL_COMMA = re.compile(r",(?=\d{1,2}$)")  # before three digits, a comma may separate thousands


@dataclass(frozen=True)
class StimulusColumns:
    """The options --column, --group and --order.

    Attributes:
        text: The column of raw text.
        group: Rows that agree in these columns are one text. Without any, each row is a text.
        order: The column of numbers that orders the rows of a text. None keeps the table's order.
    """

    text: str
    group: Sequence[str] = ()
    order: str | None = None

    def __post_init__(self) -> None:
        if self.order is not None and not self.group:
            raise UserError(f"--order {self.order} requires --group, without which each row is a separate text")


@dataclass(frozen=True)
class Stimuli:
    """The texts of a table.

    Attributes:
        names: The table's column names.
        header_location: The prefix of an error message about `names`.
        regions: The raw text of each row.
        locations: The prefix of an error message about each row.
        texts: The row indices of each text in reading order. Texts are in the order of their first rows.
    """

    names: Sequence[str]
    header_location: str
    regions: list[str]
    locations: list[str]
    texts: list[list[int]]

    @classmethod
    def from_table(cls, table: Table, columns: StimulusColumns) -> Stimuli:
        """Group the rows of `table`; raise `UserError` if `columns` or a cell is invalid."""
        names, header_location = table.header.cells, f"{table.path}:{table.header.line_number}"
        rows = [row.cells for row in table.rows]
        if table.header.source.startswith('"'):  # R quotes the header and every string, but not the missing value NA
            rows = [
                ["" if cell == "NA" and '"NA"' not in row.source else cell for cell in row.cells] for row in table.rows
            ]
        locations = [f"{table.path}:{row.line_number}" for row in table.rows]
        return cls._group_rows(names, header_location, rows, locations, columns)

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]], columns: StimulusColumns) -> Stimuli:
        """Group `records`, as `from_table` does. None, NaN and a missing key are empty cells."""
        if not all(isinstance(record, Mapping) for record in records):
            raise TypeError("table must be a path, a DataFrame, or an iterable of mappings from column names to cells")
        if not records:
            raise UserError("table: found no rows; expected at least 1")
        keys = list(dict.fromkeys(key for record in records for key in record))
        rows = [[_format_cell(record.get(key)) for key in keys] for record in records]
        locations = [f"table[{index}]" for index in range(len(rows))]
        return cls._group_rows(list(map(str, keys)), "table", rows, locations, columns)

    @classmethod
    def _group_rows(
        cls,
        names: Sequence[str],
        header_location: str,
        rows: Sequence[Sequence[str]],
        locations: list[str],
        columns: StimulusColumns,
    ) -> Stimuli:
        def get_cells(name: str, option: str) -> list[str]:
            index = find_column(names, name, option, header_location)
            return [row[index].strip() for row in rows]

        regions = get_cells(columns.text, "--column")
        group_cells = [get_cells(name, "--group") for name in columns.group]
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, region in enumerate(regions):
            key = tuple(unicodedata.normalize("NFKC", cells[index]) for cells in group_cells)
            if key and region and not any(key):
                cause = f"the --group cell {columns.group[0]!r} is empty"
                raise UserError(f"{locations[index]}: {cause}; repeat the group's value in each of its rows")
            groups[key or index].append(index)
        texts = list(groups.values())
        if columns.order is not None:
            order_cells = get_cells(columns.order, "--order")
            texts = [
                _sort_rows([index for index in text if regions[index] or order_cells[index]], order_cells, locations)
                for text in texts
            ]
        if not any(regions):
            raise UserError(f"{header_location}: the column {columns.text!r} has no text; check --column")
        return cls(names, header_location, regions, locations, texts)


def _format_cell(value: Any) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def _sort_rows(indices: Sequence[int], order_cells: Sequence[str], locations: Sequence[str]) -> list[int]:
    """Sort the row `indices` of one text by the numbers in `order_cells`, which must be distinct."""
    index_by_number: dict[float, int] = {}
    for index in indices:
        cell = order_cells[index]
        try:
            number = float(_DECIMAL_COMMA.sub(".", cell))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise UserError(f"{locations[index]}: the --order cell is {cell[:40]!r}; expected a number such as 12")
        if (first := index_by_number.setdefault(number, index)) != index:
            cause = f"the --order value {cell[:40]!r} repeats that of {locations[first]} in the same group"
            raise UserError(f"{locations[index]}: {cause}; add the column that distinguishes them to --group")
    return [index_by_number[number] for number in sorted(index_by_number)]
