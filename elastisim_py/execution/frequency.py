"""How ranks at work take on their job's new frequency.

It takes two steps, within one instant:

1. Still at the old speed, the folds stop where they are, and the cohorts go on task by task.
2. Each operation under way that depends on the frequency ends, and a new one does what was left.

Each step has a timer of its own, so that all cohorts have come to rest before it. Later iterations
fold again as usual. Paused ranks do no work, so they take the steps when they resume.
"""

from __future__ import annotations

import math
from functools import partial

from elastisim_py.core.job import Job
from elastisim_py.core.kernel import Activity
from elastisim_py.execution.ranks import RankSet
from elastisim_py.resources.folding import FixedWork, Fold
from elastisim_py.resources.operations import JointTransfer, Operation, TimedWork

_ROUNDING_ULPS = 32
_MOST_STEPS_BACK = 16  # together they stay within an instant


def follow_frequency(ranks: RankSet, job: Job) -> None:
    """Must be called after each change of the job's frequency, and whenever the ranks resume."""
    if ranks.layout.frequency != job.frequency:
        kernel = ranks.context.kernel
        kernel.at(kernel.now, partial(_unfold, ranks, job))


def _unfold(ranks: RankSet, job: Job) -> None:
    is_at_work = bool(ranks.cohorts) and not ranks.clock.is_paused
    if not is_at_work or ranks.is_unfolded or ranks.layout.frequency == job.frequency:
        return
    ranks.is_unfolded = True
    kernel = ranks.context.kernel
    folds = [cohort.fold for cohort in ranks.cohorts if cohort.fold is not None]
    if folds:
        ranks.context.totals.note_fold_break("the job's frequency changed")
    time = _time_to_stop(folds, ranks.clock.at(kernel.horizon), math.ulp(kernel.horizon))
    for fold in folds:
        fold.stop(time)
    kernel.at(kernel.now, partial(_change_speed, ranks, job))


def _time_to_stop(folds: list[Fold], horizon: float, ulp: float) -> float:
    """The end of the instant; or just before, if a task or a barrier is within rounding of that.

    All cohorts must agree on which barriers are behind them, though their sums round differently.
    """
    time, margin = horizon, _ROUNDING_ULPS * ulp
    for _ in range(_MOST_STEPS_BACK):
        repeats = (fold.repeat for fold in folds)
        if all(each.stage_at(time - margin) == each.stage_at(time + margin) for each in repeats):
            break
        time -= 2 * margin
    return time


def _change_speed(ranks: RankSet, job: Job) -> None:
    # Cohorts have their tasks in common, so all old operations are noted before any is remade.
    own = []
    for cohort in ranks.cohorts:
        for position, activity in enumerate(cohort.started):
            if not activity.done:
                task, number = cohort.sources[position]
                own.append((cohort, position, task.own[cohort.index][number]))
    joint, joint_task = ranks.joint_under_way(), ranks.joint_task
    old_joint = None if joint_task is None else joint_task.action.joint

    layout = ranks.layout
    layout.frequency, layout.slowdown = job.frequency, job.slowdown
    layout.speed_changes += 1
    layout.speed_changed_at = ranks.clock.at(ranks.context.kernel.horizon)

    for cohort, position, old in own:
        task, number = cohort.sources[position]
        task.update_speed()
        new = task.own[cohort.index][number]
        if rest := _restart(ranks, cohort.started[position], old, new):
            cohort.replace(position, rest)
    if isinstance(joint, TimedWork):
        joint.change_speed()
    elif joint is not None and joint_task is not None:
        joint_task.update_speed()
        new_joint = joint_task.action.joint
        assert old_joint is not None and new_joint is not None
        ranks.joint = _restart(ranks, joint, old_joint, new_joint) or joint
    ranks.allow_folds()


def _restart(
    ranks: RankSet,
    activity: Activity,
    old: Operation | JointTransfer,
    new: Operation | JointTransfer,
) -> Activity | None:
    """Ends a run of the `old` operation, and returns the rest as `new`. None if it can stay."""
    if new is old:
        return None
    done, length = activity.part_done()
    if done >= length:
        return None
    rest: Activity
    if isinstance(old, FixedWork) or isinstance(new, FixedWork):
        assert isinstance(activity, Fold) and isinstance(new, FixedWork)
        activity.cancel()
        waited = min(new.latency, ranks.clock.now - activity.repeat.offset)
        rest = ranks.start_fixed(new.rest(done, length), ranks.clock.now - waited)
    elif old.demand is not None and new.demand is not None:
        rest = ranks.context.machine.network.replace(activity, old.demand, new.demand)
    else:
        activity.cancel()
        rest = ranks.start(new, done, length)
    activity.finish()  # for the meters, and so that the ranks turn to the rest
    return rest
