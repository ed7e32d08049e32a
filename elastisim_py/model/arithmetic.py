"""The operators and functions of formulas.

They follow IEEE 754 as C does, and give infinity or NaN where Python would raise: `min(5, 1/0)` is
a sound formula. Only a formula's final value has to be finite.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import NamedTuple


class Operator(NamedTuple):
    """`left` and `right` say how tightly it binds on each side."""

    left: int
    right: int
    apply: Callable[[float, float], float]


class Function(NamedTuple):
    """`operands` is None where any number of them will do."""

    operands: int | None
    apply: Callable[..., float]


def _total(function: Callable[..., float]) -> Callable[..., float]:
    def apply(*operands: float) -> float:
        try:
            return float(function(*operands))
        except (OverflowError, ZeroDivisionError):
            return math.inf
        except ValueError:
            return math.nan

    return apply


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _power(a: float, b: float) -> float:
    return math.inf if a == 0 and b < 0 else math.pow(a, b)


def _logarithm(function: Callable[[float], float]) -> Callable[[float], float]:
    return lambda x: function(x) if x else -math.inf


def _to_whole(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: function(x) if math.isfinite(x) else x


def _round(x: float) -> int:
    """Halves go away from zero, not to the even neighbour as in Python."""
    return math.ceil(x - 0.5) if x < 0 else math.floor(x + 0.5)


def _truth(test: Callable[[float, float], object]) -> Callable[[float, float], float]:
    return lambda a, b: 1.0 if test(a, b) else 0.0


_OR = Operator(1, 2, _truth(lambda a, b: a or b))
_AND = Operator(3, 4, _truth(lambda a, b: a and b))
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
}

OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(["or", "|", "||"], _OR),
    "nor": Operator(1, 2, _truth(lambda a, b: not (a or b))),
    "xor": Operator(1, 2, _truth(lambda a, b: bool(a) != bool(b))),
    "xnor": Operator(1, 2, _truth(lambda a, b: bool(a) == bool(b))),
    **dict.fromkeys(["and", "&", "&&"], _AND),
    "nand": Operator(3, 4, _truth(lambda a, b: not (a and b))),
    **{symbol: Operator(5, 6, _truth(test)) for symbol, test in _COMPARISONS.items()},
    "+": Operator(7, 8, operator.add),
    "-": Operator(7, 8, operator.sub),
    "*": Operator(10, 11, operator.mul),
    "/": Operator(10, 11, _divide),
    "%": Operator(10, 11, _total(math.fmod)),
    "^": Operator(12, 12, _total(_power)),
}

_FROM_MATH = (
    "sqrt exp expm1 log1p erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
_LOG = _logarithm(math.log)
_BY_COUNT: dict[int | None, dict[str, Callable[..., float]]] = {
    1: {
        **{name: getattr(math, name) for name in _FROM_MATH.split()},
        "abs": abs,
        "ceil": _to_whole(math.ceil),
        "floor": _to_whole(math.floor),
        "round": _to_whole(_round),
        "trunc": _to_whole(math.trunc),
        "frac": lambda x: math.modf(x)[0],
        "sgn": lambda x: (x > 0) - (x < 0),
        "not": operator.not_,
        "log": _LOG,
        "log2": _logarithm(math.log2),
        "log10": _logarithm(math.log10),
        "cot": lambda x: 1 / math.tan(x),
        "sec": lambda x: 1 / math.cos(x),
        "csc": lambda x: 1 / math.sin(x),
        "deg2rad": math.radians,
        "rad2deg": math.degrees,
    },
    2: {
        "pow": _power,
        "root": lambda x, n: _power(x, 1 / n),
        "logn": lambda x, base: _divide(_LOG(x), _LOG(base)),
        "roundn": lambda x, digits: _round(x * 10.0 ** int(digits)) / 10.0 ** int(digits),
        "mod": math.fmod,
        "atan2": math.atan2,
        "hypot": math.hypot,
    },
    3: {
        "if": lambda condition, chosen, otherwise: chosen if condition else otherwise,
        "clamp": lambda low, x, high: low if x < low else min(x, high),
        "inrange": lambda low, x, high: low <= x <= high,
    },
    None: {
        "min": lambda *values: min(values),
        "max": lambda *values: max(values),
        "sum": lambda *values: math.fsum(values),
        "mul": lambda *values: math.prod(values),
        "avg": lambda *values: math.fsum(values) / len(values),
    },
}

FUNCTIONS: dict[str, Function] = {
    name: Function(count, _total(function))
    for count, functions in _BY_COUNT.items()
    for name, function in functions.items()
}
