"""A job's own attributes: those that have no column in the table `job_details`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from elastisim_py.model.job import JobSpec

_IN_DETAILS = {
    *("job_name", "original_id", "user", "account", "queue", "partition"),
    *("requested_cores", "recorded_wait", "recorded_run_time"),
}
# A log has these for all its jobs, and rows for them would slow every replay.
_OF_LOGS = _IN_DETAILS | {"qos", "recorded_nodes", "recorded_cores", "gpus"}


def own_attributes(jobs: Sequence[JobSpec]) -> Iterator[tuple[int, str, str]]:
    """Each with the id of its job."""
    for number, job in enumerate(jobs):
        attributes = job.attributes
        known = _OF_LOGS if "original_id" in attributes else _IN_DETAILS
        if not known.issuperset(attributes):
            yield from ((number, *each) for each in attributes.items() if each[0] not in known)
