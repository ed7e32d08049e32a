"""A project with one job for each measured configuration, and its simulated epochs."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pandas import DataFrame

from elastisim_py.experiments.simulate import simulate
from elastisim_py.features.training.formats.layouts import counts_in
from elastisim_py.features.training.formats.networks import networks_text
from elastisim_py.features.training.model import Network
from elastisim_py.formats.platform import crossbar_xml
from elastisim_py.project.samples import samples_folder
from elastisim_py.scheduling import Job, JobState, Node

CONFIGURATION = ["network", "nodes", "gpus_per_node", "batch_size", "batches"]
UNEQUAL_CONFIGURATION = ["network", "placement", "batch_size", "batches"]
NETWORKS_FILE = "networks.yaml"
PROJECT_FILES = (NETWORKS_FILE, "training.yaml", "platform.xml", "jobs.json", "configuration.yaml")

_SETTINGS = """\
# One epoch of each measured configuration, without the initial I/O.
jobs_file: jobs.json
platform_file: platform.xml
scheduler: fcfs
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
"""


def project_of(configurations: DataFrame, networks: Mapping[str, Network]) -> dict[str, str]:
    """The text of each of `PROJECT_FILES`."""
    jobs = [
        _job(row, networks, num_nodes=row["nodes"], num_gpus_per_node=row["gpus_per_node"])
        for row in configurations.to_dict("records")
    ]
    nodes, gpus = configurations["nodes"].max(), configurations["gpus_per_node"].max()
    return _project(jobs, networks, nodes, gpus)


def _job(row: Mapping[Any, Any], networks: Mapping[str, Network], **size: Any) -> dict[str, Any]:
    return {
        "type": "rigid",
        "submit_time": 0,
        **size,
        "application_model": "training.yaml",
        "attributes": {"network": row["network"]},
        "arguments": networks[row["network"]].arguments()
        | {"epochs": 1, "batch_size": row["batch_size"], "batches": row["batches"]},
    }


def _project(
    jobs: list[dict[str, Any]], networks: Mapping[str, Network], nodes: int, gpus_per_node: int
) -> dict[str, str]:
    texts = (
        networks_text(networks),
        (samples_folder() / "workloads" / "training.yaml").read_text(encoding="utf-8"),
        crossbar_xml(nodes, gpus_per_node),
        '{"jobs": [\n' + ",\n".join(map(json.dumps, jobs)) + "\n]}\n",
        _SETTINGS,
    )
    return dict(zip(PROJECT_FILES, texts, strict=True))


def unequal_run_times(configurations: DataFrame, networks: Mapping[str, Network]) -> list[float]:
    """How long an epoch takes in each. No jobs file can state a placement, so a scheduler does."""
    placements = list(map(counts_in, configurations["placement"]))
    if not placements:
        return []
    entries = [
        _job(
            row,
            networks,
            num_nodes=len(counts),
            resources={"total": {"gpus": sum(counts)}, "exclusive": True},
        )
        for row, counts in zip(configurations.to_dict("records"), placements, strict=True)
    ]
    started = 0

    def one_by_one(jobs: list[Job], nodes: list[Node], system: Mapping[str, Any]) -> None:
        nonlocal started
        if started < len(jobs) and (not started or jobs[started - 1].state is JobState.COMPLETED):
            counts = placements[started]
            jobs[started].assign(nodes[: len(counts)], tasks=counts)
            started += 1

    project = _project(entries, networks, max(map(len, placements)), max(map(max, placements)))
    return run_times(project, scheduler=one_by_one)


def run_times(project: Mapping[str, str], **options: Any) -> list[float]:
    """Runs the project, and returns how long each job took."""
    with tempfile.TemporaryDirectory(prefix="elastisim-") as scratch:
        folder = Path(scratch)
        for name, text in project.items():
            (folder / name).write_text(text, encoding="utf-8")
        # A relative name is sought in the working directory first, which may hold another model.
        jobs = json.loads(project["jobs.json"])["jobs"]
        model = {"application_model": str(folder / "training.yaml")}
        results = simulate(
            folder / "configuration.yaml",
            jobs=[job | model for job in jobs],
            platform=folder / "platform.xml",
            **options,
        )
    return results.job_statistics["Makespan"].tolist()
