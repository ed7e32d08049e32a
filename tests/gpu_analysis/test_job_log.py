"""Samples find their job in a Slurm log, by node and time."""

import pandas as pd
import pytest
from pytest import approx

NOON = pd.Timestamp("2024-07-01T12:00:00")


def at(minute):
    return (NOON + pd.Timedelta(minutes=minute)).isoformat()


@pytest.fixture
def log(write):
    """From (id, nodes, node list, GPUs, first minute, end)."""

    def log(*jobs):
        lines = ["JobID|User|State|Submit|Start|End|NodeList|AllocTRES"]
        for job, count, nodes, gpus, start, end in jobs:
            tres = f"cpu=4,node={count}" + (f",gres/gpu={gpus}" if gpus else "")
            lines.append(f"{job}|u{job}|COMPLETED|{at(-9)}|{at(start)}|{at(end)}|{nodes}|{tres}")
        return write("sacct.txt", "\n".join(lines))

    return log


@pytest.fixture
def samples(write):
    """Each minute for ten, GPU 0 of each node shows the minute, and GPU 1 fifty more."""

    def samples(nodes, stamp=at):
        rows = [(m, node, gpu) for m in range(10) for node in nodes for gpu in (0, 1)]
        lines = [f"{stamp(m)},{node},{gpu},{m + 50 * gpu}" for m, node, gpu in rows]
        return write("dcgm.csv", "\n".join(["timestamp,Hostname,gpu,gpu_util", *lines]))

    return samples


def test_samples_go_to_the_job_that_held_their_node(analyze, log, samples):
    jobs = log(
        (1, 2, "g[08-09]", 4, 0, 4),
        (2, 1, "g09", 2, 4, 7),
        (3, 1, "g09", 0, 0, 10),  # has no GPU, so it shares none
        (4, 1, "g08", 2, 20, 30),
    )
    printed = analyze(samples(["G08.example.org:9400", "g09", "g09-b"]), "--log", jobs)
    found = {
        name: (job["user"], job["nodes"], job["samples"], job["gpu_utilization"]["peak"])
        for name, job in printed["jobs"].items()
    }
    assert found == {"1": ("u1", 2, 16, 53), "2": ("u2", 1, 6, 56)}
    assert (printed["samples"]["used"], printed["samples"]["without_job"]) == (22, 38)
    assert "no GPU job of the log ran on g09-b" in printed["notes"]


def test_jobs_that_share_a_node_get_no_sample_of_the_other(analyze, log, samples):
    printed = analyze(samples(["a"]), "--log", log((1, 1, "a", 1, 0, 6), (2, 1, "a", 1, 4, 10)))
    means = {name: job["gpu_utilization"]["mean"] for name, job in printed["jobs"].items()}
    assert means == approx({"1": 51.5, "2": 57.5})
    counts = {name: count for name, count in printed["samples"].items() if count}
    assert counts == {"used": 8, "on_shared_nodes": 4, "not_allocated": 8}


@pytest.mark.parametrize(
    ("stamp", "options"),
    [
        (lambda minute: 1719828000 + 60 * minute, []),  # 10:00 UTC
        (lambda minute: at(minute - 120) + "Z", []),
        (at, []),
        (lambda minute: at(minute - 120), ["--telemetry-timezone", "UTC"]),
    ],
    ids=["Unix", "UTC", "local", "UTC without saying so"],
)
def test_time_zones(analyze, log, samples, stamp, options):
    jobs = log((1, 1, "a", 2, 2, 5))
    printed = analyze(samples(["a"], stamp), "--log", jobs, "--timezone", "Europe/Berlin", *options)
    assert printed["jobs"]["1"]["gpu_utilization"]["mean"] == approx(28)


def test_clocks_that_do_not_meet_are_shown(refusal, log, samples):
    telemetry = samples(["a"], lambda minute: 1719828000 + 60 * minute)
    message = refusal(telemetry, "--log", log((1, 1, "a", 2, 2, 5)))
    assert "samples run from 2024-07-01T10:00:00" in message
    assert "the jobs from 2024-07-01T12:02:00" in message
    assert "--timezone" in message


def test_a_file_is_of_the_node_in_its_name(analyze, log, write):
    path = write("smi_gpu-1-2_monday.csv", f"timestamp,index,utilization.gpu\n{at(1)},0,5")
    jobs = log((1, 1, "gpu-1", 1, 0, 5), (2, 1, "gpu-1-2", 1, 0, 5))
    assert list(analyze(path, "--log", jobs)["jobs"]) == ["2"]


def test_what_cannot_be_joined(refusal, log, samples, write):
    assert "it has no times" in refusal(
        write("a.txt", "#Entity GPUTL\nGPU 0 5"), "--log", log((1, 1, "a", 2, 2, 5))
    )
    assert "NodeList" in refusal(samples(["a"]), "--log", log((1, 1, "", 2, 2, 5)))


def test_a_folder_may_name_the_node(analyze, log, write, tmp_path):
    for node, value in (("g1", 80), ("g2", 20)):
        for part in (0, 1):
            write(f"{node}/part{part}.csv", f"timestamp,gpu,gpu_util\n{at(part)},0,{value}\n")
    [job] = analyze(tmp_path, "--log", log((1, 2, "g[1-2]", 2, 0, 5)))["jobs"].values()
    assert (job["samples"], job["gpu_utilization"]["inter_range"]) == (4, 0.75)


def test_skipped_jobs_explain_samples_without_one(analyze, log, samples):
    jobs = log((1, 1, "g1", 2, 0, 5), (2, 1, "g1", 2, 5, 9))
    jobs.write_text(jobs.read_text().replace(at(9), "Unknown"))
    assert "rows were skipped" in analyze(samples(["g1"]), "--log", jobs)["notes"][-1]


def test_a_suspended_job_keeps_its_node_to_its_end(analyze, samples, write):
    header = "JobID|State|Submit|Start|End|ElapsedRaw|NodeList|AllocTRES"
    row = f"1|COMPLETED|{at(0)}|{at(0)}|{at(9)}|120|a|cpu=4,gres/gpu=2,node=1"
    printed = analyze(samples(["a"]), "--log", write("sacct.txt", f"{header}\n{row}\n"))
    assert (printed["jobs"]["1"]["samples"], printed["samples"]["without_job"]) == (18, 2)


@pytest.mark.parametrize("has_raw_ids", [True, False])
def test_tasks_of_arrays_are_found_by_either_id(analyze, tidy, write, has_raw_ids):
    jobs = pd.DataFrame(
        [("5_0", 8, "ann"), ("5_1", 5, "ben"), ("6+1", 7, "cat"), ("9", 9, "dan")],
        columns=["JobID", "JobIDRaw", "User"],
    ).assign(Submit=at(0), Start=at(0), End=at(9), NodeList="a", AllocTRES="gres/gpu=1,node=1")
    if not has_raw_ids:
        del jobs["JobIDRaw"]
    ids = ["5", "7", "8", "9", "5_0"]
    telemetry = tidy({(job, "a", gpu): [50] for gpu, job in enumerate(ids)})
    printed = analyze(telemetry, "--log", write("sacct.txt", jobs.to_csv(sep="|", index=False)))
    users = [printed["jobs"][job]["user"] for job in ids]
    if has_raw_ids:
        assert users == ["ben", "cat", "ann", "dan", "ann"]
        assert "has no job" not in " ".join(printed["notes"])
    else:
        assert users == ["", "", "", "dan", "ann"]
        assert "no job 5, 7, 8; to find the tasks of arrays" in printed["notes"][-1]
