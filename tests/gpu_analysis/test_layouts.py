"""Telemetry as the tools write it."""

import pandas as pd
import pytest
from pytest import approx
from support.inputs import SHARED, needs_shared

from elastisim_py.formats import files

# In each layout, GPU 0 is at 80 and then 40, and GPU 1 at 30. At most 1 of 4 GiB is used.
SMI = "timestamp, utilization.gpu [%], utilization.memory [%], memory.used [MiB]"
LAYOUTS = {
    "nvidia-smi": f"""index, name, {SMI}, memory.total [MiB], fan.speed [%]
0, NVIDIA A100, 2025/01/02 03:04:05.000, 80 %, 99 %, 1024 MiB, 4096 MiB, [N/A]
1, NVIDIA A100, 2025/01/02 03:04:05.002, 30 %, 99 %, 512 MiB, 4096 MiB, [N/A]
0, NVIDIA A100, 2025/01/02 03:04:06.000, 40 %, 99 %, [Not Supported], 4096 MiB, [N/A]
1, NVIDIA A100, 2025/01/02 03:04:06.002, 30 %, 99 %, 512 MiB, 4096 MiB, [N/A]
0, NVIDIA A100, 2025/01/0""",
    "nvidia-smi without index or units": f"""{SMI}, memory.free [MiB]
2025/01/02 03:04:05.000, 80, 99, 1024, 3072
2025/01/02 03:04:05.002, 30, 99, 512, 3584
{SMI}, memory.free [MiB]
2025/01/02 03:04:06.000, 40, 99, 0, 4096
2025/01/02 03:04:06.002, 30, 99, 512, 3584
""",
    "DCGM fields": """time_ms;GPU;DCGM_FI_DEV_GPU_UTIL;mem_util_pct;mem_used_gib;mem_total_mib
0;0;80,0;99;1;4096
0;1;30,0;99;0,5;4096
1000;0;40,0;99;0,5;4096
1000;1;30,0;99;0,5;4096
2000;1;9223372036854775794;99;0,5;4096
""",
    "dcgm-exporter": """timestamp,metric_name,gpu_id,Hostname,job,value
2025-01-02T03:04:05Z,DCGM_FI_DEV_GPU_UTIL,0,a,exporter,80
2025-01-02T03:04:05Z,DCGM_FI_DEV_GPU_UTIL,1,a,exporter,30
2025-01-02T03:04:05Z,DCGM_FI_DEV_MEM_COPY_UTIL,0,a,exporter,99
2025-01-02T03:04:06Z,DCGM_FI_DEV_FB_USED,0,a,exporter,1024
2025-01-02T03:04:07Z,DCGM_FI_DEV_FB_FREE,0,a,exporter,3072
2025-01-02T03:04:06Z,DCGM_FI_DEV_GPU_UTIL,1,a,exporter,30
2025-01-02T03:04:06Z,DCGM_FI_DEV_GPU_UTIL,0,a,exporter,40
""",
    "dcgmi dmon": """#Entity   GPUTL   MCUTL   FBTTL   FBUSD
ID
GPU 1     30      99      4096    512
GPU 0     80      99      4096    1024
GPU-I 7   0       0       0       0
#Entity   GPUTL   MCUTL   FBTTL   FBUSD
ID
GPU 1     30      99      4096    N/A
GPU 0     40      99      4096    0
""",
    "dcgmi dmon with times": """2025-01-02 03:04:05 #Entity   GPUTL   MCUTL   FBFRE   FBUSD
2025-01-02 03:04:05 ID
2025-01-02 03:04:05 GPU 0     80      99      3072    1024
2025-01-02 03:04:05 GPU 1     30      99      3584    512
2025-01-02 03:04:06 GPU 0     40      99      3584    512
2025-01-02 03:04:06 GPU 1     30      99      3584    512
""",
}
HEADER = "timestamp,job_id,node,gpu_id,gpu_utilization"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_figures(analyze, write, layout):
    job = analyze(write("node.log", LAYOUTS[layout]))["jobs"]["all"]
    expected = {"peak": 80, "cv": 20 / 60, "mac": 20, "trend": 40, "intra_range": 0.5}
    assert {name: job["gpu_utilization"][name] for name in expected} == approx(expected)
    assert (job["nodes"], job["gpus"], 3600 * job["gpu_hours"]) == approx((1, 2, 4))
    assert job["memory_utilization"]["peak"] == 25
    assert job["mem_copy_utilization"]["peak"] == 99


def turns(count, rounds):
    """GPU n is at 10 n."""
    times = [(f"03:{t // 60:02}:{t % 60:02}.00{n}", n) for t in range(rounds) for n in range(count)]
    return [f"2025/01/02 {time}, {10 * gpu} %, 1 %, 100 MiB" for time, gpu in times]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_gpus_are_told_apart_by_their_turns(analyze, write, table, monkeypatch, count):
    monkeypatch.setattr(files, "_PIECE", 4000)
    printed = analyze(write("a.csv", "\n".join([SMI, *turns(count, 31)])), "--gpu-memory", "1GiB")
    assert table("gpus")["gpu_utilization_mean"].tolist() == list(range(0, 10 * count, 10))
    assert printed["jobs"]["all"]["memory_utilization"]["peak"] == approx(100 * 100 / 1024)


def test_a_lost_turn_is_refused(refusal, write):
    rows = turns(4, 200)
    del rows[721]
    assert "a.csv:722: from about here" in refusal(write("a.csv", "\n".join([SMI, *rows])))


@pytest.mark.parametrize("names", ["a.csv b.day1.txt", "a/gpus.csv b/gpus.csv", "g.a.csv g.b.csv"])
def test_files_without_nodes_are_nodes(analyze, write, tmp_path, names):
    for name, value in zip(names.split(), (100, 25), strict=True):
        write(name, f"timestamp,gpu,gpu_util\n0,0,{value}\n")
    for _ in ("the first run", "a second, with the first one's tables in the folder"):
        assert analyze(tmp_path)["jobs"]["all"]["gpu_utilization"]["inter_range"] == 0.75


@pytest.mark.parametrize(
    ("names", "header"),
    [
        ("a/mon.csv a/tue.csv b/mon.csv", "timestamp,gpu,gpu_util"),
        ("a.gpu0.csv a.gpu1.csv b.gpu0.csv", "timestamp,power,gpu_util"),
    ],
)
def test_two_gpus_are_not_taken_for_one(refusal, write, tmp_path, names, header):
    for name in names.split():
        write(name, f"{header}\n0,0,10\n10,0,10\n20,0,10\n")
    assert "would both be GPU 0 of the node" in refusal(tmp_path)


def test_the_logs_of_a_node_may_overlap_a_little(analyze, write, tmp_path):
    for name, times in (("a.1.csv", (0, 1, 2, 3)), ("a.2.csv", (2, 3, 4, 5)), ("b.csv", (0, 1))):
        write(name, "timestamp,gpu,gpu_util\n" + "".join(f"{time},0,10\n" for time in times))
    assert 3600 * analyze(tmp_path)["totals"]["gpu_hours"] == approx(6 + 2)


@pytest.mark.parametrize("keys", [["job_id"], ["node", "gpu_id"], ["year", "job_id", "node"]])
def test_partitioned_parquet(analyze, tmp_path, keys):
    rows = [(0, "7", "a/1", 0, 80), (0, "7", "b", 0, 20), (0, "8", "b", 1, 5), (0, None, "b", 2, 9)]
    frame = pd.DataFrame(rows, columns=HEADER.split(",")).assign(year=2025)
    frame.to_parquet(tmp_path / "parts", partition_cols=keys)
    jobs = analyze(tmp_path / "parts")["jobs"]
    ranges = {name: job["gpu_utilization"]["inter_range"] for name, job in jobs.items()}
    assert ranges == {"7": 0.75, "8": 0}


def test_the_job_of_prometheus_is_no_job(analyze, write):
    text = "timestamp,job,instance,gpu,DCGM_FI_DEV_GPU_UTIL\n0,dcgm,a:9400,0,5\n"
    assert list(analyze(write("t.csv", text))["jobs"]) == ["all"]


def test_a_log_may_break_off_anywhere(analyze, write):
    header = "timestamp, index, utilization.gpu [%], memory.used [MiB], memory.total [MiB]"
    whole, last = (f"2025/01/02 03:04:0{second}.000, 0, 45 %, 250 MiB, 1000 MiB" for second in "01")
    for length in (12, 29, 35, 37, 44, 48, len(last) - 1):
        job = analyze(write("a.csv", f"{header}\n{whole}\n{last[:length]}"))["jobs"]["all"]
        assert (job["gpu_utilization"]["mean"], job["memory_utilization"]["mean"]) == (45, 25)


def test_job_ids_with_gaps(analyze, tmp_path):
    columns = {"job_id": [7.0, None, 7.0], "node": "a", "gpu_id": 0, "gpu_utilization": [0, 9, 50]}
    times = pd.date_range("2025-01-02", periods=3, freq="10s", tz="Asia/Tokyo")
    pd.DataFrame(columns).assign(timestamp=times).to_parquet(tmp_path / "t.parquet")
    printed = analyze(tmp_path / "t.parquet")
    assert printed["jobs"]["7"]["gpu_utilization"]["trend"] == 2.5
    assert printed["samples"]["without_job"] == 1


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("45488.4167,1,a,0,50\n45488.4174,1,a,0,50", "a spreadsheet's days"),
        ("0,1,a,0,0.5\n1,1,a,0,0.9", "it is read as percent"),
        ("0,1,a,0,50,1000\n1,1,a,0,50,1000", "give --gpu-memory"),
        ("0,1,a,0,50\n0,1,a,1,,1000,2000", "each GPU has one sample"),
    ],
)
def test_doubtful_input_gets_a_note(analyze, write, rows, note):
    assert note in " ".join(analyze(write("t.csv", f"{HEADER},fb_used,fb_total\n{rows}"))["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: the file is empty"),
        (HEADER, "there is no sample of gpu_utilization"),
        (f"{HEADER}\n0,1,a,0,", "there is no sample of gpu_utilization"),
        (f"{HEADER}\n0,,a,0,5", "no sample has a job_id"),
        (f"{HEADER}\n0,1,a,0,5\n1,1,a,0,101", "t.csv:3: gpu_utilization is '101', but"),
        (f"{HEADER}\n0,1,a,0,busy", "t.csv:2: gpu_utilization is 'busy', not a number"),
        (f"{HEADER}\n0,1,a,0,5x3", "t.csv:2: gpu_utilization is '5x3', not a number"),
        (f"{HEADER}\n0,1,a,0,5 W", "t.csv:2: gpu_utilization is '5 W'"),
        (f"{HEADER},sample_seconds\n0,1,a,0,5,0", "t.csv:2: sample_seconds is '0', but must"),
        (f"{HEADER}\nnoon,1,a,0,5", "t.csv:2: timestamp is 'noon'"),
        (f"{HEADER}\n0,1,a,0,5,6", "t.csv:2: this row has 6 cells"),
        (f"{HEADER},fb_used,fb_total\n0,1,a,0,5,9,3", "job 1 uses 300% of the memory of GPU 0"),
        ("timestamp,node,gpu_id,power\n0,a,0,5", "no column gpu_utilization, only timestamp,"),
        ("timestamp,job_id,node,gpu_utilization\n0,1,a,5", "it has no column gpu_id"),
        ("timestamp,gpu_util\n0,1\n1,1\n9,1\n10,1\n11,1\n40,1\n99,1", "give --gpus-per-node"),
    ],
)
def test_bad_input_is_named(refusal, write, text, message):
    assert message in refusal(write("t.csv", text))


@needs_shared
def test_real_logs(analyze):
    folder = SHARED / "data/telemetry"
    nodes = [pd.read_csv(path) for path in sorted((folder / "dcgm-2node-h100").iterdir())]
    means = [node.groupby("gpu")["gpu_util_pct"].mean().mean() for node in nodes]
    job = analyze(folder / "dcgm-2node-h100")["jobs"]["all"]
    assert job["gpu_utilization"]["inter_range"] == approx(1 - min(means) / max(means))
    most = max(node["mem_used_mib"].max() for node in nodes)
    assert job["memory_utilization"]["peak"] == approx(100 * most / 81559)

    path = folder / "nvidia-smi-8xh100.first9600.csv.gz"
    use = pd.read_csv(path).iloc[:, 2].str.strip(" %").astype(int).to_numpy().reshape(-1, 8)
    job = analyze(path)["jobs"]["all"]
    assert job["gpu_utilization"]["cv"] == approx(max(use.std(axis=0) / use.mean(axis=0)))

    path = folder / "dcgm-exporter-snapshot.2hosts.csv"
    wide = pd.read_csv(path).pivot(index="uuid", columns="metric_name", values="value")
    used, free = wide["DCGM_FI_DEV_FB_USED"], wide["DCGM_FI_DEV_FB_FREE"]
    job = analyze(path)["jobs"]["all"]
    assert (job["nodes"], job["gpus"]) == (2, 16)
    assert job["memory_utilization"]["mean"] == approx((100 * used / (used + free)).mean())


@pytest.mark.parametrize("is_long", [False, True])
def test_dcgms_new_names_and_units_give_the_figures_of_the_old(analyze, write, is_long):
    names = {
        "DEV_GPU_UTIL": ("DEV_GPU_UTIL_RATIO", [57, 100], [0.57, 1]),
        "DEV_MEM_COPY_UTIL": ("DEV_MEMORY_UTIL_RATIO", [7, 20], [0.07, 0.2]),
        "DEV_FB_USED": ("DEV_FB_USED_BYTES", [1024, 2048], [2**30, 2**31]),
        "DEV_FB_TOTAL": ("DEV_FB_CAPACITY_BYTES", [8192, 8192], [2**33, 2**33]),
        "DEV_POWER_USAGE": ("DEV_BOARD_POWER_WATTS", [90, 300], [90, 300]),
        "PROF_SM_ACTIVE": ("PROF_SM_UTIL_RATIO", [0.5, 0.6], [0.5, 0.6]),
        "PROF_PIPE_TENSOR_ACTIVE": ("PROF_TENSOR_UTIL_RATIO", [0.1, 0.2], [0.1, 0.2]),
        "PROF_DRAM_ACTIVE": ("PROF_DRAM_UTIL_RATIO", [0.3, 0.4], [0.3, 0.4]),
    }

    def figures(columns):
        labels = {"timestamp": [0, 10], "hostname": "n", "gpu": 0}
        frame = pd.DataFrame(labels | {f"DCGM_FI_{k}": v for k, v in columns.items()})
        if is_long:
            frame = frame.melt(list(labels), var_name="metric_name")
        return analyze(write("dcgm.csv", frame.to_csv(index=False)))["jobs"]["all"]

    new = figures({name: values for name, _, values in names.values()})
    assert new == figures({name: values for name, (_, values, _) in names.items()})
    assert (new["gpu_utilization"]["mean"], new["memory_utilization"]["peak"]) == (78.5, 25)


@pytest.mark.parametrize(
    ("name", "value"), [("DCGM_FI_DEV_FB_USED_PERCENT", 0.25), ("memory_used_pct", 25)]
)
def test_a_share_of_the_memory_is_its_utilization(analyze, write, name, value):
    path = write("a.csv", f"timestamp,node,gpu,gpu_util,{name}\n0,n,0,50,{value}\n")
    assert analyze(path)["jobs"]["all"]["memory_utilization"]["peak"] == 25


def test_a_ratio_above_1_is_percent_in_all_files(analyze, refusal, write):
    header = "timestamp,Hostname,gpu,DCGM_FI_DEV_GPU_UTIL_RATIO\n"
    busy, idle = write("a.csv", f"{header}0,n,0,50\n"), write("b.csv", f"{header}10,n,0,1\n")
    printed = analyze(busy, idle)
    assert printed["jobs"]["all"]["gpu_utilization"]["mean"] == 25.5
    assert "read as percent" in printed["notes"][0]
    assert "a.csv:2: DCGM_FI_DEV_GPU_UTIL_RATIO is '50', but its earlier" in refusal(idle, busy)


@pytest.mark.parametrize("utilization", ["50", "50,5"])
def test_memory_in_thousands(analyze, write, utilization):
    header = "timestamp;node;gpu;gpu_util;memory_used;memory_total"
    path = write("a.csv", f"{header}\n0;n;0;{utilization};12.811;51244\n")
    assert analyze(path)["jobs"]["all"]["memory_utilization"]["peak"] == 25
