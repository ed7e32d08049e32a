"""Stored sweeps open in every release, and their pages show their figures."""

import json
import shutil

import pandas as pd
import pytest
from support.inputs import ROOT

from elastisim_py import InputError, read_sweep
from elastisim_py.analysis.sweeps import Sweep, add_sweep
from elastisim_py.analysis.sweeps.layout import Layout, choose_layout
from elastisim_py.experiments.sweep.study import Study
from elastisim_py.formats.sweeps.folder import Entry, Index, Result, read_record

STORED = ROOT / "tests/stored/sweep_version_1"


class Sketch:
    """A page that keeps the data of its charts, and all its text."""

    def __init__(self, sweep):
        self.charts, self.texts = {}, []
        self.heading = self.paragraph = self.figures = self.table = self.texts.append
        self.define = self.answer = self.texts.append
        add_sweep(self, sweep)

    def chart(self, title, figure, data, about):
        self.charts[title] = figure, data


def test_a_stored_sweep_opens_with_the_table_that_it_had():
    result, table = read_sweep(STORED), pd.read_csv(STORED / "table.csv")
    pd.testing.assert_frame_equal(result.table[table.columns], table, check_dtype=False)
    (folder,) = (STORED / "runs").iterdir()
    assert result.runs["folder"][0] == str(folder)
    assert read_record(folder).result.metrics["makespan"] == result.runs["makespan"][0]


@pytest.mark.parametrize("spec", [STORED, ROOT / "examples/malleable_share"], ids=lambda p: p.name)
def test_a_stored_spec_is_accepted(spec, tmp_path):
    notes = []
    Study(spec / "sweep.yaml", tmp_path, notes.append)
    assert not notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "runs": "elsewhere"}, "version 2 needs a newer"),
        ({"runs": [{}]}, "it is damaged"),
        ({"axes": [["other"]]}, "do not match its axes"),
    ],
)
def test_a_newer_or_damaged_index_is_refused(tmp_path, change, message):
    path = shutil.copytree(STORED, tmp_path / "out") / "sweep_index.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_sweep(path.parent)


def test_charts_have_means_with_error_bars_and_differences_from_a_line_at_zero():
    charts = Sketch(read_sweep(STORED)).charts
    table = pd.read_csv(STORED / "table.csv").query("metric == 'mean_wait_time'")
    figure, data = charts["Mean wait"]
    assert list(data["Mean wait (min)"]) == pytest.approx(list(table["mean"] / 60))
    assert list(data["95% high"]) == pytest.approx(list(table["mean_high"] / 60))
    assert [trace.name for trace in figure.data] == ["fcfs", "easy"]
    margins = [margin for trace in figure.data for margin in trace.error_y.array]
    assert margins == pytest.approx(list((table["mean_high"] - table["mean"]) / 60))
    _, data = charts["Mean wait, against the baseline"]
    assert list(data["Difference (min)"]) == pytest.approx([0, 0, *table["difference"][2:] / 60])


@pytest.mark.parametrize(
    "cases",
    [[{}], [{"a": True}, {"a": False}], [{"a": 1}, {"a": "x"}], [{"a": 0.5}, {"a": 2}]],
    ids=["nothing varied", "flags", "mixed", "numbers"],
)
def test_any_labels_give_a_page(cases):
    runs = [
        Entry(labels, None, Result(status="done", metrics={"mean_wait_time": wait}))
        for wait, labels in enumerate(cases, 4)
    ]
    axes = [list(cases[0])] if cases[0] else []
    index = Index(simulator="", axes=axes, baseline=cases[0], metrics_window="", runs=runs)
    sketch = Sketch(Sweep(index, None))
    *_, table = (text for text in sketch.texts if isinstance(text, pd.DataFrame))
    assert list(table["Mean wait (s)"]) == ["4", "5"][: len(cases)]
    if axes:
        assert list(sketch.charts["Mean wait, against the baseline"][1]["Difference (s)"]) == [0, 1]


@pytest.mark.parametrize(
    ("values", "layout"),
    [
        ({"p": "ab", "x": [0, 1, 2]}, Layout(["x"], ["p"], [], True)),
        ({"x": [1, 4, 16, 64], "y": [1, 2]}, Layout(["x"], ["y"], [], True, True)),
        ({"x": [1, 50, 100]}, Layout(["x"], [], [], True)),
        ({"q": "abc", "p": "abc", "x": [0, 1]}, Layout(["x"], ["p"], ["q"], True)),
        ({"p": "abc", "q": "ab", "x": [7]}, Layout(["q"], ["p"], [])),
    ],
)
def test_the_layout(values, layout):
    runs = pd.MultiIndex.from_product(map(list, values.values()), names=list(values)).to_frame()
    assert choose_layout(runs, [[key] for key in values], ["p"]) == layout
