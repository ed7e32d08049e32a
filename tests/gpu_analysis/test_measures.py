"""The paper's equations, on cases worked by hand and against a plain second reading of them."""

import itertools
import statistics

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from elastisim_py.formats import files

BY_HAND = {
    ("mixed", "a", 0): [100, 100, 100, 100],
    ("mixed", "a", 1): [0, 100, 0, 100],
    ("mixed", "b", 0): [10, 20, 30, 40],
    ("mixed", "b", 1): [5, 5, 5, 5],
    ("idle", "c", 0): [0, 0],
    ("idle", "c", 1): [0, 0],
    ("ramp", "d", 0): [75, 25],
}


def test_three_jobs_worked_by_hand(analyze, tidy):
    printed = analyze(tidy(BY_HAND))
    jobs = {name: job["gpu_utilization"] for name, job in printed["jobs"].items()}
    # The GPUs' means are 100 and 50 on a, and 25 and 5 on b; the nodes' are 75 and 15.
    assert jobs["mixed"] == approx(
        {
            "peak": 100,
            "mean": 45,
            "cv": 50 / 50,
            "trend": 1000 / 500,
            "mac": 300 / 4,
            "temporal": 0.4 + 0.4 + 0.2 * 2 / 5,
            "intra_range": 20 / 25,
            "intra_variance": 25**2,
            "intra_merged": (0.8 + 625 / 2500) / 2,
            "inter_range": 60 / 75,
            "inter_variance": 30**2,
            "inter_merged": (0.8 + 900 / 2500) / 2,
        }
    )
    assert set(jobs["idle"].values()) == {0}
    ramp = {"cv": 0.5, "mac": 25, "trend": 5, "temporal": 0.4 * 0.5 + 0.4 * 25 / 75 + 0.2}
    assert {name: jobs["ramp"][name] for name in ramp} == approx(ramp)
    assert jobs["ramp"]["intra_merged"] == jobs["ramp"]["inter_merged"] == 0

    assert printed["most_wasteful"] == ["mixed", "idle", "ramp"]
    wasted = {name: 3600 * job["wasted_gpu_hours"] for name, job in printed["jobs"].items()}
    assert wasted == approx({"mixed": 160 * 0.55, "idle": 40, "ramp": 10})
    bins = {row["bin"]: row for row in printed["bins"]["gpu_utilization"] if row["jobs"]}
    hours = {name: row["share_of_node_hours"] for name, row in bins.items()}
    assert hours == approx({"0": 20 / 120, "(60, 75]": 20 / 120, "(75, 100]": 80 / 120})
    assert printed["correlations"]["gpu_utilization_peak"]["node_hours"] == approx(
        statistics.correlation([100, 0, 75], [80, 20, 20])
    )


def test_rounding_is_not_scaled_up_to_imbalance(analyze, tidy):
    series = {(job, "a", 0): [0.1 * job + 33.3] * (job + 6) for job in range(4)}
    printed = analyze(tidy(series))
    assert {job["gpu_utilization"]["temporal"] for job in printed["jobs"].values()} == {0}
    assert set(printed["correlations"]["gpu_utilization_temporal"].values()) == {None}


def test_an_outage_adds_no_hours_and_a_repeated_sample_no_weight(analyze, write):
    rows = [(0, 10), (10, 10), (20, 30), (20, 50), (5000, 20), (5010, ""), (5020, 20)]
    text = "".join(f"{time},0,{value}\n" for time, value in rows)
    printed = analyze(write("n.csv", "timestamp,gpu_id,gpu_utilization\n" + text))
    job = printed["jobs"]["all"]
    assert job["gpu_utilization"]["mean"] == approx(20)
    # The gaps are 10, 10, 4980 and 20. Their median stands for the outage and the first sample.
    assert 3600 * job["gpu_hours"] == approx(40 + 2 * 15)
    counts = {name: count for name, count in printed["samples"].items() if count}
    assert counts == {"used": 5, "repeated": 1, "without_value": 1}


def plainly(rows, metric):
    means, cvs, macs, trends = {}, [], [], []
    for (node, _), own in rows.dropna(subset=metric).groupby(["node", "gpu_id"]):
        times, values = own.sort_values("timestamp")[["timestamp", metric]].T.to_numpy().tolist()
        means.setdefault(node, []).append(mean := statistics.fmean(values))
        cvs.append(mean and statistics.pstdev(values) / mean)
        macs.append(sum(abs(a - b) for a, b in itertools.pairwise(values)) / len(values))
        trends.append(abs(statistics.linear_regression(times, values).slope) if times[1:] else 0)

    def spread(values):
        return max(values) and 1 - min(values) / max(values)

    nodes = list(map(statistics.fmean, means.values()))
    return {
        "peak": rows[metric].max(),
        "cv": max(cvs),
        "mac": max(macs),
        "trend": max(trends),
        "intra_range": max(map(spread, means.values())),
        "intra_variance": max(map(statistics.pvariance, means.values())),
        "inter_range": spread(nodes),
        "inter_variance": statistics.pvariance(nodes),
    }


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_random_jobs_in_random_order_and_many_pieces(analyze, tmp_path, monkeypatch, kind):
    rng, rows = np.random.default_rng(len(kind)), []
    for job in range(12):
        for node, gpu in itertools.product(range(rng.integers(1, 4)), range(rng.integers(1, 5))):
            times = 1.7e9 + np.cumsum(rng.integers(1, 20, rng.integers(1, 30)))
            top = rng.choice([0, 30, 100])
            rows += [(t, job, f"n{node}", gpu, rng.uniform(0, top), rng.random()) for t in times]
    columns = ["timestamp", "job_id", "node", "gpu_id", "gpu_utilization", "sm_active"]
    frame = pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=1)
    frame["sm_active"] = frame["sm_active"].mask(rng.random(len(frame)) < 0.1)
    frame["fb_used"] = rng.integers(0, 4001, len(frame))
    frame["fb_free"] = 4000 - frame["fb_used"]
    getattr(frame, f"to_{kind}")(tmp_path / f"t.{kind}")
    monkeypatch.setattr(files, "_PIECE", 20_000)
    jobs = analyze(tmp_path / f"t.{kind}")["jobs"]
    frame["memory_utilization"] = frame["fb_used"] / 40
    assert list(jobs) == list(map(str, range(12)))
    for job, own in frame.groupby("job_id"):
        for metric in ("gpu_utilization", "memory_utilization", "sm_active"):
            expected = plainly(own, metric)
            found = {name: jobs[str(job)][metric][name] for name in expected}
            assert found == approx(expected, abs=1e-9)


def test_tables_and_page(analyze, tidy, table, tmp_path):
    analyze(tidy({("<b>job</b>", *gpu[1:]): values for gpu, values in BY_HAND.items()}))
    gpus = table("gpus").set_index(["node", "gpu_id"])
    assert gpus.loc[("d", "0"), "gpu_utilization_slope"] == -5
    assert table("jobs")[["nodes", "gpus", "samples"]].to_numpy().tolist() == [[4, 7, 22]]
    assert table("bins")["jobs"].tolist() == [0, 0, 0, 0, 0, 0, 1]
    assert table("correlations").attrs == {"format_version": 1}
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;job" in page
    assert "<b>job" not in page
