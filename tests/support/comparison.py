"""Compares the tables of two runs, up to rounding."""

import numpy as np

TIMES = {"Time", "Duration", "Submit Time", "Start Time", "End Time", "Wait Time", "Makespan"}
TIMES |= {"Turnaround Time", "Lost to placement", "Lost to other jobs"}
ORDER = {"task_times": ["Job", "Node", "Task"], "node_utilization": ["Node"]}


def assert_same_tables(fast, slow):
    assert fast.tables.keys() == slow.tables.keys()
    assert fast.summary["contention"] == slow.summary["contention"]
    clock = slow.job_statistics["End Time"].max()
    for name in fast.tables:
        ours, theirs = (
            results.tables[name].sort_values(ORDER.get(name, []), kind="stable")
            for results in (fast, slow)
        )
        assert len(ours) == len(theirs), name
        for column in ours:
            if ours[column].dtype.kind != "f":
                assert list(ours[column]) == list(theirs[column]), (name, column)
            else:
                within = 1e-9 * (clock if column in TIMES else max(1, theirs[column].max()))
                message = f"{name}: {column}"
                np.testing.assert_allclose(ours[column], theirs[column], 0, within, True, message)
