import pytest

from experiments.table import MISSING_CELL, Number, Table

CHANGE = Number(-32.04, "+.1f", "%", interval=(-32.5, 0.25))
TABLE = Table(
    "t",
    ["run", "n", "change"],
    [["1,000", Number(1000, ","), CHANGE], ["=a()", Number.from_samples([1, 2]), MISSING_CELL]],
)


def test_format_markdown_joins_value_and_uncertainty():
    rows = ["| 1,000 | 1,000 | -32.0% (-32.5 to +0.2) |", "| =a() | 1.5 ± 0.7 | – |"]
    assert TABLE.format_markdown().split("\n")[2:] == rows


def test_format_csv_has_plain_numbers_and_no_formula():
    lines = ["run,n,n sd,change,change low,change high", '"1,000",1000,,-32.0,-32.5,0.2', "'=a(),1.5,0.7,,,"]
    assert TABLE.format_csv().splitlines() == lines


def test_format_latex_uses_booktabs():
    assert TABLE.format_latex().splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"run & n & change \\",
        r"\midrule",
        r"1,000 & 1,000 & $-$32.0\% ($-$32.5 to +0.2) \\",
        r"=a() & 1.5 $\pm$ 0.7 & – \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("a_b & 5% #1 $x$", r"a\_b \& 5\% \#1 \$x\$"),
        ("[1]*\n\n", "{[}1{]}{*}  "),
        ("<UNK> ---", r"\textless{}UNK\textgreater{} -{}-{}-"),
    ],
)
def test_format_latex_escapes_text(text, expected):
    assert Table("t", [text], []).format_latex().splitlines()[2] == expected + r" \\"
