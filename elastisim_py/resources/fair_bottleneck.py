"""The rates that SimGrid's `fairbottleneck` solver gives to parallel tasks.

The rates grow in rounds. In each, every constraint offers what it has left in equal shares to the
variables that still grow, and a variable takes the least of its offers. It stops at its bound, or
when one of its constraints is full.

This is not max-min fairness: a variable that has stopped is charged its last increment again in
each later round. So it matters in which round it stops, and we keep SimGrid's units, threshold and
order of arithmetic.
"""

from __future__ import annotations

from typing import Final

from elastisim_py.model.errors import SimulationError
from elastisim_py.resources.demands import Constraint, Variable

_FULL_BELOW: Final = 1e-5  # SimGrid's precision/work-amount
_MOST_ROUNDS: Final = 1_000_000


def solve(variables: list[Variable], constraints: list[Constraint]) -> None:
    """Sets the `rate` of all variables of a group. `constraints` are those of their `limits`."""
    fat_pipes = False
    for constraint in constraints:
        constraint.remaining = constraint.capacity
        constraint.growing = 0.0
        fat_pipes = fat_pipes or constraint.is_fat_pipe
    for variable in variables:
        variable.rate, variable.is_growing = 0.0, True
        for use in variable.limits:
            use.constraint.growing += use.count
    growing = variables
    for _ in range(_MOST_ROUNDS):
        for constraint in constraints:
            if constraint.is_fat_pipe:
                constraint.share = constraint.remaining
            elif constraint.growing > 0:
                constraint.share = constraint.remaining / constraint.growing
        for variable in growing:
            _grow(variable)
        if fat_pipes:
            _charge_with_fat_pipes(variables, constraints)
        else:
            for variable in variables:
                increment = variable.increment
                for use in variable.limits:
                    use.constraint.remaining -= use.total * increment
        for constraint in constraints:
            if constraint.remaining < _FULL_BELOW and constraint.growing > 0:
                for use in constraint.uses:
                    for variable in use.demand.flows:
                        variable.is_growing = False
        before, growing = growing, [variable for variable in growing if variable.is_growing]
        if not growing:
            return
        for variable in before:
            if not variable.is_growing:
                for use in variable.limits:
                    use.constraint.growing -= use.count
    raise SimulationError("SimGrid's model finds no rates for the transfers on a fat pipe")


def _grow(variable: Variable) -> None:
    increment = variable.demand.bound - variable.rate
    for use in variable.limits:
        offer = use.constraint.share / use.weight
        if offer < increment:
            increment = offer
    variable.increment = increment
    variable.rate += increment
    variable.is_growing = variable.rate != variable.demand.bound


def _charge_with_fat_pipes(variables: list[Variable], constraints: list[Constraint]) -> None:
    """A fat pipe is charged only the least that any of its variables has taken."""
    for variable in variables:
        for use in variable.limits:
            constraint, taken = use.constraint, use.total * variable.increment
            if not constraint.is_fat_pipe:
                constraint.remaining -= taken
            elif taken < constraint.share:
                constraint.share = taken
    for constraint in constraints:
        if constraint.is_fat_pipe:
            constraint.remaining -= constraint.share
