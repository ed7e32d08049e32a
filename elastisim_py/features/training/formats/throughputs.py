"""Gavel's table of training throughputs by type of GPU (Narayanan et al., OSDI 2020)."""

from __future__ import annotations

import re

from elastisim_py.formats.fields import Fields

# By a job's GPUs and its network: the steps per second on each type of GPU.
Throughputs = dict[int, dict[str, dict[str, float]]]

_JOB = re.compile(r"\(\s*'(.+)',\s*([1-9]\d{0,5})\s*\)")
_SPREAD = "_unconsolidated"
_ALONE = "null"


def read_throughputs(document: Fields) -> Throughputs:
    """Those of a job that has its GPUs alone, all in one node. A type that gives 0 is left out."""
    table: Throughputs = {}
    for gpu_type in map(str, document.values):
        jobs = None if gpu_type.endswith(_SPREAD) else document.child(gpu_type)
        if jobs is None:
            continue
        for key in map(str, jobs.values):
            if not (match := _JOB.fullmatch(key)):
                jobs.refuse("expected a job such as ('ResNet-50 (batch size 64)', 4)", key)
            elif (beside := jobs.child(key)) and (steps := beside.number(_ALONE)):
                table.setdefault(int(match[2]), {}).setdefault(match[1], {})[gpu_type] = steps
    return table
