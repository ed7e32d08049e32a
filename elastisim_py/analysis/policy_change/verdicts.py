"""Whether a measure changed: its effect across the change, against the controls."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

from msgspec import Struct

from elastisim_py.analysis.policy_change.gap import SMALLEST_GAP, Gap, Sample

# benchmarks/policy_verdicts.py measures what these give in false alarms and power.
MARGIN = 1.5
MOST_CHANCE = 0.01
MOST_PAIRED_CHANCE = 0.002
FEWEST_JOBS = 10

Finding = Literal["changed", "uncertain", "none", "too_few_jobs"]


class Verdict(Struct, frozen=True):
    """docs/policy-verdicts.md defines the fields, which are keys of the JSON."""

    finding: Finding
    effect: float | None = None
    control: float | None = None
    chance: float | None = None
    direction: Literal["higher", "lower", "mixed"] | None = None
    crossings: tuple[float, ...] = ()
    main_crossing: float | None = None
    below_main_crossing: Literal["higher", "lower"] | None = None


def judge(first: Sample, second: Sample, *, paired: bool = False) -> Verdict:
    halves = [first.halves(), second.halves()]
    if min(len(half.values) for both in halves for half in both) < FEWEST_JOBS:
        return Verdict("too_few_jobs")
    control = max(Gap(*both, paired=False).width for both in halves)
    gap = Gap(first, second, paired=paired)
    chance = gap.chance()
    finding = _finding(gap.width, control, chance, paired=paired)
    if finding == "none":
        return Verdict(finding, gap.width, control, chance)
    lobes = gap.lobes()
    if len(lobes) == 1:
        return Verdict(finding, gap.width, control, chance, lobes[0].direction)
    crossings = [gap.crossing(left, right) for left, right in pairwise(lobes)]
    main = max(range(len(crossings)), key=lambda number: crossings[number].strength)
    values = tuple(crossing.value for crossing in crossings)
    below = lobes[main].direction
    return Verdict(finding, gap.width, control, chance, "mixed", values, values[main], below)


def _finding(effect: float, control: float, chance: float, *, paired: bool) -> Finding:
    if effect < SMALLEST_GAP or chance > MOST_CHANCE:
        return "none"
    if effect >= MARGIN * control:
        return "changed"
    if paired:  # what makes a period's halves differ is in both runs, and cancels
        return "changed" if chance <= MOST_PAIRED_CHANCE else "uncertain"
    return "uncertain" if effect > control else "none"
