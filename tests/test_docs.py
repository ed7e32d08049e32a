"""The documentation's examples run, and its reference tables are complete."""

import re
import runpy

import pytest
from support.inputs import ROOT
from support.processes import elastisim

from elastisim_py import simulate
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.arithmetic import FUNCTIONS
from elastisim_py.model.settings import Settings
from elastisim_py.model.task_types import TASK_TYPES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert elastisim("init", ".").returncode == 0
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    assert runpy.run_path("page.py").keys() & {"results", "jobs"}


def test_the_tutorials_job_ends_when_it_says(tmp_path):
    (tmp_path / "mine.yaml").write_text(blocks(ROOT / "docs" / "tutorial.md", "yaml")[0])
    results = simulate(jobs=tmp_path / "mine.yaml", nodes=8, scheduler="malleable_min")
    assert list(results.job_statistics["End Time"]) == [107]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "configuration.md",
            [*Settings().recorded(), "log_node_utilization", "scheduler_in_process"],
        ),
        ("results.md", TABLES),
        ("workloads.md", [*TASK_TYPES, *FUNCTIONS]),
    ],
)
def test_a_reference_names_everything(page, names):
    assert set(names) <= set(re.findall(r"\w+", (ROOT / "docs" / page).read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text()):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / target).read_text(errors="replace"), re.MULTILINE
        )
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
