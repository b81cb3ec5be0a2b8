"""Conditions in R's notation. They are parsed and worked out here; none is ever run as code.

A truth value is 1, 0 or NaN for each item, because R's logic has three values: `!(DOK > 2)` does
not hold for an item that has no DOK.
"""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from owencat.assembly.attributes import TRUTHS, Attributes, Column, as_number
from owencat.common.arrays import Flags, Floats, Integers
from owencat.common.errors import InputError, did_you_mean, some

_DEEPEST_NESTING = 40

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
    |(?P<text>"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)
    |(?P<name>[^\W\d][\w.]*|`[^`]+`)
    |(?P<sign>%in%|[<>=!]=|&&?|\|\|?|\S))""",
    re.VERBOSE,
)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

Constant = str | float
Value = Column | Constant | Floats


class _Token(NamedTuple):
    kind: str
    text: str
    place: int


class Match(NamedTuple):
    """What a condition picks out."""

    found: Flags
    unknown: list[str]
    """A message for each value in the condition that no item or passage has."""


def matching(condition: str, attributes: Attributes) -> Match:
    """The items or passages for which a condition holds."""
    parser = _Parser(condition, attributes)
    value = parser.disjunction()
    parser.expect("")
    return Match(parser.truth(value) == 1, parser.unknown)


def bare_name(condition: str, attributes: Attributes) -> Column | None:
    """The attribute, if a condition is nothing but the name of one."""
    name = condition.strip()
    plain = name in attributes.columns or re.fullmatch(r"[\w. ]+|`[^`]+`", name)
    return attributes.find(name) if plain else None


class _Parser:
    """Recursive descent, with R's precedence from the loosest: |, &, !, comparisons."""

    def __init__(self, condition: str, attributes: Attributes) -> None:
        self._attributes, self._depth = attributes, 0
        self._tokens = [_Token("end", "", len(condition))]
        for found in reversed(list(_TOKEN.finditer(condition.rstrip()))):
            kind = str(found.lastgroup)
            self._tokens.append(_Token(kind, found[kind], found.start(kind)))
        self.unknown: list[str] = []

    def _take(self, *signs: str) -> str | None:
        return self._tokens.pop().text if self._tokens[-1].text in signs else None

    def _fault(self, wanted: str) -> InputError:
        token = self._tokens[-1]
        found = f"{token.text!r:.40} at character {token.place + 1}" if token.text else "the end"
        hint = {"=": "; write == to compare", '"': "; a quote is not closed"}.get(token.text, "")
        return InputError(f"expected {wanted}, but found {found}{hint}")

    def expect(self, sign: str) -> None:
        if self._take(sign) is None:
            raise self._fault(repr(sign) if sign else "&, | or the end")

    def truth(self, value: Value) -> Floats:
        if isinstance(value, Column) and value.logical:
            return value.numbers()
        if isinstance(value, np.ndarray):
            return value
        name = value.name if isinstance(value, Column) else repr(value)
        raise InputError(f"{name:.60} is not true or false; compare it with something")

    def disjunction(self) -> Value:
        self._depth += 1
        if self._depth > _DEEPEST_NESTING:
            raise InputError(f"brackets go at most {_DEEPEST_NESTING} deep")
        value = self._conjunction()
        while self._take("|", "||"):
            left, right = self.truth(value), self.truth(self._conjunction())
            value = np.where((left == 1) | (right == 1), 1.0, left + right)
        self._depth -= 1
        return value

    def _conjunction(self) -> Value:
        value = self._negation()
        while self._take("&", "&&"):
            left, right = self.truth(value), self.truth(self._negation())
            value = np.where((left == 0) | (right == 0), 0.0, left * right)
        return value

    def _negation(self) -> Value:
        count = 0
        while self._take("!"):
            count += 1
        value = self._comparison()
        return 1 - self.truth(value) if count % 2 else value

    def _comparison(self) -> Value:
        left = self._operand()
        if self._take("%in%"):
            if not isinstance(left, Column):
                raise InputError("%in% needs an attribute on its left")
            return self._member(left)
        sign = self._take(*_COMPARISONS)
        return self._compare(left, sign, self._operand()) if sign else left

    def _operand(self) -> Value:
        if self._take("("):
            value = self.disjunction()
            self.expect(")")
            return value
        token = self._tokens[-1]
        if token.kind != "name" or token.text in TRUTHS:
            return self._constant()
        self._tokens.pop()
        if not self._take("("):
            return self._attributes.need(token.text.strip("`"))
        if token.text != "is.na":
            hint = "; write %in% before a list" if token.text == "c" else ""
            raise InputError(f"{token.text:.40}() cannot be used here{hint}")
        if self._tokens[-1].kind != "name":
            raise self._fault("an attribute")
        column = self._attributes.need(self._tokens.pop().text.strip("`"))
        self.expect(")")
        return column.missing.astype(np.float64)

    def _constant(self) -> Constant:
        sign = self._take("-", "+")
        kind, text, _ = self._tokens[-1]
        if kind == "text" and not sign:
            return self._tokens.pop().text[1:-1]
        if np.isnan(number := as_number(text)) or not (kind == "number" or text in TRUTHS):
            raise self._fault("a number or a text in quotes")
        self._tokens.pop()
        return -number if sign == "-" else number

    def _member(self, column: Column) -> Floats:
        """Parse the list after %in%, which is one value, one range, or c() of several."""
        found = np.zeros(self._attributes.size)
        if listed := self._take("c"):
            self.expect("(")
        while True:
            first = self._constant()
            if self._take(":"):
                found[_in_range(column.numbers(), first, self._constant())] = 1
            else:
                found[self._having(column, first)] = 1
            if not (listed and self._take(",")):
                break
        if listed:
            self.expect(")")
        return found

    def _having(self, column: Column, value: Constant) -> Integers:
        if (places := column.level_of(value)) is not None:
            return places
        if len(self.unknown) < 3:
            known = sorted(set(column.texts[~column.missing]))
            text = value if isinstance(value, str) else f"{value:.15g}"
            self.unknown.append(
                f"no {self._attributes.unit} has {column.name} = {text!r:.60}"
                f"{did_you_mean(text, known[:10_000])}; its values are {some(known)}"
            )
        return np.zeros(0, dtype=np.int64)

    def _compare(self, left: Value, sign: str, right: Value) -> Floats:
        column, other = (left, right) if isinstance(left, Column) else (right, left)
        if not isinstance(column, Column) or isinstance(other, np.ndarray):
            raise InputError(f"{sign} compares an attribute with a value or another attribute")
        if sign in ("==", "!=") and not isinstance(other, Column):
            equal = np.zeros(self._attributes.size)
            equal[self._having(column, other)] = 1
            # R reads an empty cell as NA among numbers, but as "" among texts.
            if other != "":
                equal[column.missing & (column.numeric | (column.texts != ""))] = np.nan
            return equal if sign == "==" else 1 - equal
        sides = (left, right)
        textual = isinstance(other, str) or (isinstance(other, Column) and not other.numeric)
        textual &= not column.numeric
        found = _COMPARISONS[sign](*(_comparable(side, textual) for side in sides))
        missing = column.missing | (isinstance(other, Column) and other.missing)
        return np.where(missing, np.nan, found.astype(np.float64))


def _in_range(numbers: Floats, first: Constant, last: Constant) -> Flags:
    if isinstance(first, str) or isinstance(last, str) or first % 1 or last % 1:
        raise InputError("a range, such as 1:5, runs between whole numbers")
    inside: Flags = numbers == np.clip(np.rint(numbers), min(first, last), max(first, last))
    return inside


def _comparable(side: Value, textual: bool) -> Any:
    if isinstance(side, Column):
        return side.texts if textual else side.numbers()
    if textual or not isinstance(side, str):
        return side
    if np.isnan(number := as_number(side)):
        raise InputError(f"{side!r:.60} is compared with numbers, but is not one")
    return number
