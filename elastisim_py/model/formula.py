"""Performance models: arithmetic over named values, with the precedence of ExprTk.

A formula is parsed once into nested closures. Its text never reaches Python's `eval`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from elastisim_py.model.arithmetic import FUNCTIONS, OPERATORS, Function
from elastisim_py.model.errors import did_you_mean

MAX_LENGTH = 20_000
MAX_DEPTH = 100

Values = Mapping[str, float]

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d]\w*)"
    r"|(?P<symbol><=|>=|==|!=|<>|&&|\|\||\S))"
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_CONSTANTS = {"true": 1.0, "false": 0.0}
_NOT_LEVEL, _SIGN_LEVEL = 5, 11


class FormulaError(ValueError):
    """A formula cannot be read or evaluated."""


class Formula:
    """A number, or an expression. `names` holds the variables that it reads."""

    __slots__ = ("evaluate", "names", "text")

    def __init__(self, text: str) -> None:
        parser = _Parser(text)
        self.text = text
        self.evaluate: Callable[[Values], float] = parser.parse().evaluate
        self.names = frozenset(parser.names)

    def __reduce__(self) -> tuple[type[Formula], tuple[str]]:
        return Formula, (self.text,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


class _Term(NamedTuple):
    evaluate: Callable[[Values], float]
    depth: int = 1


class _Parser:
    """Precedence climbing over the levels in `OPERATORS`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(f"the formula is longer than {MAX_LENGTH} characters")
        self.names: set[str] = set()
        self._tokens = [
            _Token(kind, match[kind], match.start(kind) + 1)
            for match in _TOKEN.finditer(text.rstrip())
            if (kind := match.lastgroup)
        ]
        self._tokens.append(_Token("end", "", len(text) + 1))
        self._position = 0
        self._nesting = 0

    def parse(self) -> _Term:
        term = self._expression()
        if self._next.kind != "end":
            raise self._unexpected("an operator")
        return term

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _accept(self, text: str) -> bool:
        found = self._next.text == text
        self._position += found
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._unexpected(f"'{text}'")

    def _unexpected(self, wanted: str) -> FormulaError:
        token = self._next
        found = f"'{token.text}' at character {token.column}" if token.text else "the end"
        return FormulaError(f"expected {wanted}, but found {found}")

    def _expression(self, level: int = 0) -> _Term:
        self._nesting += 1
        _check_depth(self._nesting)
        term = self._operand()
        while True:
            implied = self._product_is_implied()
            operator = OPERATORS.get("*" if implied else self._next.text.lower())
            if operator is None or operator.left < level:
                break
            self._position += not implied
            term = _call(operator.apply, [term, self._expression(operator.right)])
        if level == 0 and self._accept("?"):
            chosen = self._expression()
            self._expect(":")
            term = _choice(term, chosen, self._expression())
        self._nesting -= 1
        return term

    def _product_is_implied(self) -> bool:
        """As in `2(a + b)` or `(a + b)c`. `10GB` stays an error, since it is no product."""
        last, token = self._tokens[self._position - 1], self._next
        opens = token.text in _CLOSING or token.text.lower() in FUNCTIONS
        if last.text in _CLOSING.values():
            is_value = token.kind in ("number", "name") and token.text.lower() not in OPERATORS
            return opens or is_value
        return last.kind == "number" and opens

    def _operand(self) -> _Term:
        token = self._next
        word = token.text.lower()
        if token.kind == "number" or word in _CONSTANTS:
            self._position += 1
            value = _CONSTANTS[word] if word in _CONSTANTS else float(word)
            return _Term(lambda _: value)
        if token.kind == "name" and word not in OPERATORS:
            self._position += 1
            return self._named(token.text)
        if self._accept("-"):
            return _call(float.__neg__, [self._expression(_SIGN_LEVEL)])
        if self._accept("+"):
            return self._expression(_SIGN_LEVEL)
        if word in _CLOSING:
            self._position += 1
            term = self._expression()
            self._expect(_CLOSING[word])
            return term
        raise self._unexpected("a number, a name or '('")

    def _named(self, name: str) -> _Term:
        word = name.lower()
        if self._accept("("):
            return self._function(name)
        if word == "not":
            return _call(FUNCTIONS[word].apply, [self._expression(_NOT_LEVEL)])
        self.names.add(name)
        return _Term(lambda values: values[name])

    def _function(self, name: str) -> _Term:
        function = FUNCTIONS.get(name.lower())
        if function is None:
            raise FormulaError(f"unknown function '{name}'{did_you_mean(name, FUNCTIONS)}")
        operands = [self._expression()]
        while self._accept(","):
            operands.append(self._expression())
        self._expect(")")
        _check_count(name, function, len(operands))
        return _choice(*operands) if name.lower() == "if" else _call(function.apply, operands)


def _check_count(name: str, function: Function, count: int) -> None:
    if function.operands not in (None, count):
        raise FormulaError(f"'{name}' takes {function.operands} value(s), not {count}")


def _check_depth(depth: int) -> int:
    if depth > MAX_DEPTH:
        raise FormulaError(f"the formula nests or chains more than {MAX_DEPTH} operations")
    return depth


def _call(apply: Callable[..., float], operands: list[_Term]) -> _Term:
    depth = _check_depth(1 + max(operand.depth for operand in operands))
    parts = [operand.evaluate for operand in operands]
    if len(parts) == 2:
        left, right = parts
        return _Term(lambda values: apply(left(values), right(values)), depth)
    return _Term(lambda values: apply(*[part(values) for part in parts]), depth)


def _choice(condition: _Term, chosen: _Term, otherwise: _Term) -> _Term:
    depth = _check_depth(1 + max(condition.depth, chosen.depth, otherwise.depth))
    return _Term(
        lambda values: (chosen if condition.evaluate(values) else otherwise).evaluate(values), depth
    )
