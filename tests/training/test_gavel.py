"""The generator `gavel`."""

import gzip
import json

import pytest
from support.inputs import GPUS, SHARED, needs_shared, star_xml

from elastisim_py import InputError, simulate

LOG = """timestamp,duration,num_gpus,gpu_time,cluster
2017-10-01 00:00:00,600,1,600,a
2017-10-01 01:00:00,100,3,300,a
2017-10-01 02:00:00,50,8,400,a
"""
TABLE = {
    "k80": {"('A (batch size 8)', 1)": {"null": 2, "('B', 4)": [1, 1]}, "('B', 4)": {"null": 0}},
    "v100": {"('A (batch size 8)', 1)": {"null": 8}, "('B', 4)": {"null": 3}},
    "k80_unconsolidated": {"('B', 4)": {"null": 9}},
}


def draw(folder, table, types, **keys):
    link = 'bandwidth="1GBps" latency="0s"'
    platform = star_xml([('speed="1Gf"', GPUS | {"gpu_type": name}, link) for name in types])
    (folder / "platform.xml").write_text(platform)
    (folder / "log.csv").write_text(LOG)
    (folder / "table.json").write_text(json.dumps(table))
    spec = {"generator": "gavel", "throughputs": "table.json"} | keys
    (folder / "spec.json").write_text(json.dumps(spec))
    return simulate(jobs=folder / "spec.json", platform=folder / "platform.xml", scheduler="fcfs")


def test_a_job_is_slower_by_the_table_and_avoids_a_type_that_gives_0(tmp_path):
    results = draw(tmp_path, TABLE, ["k80", "v100"], log="log.csv", jobs=2, load=0.01)
    assert list(results.job_statistics["Makespan"]) == pytest.approx([2400, 100])
    assert list(results.job_details["GPU seconds"]) == pytest.approx([2400, 400])
    assert results.job_statistics["Submit Time"][1] == pytest.approx(1000 / (8 * 0.01))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"k80": {"A": {"null": 1}}}, "expected a job such as"),
        ({"k80": {"('A', 1)": {"null": -1}}}, "expected a number of at least 0"),
        ({"k80": {"('A', 8)": {"null": 1}}}, "no job that runs on at most 4 GPUs"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        draw(tmp_path, table, ["k80"])


@needs_shared
def test_gavels_own_table_sets_the_ratio_of_run_times(tmp_path):
    path = SHARED / "data/dl/gavel/simulation_throughputs.json.gz"
    table = json.loads(gzip.decompress(path.read_bytes()))
    keys = {"throughputs": str(path), "jobs": 20}
    old, new = (draw(tmp_path, {}, [name] * 2, **keys) for name in ("p100", "v100"))
    ratios = old.job_statistics["Makespan"] / new.job_statistics["Makespan"]
    details = old.job_details
    gpus = (details["GPU seconds"] / old.job_statistics["Makespan"]).round().astype(int)
    for name, count, ratio in zip(details["Name"], gpus, ratios, strict=True):
        key = repr((name.removeprefix("stand-in-").rpartition("-")[0], count))
        assert ratio == pytest.approx(table["v100"][key]["null"] / table["p100"][key]["null"])
