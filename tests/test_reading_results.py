"""`Results` reads each table when it is first used, yet as it was when the folder was opened."""

import copy
import pickle
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support.inputs import ROOT

from elastisim_py import InputError, Results, read_results
from elastisim_py.analysis import results as results_module

STORED = ROOT / "tests/stored/version_1/results"
STATUSES = ["completed", "killed", "rejected"]


@pytest.fixture(params=[0, 1 << 20], ids=["held open", "copied"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(results_module, "_MOST_BYTES_COPIED", request.param)
    return shutil.copytree(STORED, tmp_path / "results")


def test_each_table_is_as_pandas_reads_it(folder):
    tables = read_results(folder).tables
    assert tables.keys() == {path.stem for path in folder.glob("*.csv")}
    for name, table in tables.items():
        expected = pd.read_csv(folder / f"{name}.csv", dtype=dict(table.dtypes))
        if name == "job_statistics":
            expected = expected.replace(-1, float("nan"))
        texts = dict.fromkeys(table.select_dtypes("str"), "")
        pd.testing.assert_frame_equal(table, expected.fillna(texts))


def test_results_outlive_their_folder(folder):
    results = read_results(folder)
    shutil.rmtree(folder)
    assert list(results.job_statistics["Status"]) == STATUSES
    assert results.tables["job_statistics"] is results.job_statistics


def test_results_can_be_pickled_copied_and_made_by_hand(folder):
    for clone in (copy.deepcopy, copy.copy, lambda value: pickle.loads(pickle.dumps(value))):
        assert list(clone(read_results(folder)).job_statistics["Status"]) == STATUSES
    made = Results({}, {"mine": pd.DataFrame({"a": [1]})})
    made.tables["more"] = made.mine + 1
    assert made.more["a"].tolist() == [2]


def test_a_broken_table_is_named_and_spoils_no_other(folder):
    (folder / "resizes.csv").write_text("Time,Job,From,To\n1,0,,2\n")
    results = read_results(folder)
    assert len(results.job_statistics) == 3
    with pytest.raises(InputError, match=r"resizes\.csv:2: From: expected a whole number"):
        _ = results.resizes
    (folder / "resizes.csv").unlink()
    with pytest.raises(InputError, match=r"resizes\.csv: cannot be read"):
        read_results(folder)


def test_the_summary_needs_no_pandas():
    program = (
        "import sys, elastisim_py; results = elastisim_py.read_results(sys.argv[1]);"
        "print(results, results.summary['nodes'], {'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, STORED]).endswith(b" set()\n")
