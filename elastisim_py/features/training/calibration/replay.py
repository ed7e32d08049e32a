"""A project with one job for each measured configuration, and its simulated epochs."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pandas import DataFrame

from elastisim_py.experiments.simulate import simulate
from elastisim_py.features.training.formats.networks import networks_text
from elastisim_py.features.training.model import Network
from elastisim_py.formats.platform import crossbar_xml
from elastisim_py.project.samples import samples_folder

CONFIGURATION = ["network", "nodes", "gpus_per_node", "batch_size", "batches"]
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
    jobs = (
        {
            "type": "rigid",
            "submit_time": 0,
            "num_nodes": row["nodes"],
            "num_gpus_per_node": row["gpus_per_node"],
            "application_model": "training.yaml",
            "attributes": {"network": row["network"]},
            "arguments": networks[row["network"]].arguments()
            | {"epochs": 1, "batch_size": row["batch_size"], "batches": row["batches"]},
        }
        for row in configurations.to_dict("records")
    )
    texts = (
        networks_text(networks),
        (samples_folder() / "workloads" / "training.yaml").read_text(encoding="utf-8"),
        crossbar_xml(configurations["nodes"].max(), configurations["gpus_per_node"].max()),
        '{"jobs": [\n' + ",\n".join(map(json.dumps, jobs)) + "\n]}\n",
        _SETTINGS,
    )
    return dict(zip(PROJECT_FILES, texts, strict=True))


def run_times(project: Mapping[str, str]) -> list[float]:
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
        )
    return results.job_statistics["Makespan"].tolist()
