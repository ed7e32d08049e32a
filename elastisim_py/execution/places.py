"""Where ranks are in their tasks, as a checkpoint saves it and a restart finds it again.

A run counts its way through a body. Task counts may depend on the job's size, so what is saved is a
`Position`, which names the loops around the task instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from elastisim_py.core.progress import Position
from elastisim_py.execution.program import Body, ListBody, Step, TaskBody

Part = tuple[float, float]  # so much is done of so much
NO_PART = (0.0, 1.0)
_ROUNDING = 1e-12


class Place(NamedTuple):
    """So many `task_runs` and a `part` of the next, from the start of an iteration of `body`.

    They may reach into later iterations.
    """

    iteration: int
    body: ListBody
    task_runs: int
    part: Part

    def order(self) -> tuple[int, int, float]:
        if not self.body.task_runs:
            return self.iteration + 1, 0, 0.0
        iterations, task_runs = divmod(self.task_runs, self.body.task_runs)
        return self.iteration + iterations, task_runs, self.part[0] / self.part[1]

    def position(self) -> Position:
        iteration, task_runs, part = self.order()
        around = _loops_around(self.body, task_runs) if task_runs or part else ()
        loops = tuple((step.index, over, step.count) for step, over in around)
        return Position(iteration, loops, *self.part)


def least_part(parts: list[Part]) -> Part:
    """A task is as far as the slowest of its operations."""
    open_parts = [(done, length) for done, length in parts if done < length]
    if not open_parts:
        return (1.0, 1.0) if parts else NO_PART
    done, length = min(open_parts, key=lambda part: part[0] / part[1])
    return (done, length) if done > _ROUNDING * length else NO_PART


def task_in(body: ListBody, task_runs: int) -> TaskBody:
    """The task that runs after so many."""
    task = list(_loops_around(body, task_runs))[-1][0].body
    assert isinstance(task, TaskBody)
    return task


def _loops_around(body: Body, task_runs: int) -> Iterator[tuple[Step, int]]:
    """From the outermost in, each with how many of its iterations are over."""
    for step in body.steps if isinstance(body, ListBody) else ():
        if task_runs < step.count * step.body.task_runs:
            over, task_runs = divmod(task_runs, step.body.task_runs)
            yield step, over
            yield from _loops_around(step.body, task_runs)
            return
        task_runs -= step.count * step.body.task_runs


def is_inside(position: Position) -> bool:
    """Whether any of its iteration is done."""
    return bool(position.loops or position.done)


def start_in(body: Body, position: Position) -> tuple[int, float, float]:
    """The runs of tasks that a restart skips, and how much is done of how much of the next.

    Where a count has changed, the same share of it is over. In a sequence that is rounded down.
    """
    task_runs, done, length = 0, position.done, position.length
    for index, over, count in position.loops:
        assert isinstance(body, ListBody)
        task_runs += sum(s.count * s.body.task_runs for s in body.steps if s.index < index)
        step = next((step for step in body.steps if step.index == index), None)
        if step is None:
            return task_runs, *NO_PART
        body = step.body
        if step.count != count and isinstance(body, TaskBody):
            whole, part = divmod((over + done / length) * step.count / count, 1)
            return task_runs + int(whole), part, 1.0
        task_runs += over * step.count // count * body.task_runs
        if step.count != count:
            return task_runs, *NO_PART
    return task_runs, done, length
