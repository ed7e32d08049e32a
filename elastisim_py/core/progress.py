"""What a job's checkpoints have saved, and what they and its interruptions have cost."""

from __future__ import annotations

from typing import Final, NamedTuple, final

WORK: Final = 0
CHECKPOINT: Final = 1
RESTART: Final = 2
ON_INIT: Final = -1  # in place of an iteration


class Position(NamedTuple):
    """A place in a job's work: in an iteration, and there in one run of a task.

    `loops` lead to that run through the sequences around it. Each is a task's index in its list,
    and how many of how many runs of it are over. Of the run's `length`, so much is `done`; they are
    kept apart, as a quotient would be rounded.
    """

    iteration: int
    loops: tuple[tuple[int, int, int], ...]
    done: float
    length: float


@final
class Progress:
    """Divides the node-seconds that a job holds. Only jobs that checkpoint or lose nodes have one.

    `saved` is where its next run begins. Its execution says when the job turns from one `stage` to
    another. It may say so late, and for many checkpoints at once, as long as the times do not fall.
    """

    def __init__(self, work_so_far: float, nodes: int, now: float) -> None:
        self.saved: Position | None = None
        self.stage = WORK
        self.checkpoints = 0
        self.checkpoint_time = 0.0
        self.restart_time = 0.0
        self.lost_work = 0.0
        self.futile_attempts = 0  # in a row
        self._unsaved_work = work_so_far
        self._nodes = nodes
        self._counted_until = now

    def turn_to(self, stage: int, time: float) -> None:
        node_seconds = self._nodes * max(0.0, time - self._counted_until)
        if self.stage == WORK:
            self._unsaved_work += node_seconds
        elif self.stage == CHECKPOINT:
            self.checkpoint_time += node_seconds
        else:
            self.restart_time += node_seconds
        self.stage, self._counted_until = stage, max(time, self._counted_until)

    def save(self, position: Position, time: float, checkpoints: int = 1) -> None:
        """A checkpoint is complete, and the job turns to its work again."""
        self.turn_to(WORK, time)
        if position != self.saved:  # inside a task that is saved only whole, it gets no further
            self.saved, self._unsaved_work, self.futile_attempts = position, 0.0, 0
        self.checkpoints += checkpoints

    def hold(self, nodes: int, now: float) -> None:
        self.turn_to(self.stage, now)
        self._nodes = nodes

    def roll_back(self) -> None:
        """For a job that holds no nodes any more."""
        self.lost_work += self._unsaved_work
        self.stage, self._unsaved_work = WORK, 0.0
