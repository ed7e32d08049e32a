"""The analysis of a graph file or of a run, from its input to its files."""

from __future__ import annotations

import math
import os
from pathlib import Path

import pandas as pd

from elastisim_py.analysis.pages import Page
from elastisim_py.analysis.results import Results, read_results
from elastisim_py.features.graphs.analysis.figures import TERMS, answer, in_words
from elastisim_py.features.graphs.analysis.measures import measure
from elastisim_py.features.graphs.analysis.predictions import parallelism, predict
from elastisim_py.features.graphs.analysis.section import add_parallelism, add_runs
from elastisim_py.features.graphs.formats.reader import read_graph_file
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.frames import write_csv
from elastisim_py.model.errors import InputError

DEFAULT_SPEED = 1e12  # that of the nodes of `--nodes N`
TABLE_NAME, PAGE_NAME = "graphs.csv", "graphs.html"


def analyze_graph(
    source: str | os.PathLike[str] | Results,
    *,
    nodes: int | None = None,
    bandwidth: float | None = None,
    rate: float | None = None,
    speed: float | None = None,
    out: str | os.PathLike[str] | None = None,
    encoding: str = "",
) -> pd.DataFrame:
    """The figures of a graph file in one row, or those of a run in a row for each graph task.

    For a file, `nodes` (workers), `bandwidth` (bytes/s) and `rate` (graphs/s) give the loads, and
    `speed` (flop/s) turns flops into time. With `out`, a folder, the table and a page are written.
    `encoding` is that of the file. Remarks on the file are in the result's `attrs["notes"]`.
    """
    machine = {"nodes": nodes, "bandwidth": bandwidth, "rate": rate, "speed": speed}
    given = {name: value for name, value in machine.items() if value is not None}
    for name, value in given.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be finite and above 0, but is {value}")
    name = "the run" if isinstance(source, Results) else os.fspath(source)
    page = Page(f"Analysis of {Path(name).name or name}")
    page.define(TERMS)
    files = InputFiles(Findings())
    if isinstance(source, Results) or os.path.isdir(source):
        if given:
            raise InputError(f"{name}: a run has its own machine, so leave out {', '.join(given)}")
        tables = (source if isinstance(source, Results) else read_results(source)).tables
        if not len(tables.get("graph_runs", ())):
            raise InputError(f"{name}: no graph task ran")
        rows = measure(tables)
        if out is not None:
            page.answer(answer(rows))
            add_runs(page, rows, tables["graph_vertices"])
    else:
        files.name_encoding(Path(source), encoding)
        graph = read_graph_file(Path(source), files)
        if graph is None:
            raise files.findings.failure()
        rows = predict(graph, speed or DEFAULT_SPEED, nodes, bandwidth, rate)
        if out is not None:
            page.answer(answer(rows))
            page.figures(in_words(rows.iloc[0].to_dict()))
            add_parallelism(page, parallelism(graph, speed or DEFAULT_SPEED))
    if out is not None:
        page.write(Path(out, PAGE_NAME))
        write_csv(rows, Path(out, TABLE_NAME))
    rows.attrs["notes"] = files.findings.notes
    return rows
