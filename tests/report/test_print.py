"""Pages printed on A4 by Chromium, judged by where the PDF has their text."""

import numpy as np
import pandas as pd
import pytest
from support.inputs import ROOT
from support.logs_with_waits import queue_waits, write_swf

from elastisim_py.analysis.pages import Page, heat_map, lines
from elastisim_py.analysis.report import write_report
from elastisim_py.cli import main

RIGHT_MARGIN = (210 - 12) * 72 / 25.4  # in points

# The texts of each chart and of each row of a table, which must each be whole on one sheet.
PARTS = """return [...document.querySelectorAll("figure, tr")].map((part) =>
    [...part.querySelectorAll("h3, th, td, .xtitle, .ytitle, .legendtext, .cbtitle")].map(
        (each) => each.textContent))"""


def squeezed(text):
    """Without what depends on the font: the gaps between words, and ligatures."""
    return (
        "".join(text.split())
        .replace("\N{LATIN SMALL LIGATURE FI}", "fi")
        .replace("\N{LATIN SMALL LIGATURE FF}", "ff")
    )


def visible_text(sheet):
    pieces = []

    def visit(text, matrix, place, *_):
        if place[4] * matrix[0] + place[5] * matrix[2] + matrix[4] < RIGHT_MARGIN:
            pieces.append(text)

    sheet.extract_text(visitor_text=visit)
    return squeezed("".join(pieces))


def parts_not_whole(browser, path):
    browser.open(path)
    parts = browser.run(PARTS)
    sheets = list(map(visible_text, browser.print_on_a4()))
    assert len(sheets) > 1
    return [
        texts
        for texts in parts
        if not any(all(squeezed(text) in sheet for text in texts) for sheet in sheets)
    ]


def test_wide_tables_colour_scales_and_right_edges_are_printed(browser, tmp_path):
    page = Page("Print")
    page.table(pd.DataFrame({f"column_{n}": [f"cell_{n}_of_many"] * 3 for n in range(14)}))
    for n in range(9):
        data = pd.DataFrame({f"across {n}.": [0, 1], f"up {n}.": [1, 2], "by": f"line {n}."})
        page.chart(f"Lines {n}.", *lines(data, *data.columns[:2], by="by"), wide=n % 3 == 0)
        matrix = pd.DataFrame(np.eye(3)).rename_axis(columns=f"columns {n}.")
        page.chart(f"Map {n}.", *heat_map(matrix, f"scale {n}."), wide=n % 2 == 0)
    page.write(tmp_path / "page.html")
    assert parts_not_whole(browser, tmp_path / "page.html") == []


@pytest.mark.parametrize("stored", ["version_1/results", "sweep_version_1"])
def test_a_report_is_printed_whole(browser, tmp_path, stored):
    write_report([ROOT / "tests/stored" / stored], tmp_path / "report.html")
    assert parts_not_whole(browser, tmp_path / "report.html") == []


def test_a_change_of_policy_is_printed_whole(browser, tmp_path):
    submits, waits = queue_waits(0, 600)
    log = write_swf(tmp_path / "log.swf", submits, waits, users=np.arange(600) % 40)
    assert main(["analyze", "policy", str(log), "--change-at", "50%", "--out", str(tmp_path)]) == 0
    assert parts_not_whole(browser, tmp_path / "report.html") == []
