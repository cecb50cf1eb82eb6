import re

import pytest

from lmcore.data.formula import Formula, Reference
from lmcore.errors import UserError

SURPRISALS = {Reference(1, "a"): 3.0, Reference(12, "no-gap_2"): 5.0, Reference(None, "a"): 8.0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(1;%a%) < (12;%no-gap_2%)", True),
        ("(1;%a%)>(12;%no-gap_2%)", False),
        ("(1;%a%) < (1;%a%)", False),
        ("(1;%a%) > (1;%a%)", False),
        (" ( 1 ; %a% ) = 3 \n", True),
        ("(*;%a%) = (1;%a%) + (12;%no-gap_2%)", True),
        ("((1;%a%)) < [(12;%no-gap_2%)]", True),
        ("0 = 0.0009", True),
        ("0 = 0.0011", False),
        ("1000.01 = 1e3", True),
        ("1000.012 = 1e3", False),
        ("5 - 2 - 1 = 2", True),
        ("5 - 2 + 1 = 4", True),
        ("5 - [2 - 1] = 4", True),
        ("5 - (2 + 1) = 2", True),
        ("1 + 2 > 2.5", True),
        ("2.5 > 1 + 2", False),
        ("-1 + 2 = 1", True),
        ("1 - -.5 = +1.5", True),
        ("-[1 + 2] < -(1;%a%)", False),
        ("1 < 2 & 2 < 3", True),
        ("1 < 2 & 3 < 2", False),
        ("2 < 1 | 2 < 3", True),
        ("2 < 1 | 3 < 2", False),
        ("1 < 2 | 1 < 2 & 2 < 1", False),
        ("1 < 2 | [1 < 2 & 2 < 1]", True),
        ("2 < 1 & 1 < 2 | 1 < 2", True),
        pytest.param("1+" * 5000 + "1 = 5001", True, id="long"),
    ],
)
def test_formula_has_expected_truth_value(text, expected):
    assert Formula.parse(text, "suite.json").evaluate(SURPRISALS) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end at character 1"),
        ("1 <", "found the end at character 4"),
        ("1 + 2", "expected <, > or ="),
        ("[1 < 2)", "found ')' at character 7 of the formula; expected an operator or ']'"),
        ("1 < 2]", "found ']' at character 6"),
        ("1 <= 2", "found '= 2' at character 4"),
        ("(1;a) < 2", "found ';a) < 2' at character 3"),
        ("2 * 3 > 1", "found '* 3 > 1'"),
        ("len('a') > 0", "at character 1 "),
        ("1 < 2 < 3", "'<' at character 7 of the formula has a comparison as an operand; expected a number"),
        ("1 & 2 < 3", "'&' at character 3 of the formula has a number as an operand; expected a comparison"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_formula_rejects_malformed_text(text, message):
    with pytest.raises(UserError, match=f"^suite.json: .*{re.escape(message)}"):
        Formula.parse(text, "suite.json")
