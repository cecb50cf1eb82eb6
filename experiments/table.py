"""A table of results that renders as Markdown, CSV and booktabs LaTeX."""

import io
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.markdown import format_markdown_table
from lmcore.data.writer import write_delimited

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # at the start of a row, these are arguments of `\\`
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"'": r"\textquotesingle{}", "−": "$-$", "±": r"$\pm$"}
    | {chr(code): " " for code in (*range(32), 127)}
)
_WRAP_LENGTH = 60  # a LaTeX column with a longer cell is wrapped


@dataclass(frozen=True)
class Number:
    """A numeric cell. In CSV it is a plain number, and its deviation and interval have columns of their own.

    Attributes:
        value: None if it is missing.
        spec: The format specification of all its numbers.
        unit: A suffix of `value`, such as `%`.
        deviation: The standard deviation.
        interval: The bounds of a confidence interval.
    """

    value: float | None
    spec: str = ".1f"
    unit: str = ""
    deviation: float | None = None
    interval: tuple[float, float] | None = None

    @classmethod
    def from_samples(cls, values: Sequence[float], spec: str = ".1f") -> Number:
        """Create the mean of `values`, with their standard deviation if there are several."""
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values) if values else None, spec, deviation=deviation)

    def __str__(self) -> str:
        if self.value is None:
            return "–"
        text = f"{self.value:{self.spec}}{self.unit}"
        if self.deviation is not None:
            text += f" ± {self.deviation:{self.spec.removeprefix('+')}}"
        if self.interval:
            text += f" ({self.interval[0]:{self.spec}} to {self.interval[1]:{self.spec}})"
        return text

    def format_fields(self) -> dict[str, str]:
        """Return the CSV fields that have a value, by the suffix of their column name."""
        low, high = self.interval or (None, None)
        fields = {"": self.value, " sd": self.deviation, " low": low, " high": high}
        spec = re.sub("[+,]", "", self.spec)
        return {suffix: format(value, spec) for suffix, value in fields.items() if value is not None}


MISSING_CELL = Number(None)


@dataclass(frozen=True)
class Table:
    """A table whose string cells stay literal text in every format.

    Attributes:
        name: The stem of its files.
        header: The column names.
        rows: Cells that are strings, integers, floats or `Number`s.
    """

    name: str
    header: Sequence[object]
    rows: Sequence[Sequence[object]]

    @classmethod
    def from_records(cls, name: str, records: Sequence[Mapping[str, object]]) -> Table:
        """Create a table with a row for each of `records`, and a column for each key that any of them has."""
        header = list(dict.fromkeys(key for record in records for key in record))
        return cls(name, header, [[record.get(key, MISSING_CELL) for key in header] for record in records])

    def format_markdown(self) -> str:
        """Format the table as Markdown, without a final newline."""
        return format_markdown_table(self.header, self.rows)

    def format_csv(self) -> str:
        """Format the table as CSV, in which a missing value is an empty field."""
        columns: list[list[object]] = []
        for index, name in enumerate(self.header):
            cells: list[dict[str, Any]] = [
                cell.format_fields() if isinstance(cell := row[index], Number) else {"": cell} for row in self.rows
            ]
            for suffix in dict.fromkeys(["", *(suffix for fields in cells for suffix in fields)]):
                columns.append([f"{name}{suffix}", *(fields.get(suffix, "") for fields in cells)])
        stream = io.StringIO()
        write_delimited(stream, zip(*columns, strict=True))
        return stream.getvalue()

    def format_latex(self) -> str:
        """Format the table as a `tabular` environment, for a document that loads booktabs."""
        alignment = "".join(_choose_alignment([row[index] for row in self.rows]) for index in range(len(self.header)))
        header, *rows = (" & ".join(map(_format_latex_cell, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


def _choose_alignment(cells: Sequence[object]) -> str:
    if not (lengths := [len(cell) for cell in cells if isinstance(cell, str)]):
        return "r"
    return r"p{0.5\linewidth}" if max(lengths) > _WRAP_LENGTH else "l"


def _format_latex_cell(cell: object) -> str:
    text = str(cell).translate(_LATEX_ESCAPES)
    if isinstance(cell, Number):
        return text.replace("-", "$-$")
    return re.sub(r"([-,])(?=\1)", r"\1{}", text)  # `--` and `,,` are ligatures
