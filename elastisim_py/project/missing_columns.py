"""Warns of rules of the site or the policy that need something which the jobs do not state."""

from __future__ import annotations

from collections.abc import Iterator

from elastisim_py.formats.fields import as_number
from elastisim_py.model.job import JobSpec
from elastisim_py.model.settings import Settings


def rules_without_data(jobs: list[JobSpec], settings: Settings, policy: str) -> Iterator[str]:
    """`policy` is a built-in one with its options, or empty."""

    def lacking(attribute: str) -> int:
        return sum(not job.attributes.get(attribute) for job in jobs)

    pairs = (item.partition("=") for item in policy.partition(":")[2].split(","))
    options = {key.strip(): value.strip() for key, _, value in pairs}
    is_multifactor = options.get("order") == "multifactor"
    limits_users = any(partition.max_running_jobs_per_user for partition in settings.partitions)
    shares_fairly = is_multifactor and as_number(options.get("weight_fairshare", 1)) != 0
    if (limits_users or shares_fairly) and (count := lacking("user")):
        who = "no job has a user" if count == len(jobs) else f"{count:,} of the jobs have no user"
        if limits_users:
            yield f"warning: {who}, and max_running_jobs_per_user does not limit such jobs"
        if shares_fairly:
            yield f"warning: {who}, so fair share cannot tell them apart"
    weighs_qos = any(key.startswith("qos.") for key in options)
    if is_multifactor and weighs_qos and lacking("qos") == len(jobs):
        yield "warning: no job has a QOS, so the priorities of QOS do nothing"
