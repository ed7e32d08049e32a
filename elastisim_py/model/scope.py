"""The values that a job's formulas can name."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.formula import Formula, FormulaError
from elastisim_py.model.nodes import Allocation

SIZE_NAMES = frozenset({"num_nodes", "num_gpus_per_node", "num_gpus", "num_cores"})
REQUEST_NAMES = SIZE_NAMES | {"num_nodes_min", "num_nodes_max", "phase_iteration"}
_MAX_CHAIN = 4

parse_argument = lru_cache(maxsize=1024)(Formula)


class Size(NamedTuple):
    """How large a job is. `gpus_per_node` is the most on any node; `cores` are those it uses."""

    nodes: int
    gpus_per_node: float
    gpus: float
    cores: float

    @staticmethod
    def of(allocation: Allocation) -> Size:
        nodes, shares = allocation.nodes.size, allocation.shares
        if shares is None:
            return Size(nodes, float(allocation.gpus), allocation.total_gpus, float(nodes))
        cores = round(sum(share.cores or 1.0 for share in shares), 3)
        return Size(nodes, max(share.gpus for share in shares), allocation.total_gpus, cores)

    def values(self) -> dict[str, float]:
        """By the names that formulas use."""
        return {
            "num_nodes": float(self.nodes),
            "num_gpus_per_node": self.gpus_per_node,
            "num_gpus": self.gpus,
            "num_cores": self.cores,
        }


class Scope(dict[str, float]):
    """Arguments are text, as on the wire. Each is read when a formula first names it."""

    __slots__ = ("_reading", "_results", "arguments", "built_in")

    def __init__(self, arguments: Mapping[str, str], built_in: Mapping[str, float]) -> None:
        self.arguments = arguments
        self.built_in = built_in
        self._reading = 0
        self._results: dict[str, float] = {}

    def __missing__(self, name: str) -> float:
        if name in self.arguments:
            value = self._read(name, self.arguments[name])
        elif name in self.built_in:
            value = self.built_in[name]
        else:
            hint = did_you_mean(name, [*self.arguments, *self.built_in])
            raise FormulaError(f"'{name}' is neither an argument nor a runtime argument{hint}")
        self[name] = value
        return value

    def _read(self, name: str, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            pass
        if self._reading == _MAX_CHAIN:
            raise FormulaError(f"arguments name each other more than {_MAX_CHAIN} deep")
        self._reading += 1
        try:
            return parse_argument(text).evaluate(self)
        except FormulaError as error:
            if self._reading > 1:
                raise
            raise FormulaError(f"argument '{name}' is {text!r}, not a number: {error}") from None
        finally:
            self._reading -= 1

    def finite(self, formula: Formula, field: str) -> float:
        value = self._results.get(formula.text)
        if value is None:
            value = self._results[formula.text] = formula.evaluate(self)
        if not math.isfinite(value):
            raise FormulaError(f"{field} '{formula.text}' is {value}, but must be finite")
        return value

    def amount(self, formula: Formula, field: str) -> float:
        value = self.finite(formula, field)
        if value < 0:
            raise FormulaError(f"{field} '{formula.text}' is {value:g}, but must not be negative")
        return value

    def count(self, formula: Formula) -> int:
        return int(self.amount(formula, "iterations"))
