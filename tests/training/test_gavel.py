"""The generator `gavel`."""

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
def test_gavels_own_table_makes_k80s_slower_than_v100s(tmp_path):
    keys = {"throughputs": str(SHARED / "data/dl/gavel/simulation_throughputs.json.gz"), "jobs": 20}
    slow, fast = (
        draw(tmp_path, {}, types, **keys).job_statistics["Makespan"]
        for types in (["k80"] * 7 + ["v100"], ["v100"] * 8)
    )
    assert (slow / fast).min() >= 0.999
    assert (slow / fast).median() > 2
