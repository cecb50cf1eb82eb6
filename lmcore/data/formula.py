"""The formulas of SyntaxGym's predictions.

    formula    = comparison {("&" | "|") comparison}
    comparison = sum {("<" | ">" | "=") sum}
    sum        = operand {("+" | "-") operand}
    operand    = number | "(" (digits | "*") ";%" condition "%)" | ("+" | "-") operand
               | "(" formula ")" | "[" formula "]"

The operators of one level associate to the left, so `&` and `|` have equal precedence, as in SyntaxGym.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from lmcore.errors import UserError

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-5, 1e-3  # of `=`, as in numpy.isclose

_TOKEN = re.compile(
    r"\(\s*(?P<region>\d{1,9}|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)|(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)|\S|\Z"
)
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "&": operator.and_,
    "|": operator.or_,
    "<": operator.lt,
    ">": operator.gt,
    "=": lambda left, right: abs(left - right) <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(right),
    "+": operator.add,
    "-": operator.sub,
}
# By increasing precedence: the operators, the type of their operands, and the type of their result.
_LEVELS = (({"&", "|"}, bool, bool), ({"<", ">", "="}, float, bool), ({"+", "-"}, float, float))
_TYPE_NAMES: dict[type, str] = {bool: "comparison", float: "number"}


class Reference(NamedTuple):
    """The summed surprisal of a region in a condition. A `region` of None is the whole sentence."""

    region: int | None
    condition: str


@dataclass(frozen=True)
class Formula:
    """A type-checked formula, as its constants, references and operators in postfix order."""

    instructions: tuple[float | Reference | str, ...]

    @classmethod
    def parse(cls, text: str, location: str) -> Formula:
        """Parse `text`; raise a `UserError` that starts with `location` unless it is a formula with a truth value."""
        parser = _Parser(text, location)
        try:
            result_type = parser.parse_level(0)
        except RecursionError:
            raise UserError(f"{location}: the formula is nested too deeply") from None
        if parser.token[0]:
            parser.reject_token("an operator")
        if result_type is not bool:
            parser.reject_token("<, > or =")
        return cls(tuple(parser.instructions))

    @property
    def references(self) -> list[Reference]:
        """The regions that the formula reads."""
        return [instruction for instruction in self.instructions if isinstance(instruction, Reference)]

    def evaluate(self, surprisals: Mapping[Reference, float]) -> bool:
        """Return whether the formula holds, given the `surprisals` of its `references`."""
        stack: list[Any] = []
        for instruction in self.instructions:
            if isinstance(instruction, str):
                stack[-2:] = [_OPERATORS[instruction](*stack[-2:])]
            else:
                stack.append(surprisals[instruction] if isinstance(instruction, Reference) else instruction)
        return bool(stack[0])


class _Parser:
    """A recursive-descent parser. Each `parse_` method appends to `instructions`, and returns the result's type."""

    def __init__(self, text: str, location: str) -> None:
        self._tokens, self._location = _TOKEN.finditer(text), location
        self.token = next(self._tokens)  # empty at the end of the text
        self.instructions: list[float | Reference | str] = []

    def parse_level(self, level: int) -> type:
        if level == len(_LEVELS):
            return self.parse_operand()
        symbols, operand_type, result_type = _LEVELS[level]
        left_type = self.parse_level(level + 1)
        while self.token[0] in symbols:
            token = self._consume_token()
            self._emit_operator(token, operand_type, left_type, self.parse_level(level + 1))
            left_type = result_type
        return left_type

    def parse_operand(self) -> type:
        if self.token["number"]:
            self.instructions.append(float(self._consume_token()[0]))
        elif region := self.token["region"]:
            condition = self._consume_token()["condition"].strip()
            self.instructions.append(Reference(None if region == "*" else int(region), condition))
        elif self.token[0] in ("+", "-"):
            self.instructions.append(0.0)
            self._emit_operator(self._consume_token(), float, self.parse_operand())
        elif closing_bracket := _CLOSING_BRACKETS.get(self.token[0]):
            self._consume_token()
            result_type = self.parse_level(0)
            if self.token[0] != closing_bracket:
                self.reject_token(f"an operator or {closing_bracket!r}")
            self._consume_token()
            return result_type
        else:
            self.reject_token("a number, a bracket or a region such as (1;%name%)")
        return float

    def reject_token(self, expected: str) -> NoReturn:
        start = self.token.start()
        found = repr(self.token.string[start : start + 20]) if self.token[0] else "the end"
        raise UserError(f"{self._location}: found {found} at character {start + 1} of the formula; expected {expected}")

    def _consume_token(self) -> re.Match[str]:
        token, self.token = self.token, next(self._tokens)
        return token

    def _emit_operator(self, token: re.Match[str], expected_type: type, *operand_types: type) -> None:
        for operand_type in operand_types:
            if operand_type is not expected_type:
                cause = f"{token[0]!r} at character {token.start() + 1} of the formula"
                found, expected = _TYPE_NAMES[operand_type], _TYPE_NAMES[expected_type]
                raise UserError(f"{self._location}: {cause} has a {found} as an operand; expected a {expected}")
        self.instructions.append(token[0])
