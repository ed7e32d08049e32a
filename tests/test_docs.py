"""The documentation's examples run, and its reference tables are complete."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from support.inputs import ROOT
from support.processes import PATIENCE, elastisim

from elastisim_py import simulate
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.arithmetic import FUNCTIONS
from elastisim_py.model.settings import Settings
from elastisim_py.model.task_types import TASK_TYPES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert elastisim("init", ".").returncode == 0
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    assert runpy.run_path("page.py").keys() & {"results", "jobs"}


def test_the_sample_job_and_platform_of_the_reference_run(tmp_path):
    jobs, platform = tmp_path / "jobs.yaml", tmp_path / "platform.xml"
    jobs.write_text(blocks(ROOT / "docs/workloads.md", "yaml")[0])
    platform.write_text(blocks(ROOT / "docs/platforms.md", "xml")[0])
    results = simulate(jobs=jobs, nodes=16, scheduler="malleable_min")
    assert list(results.attempts["Nodes"]) == [2, 16]
    replay = simulate(jobs=ROOT / "workloads/sacct.txt", platform=platform)
    assert (replay.summary["nodes"], replay.summary["gpus"]) == (16, 64)


@pytest.fixture
def clone(tmp_path):
    """A clone after its installation. There, `install.sh` and `test.sh` do nothing."""
    for name in ("examples", "platforms", "schedulers", "workloads"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "demo.sh", tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    python = shlex.quote(sys.executable)
    scripts = {
        "install.sh": "",
        "test.sh": "",
        ".venv/bin/python": f'exec {python} "$@"',
        ".venv/bin/elastisim": f'exec {python} -m elastisim_py "$@"',
    }
    for name, line in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


def follow(page, clone):
    """Saves the page's files and gives its commands, in turn. They must print what it shows."""
    script = []
    pattern = r"(?:Save this as `(\S+)`:\s+)?```(\w+)\n(.*?)```"
    for name, language, text in re.findall(pattern, page.read_text(), re.DOTALL):
        if name:
            script.append(f"printf %s {shlex.quote(text)} > {name}")
        elif language == "sh":
            script.append(text)
    result = subprocess.run(
        ["bash", "-e", "-c", "\n".join(script)],
        cwd=clone,
        env=os.environ | {"PATH": f"{clone / '.venv/bin'}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    printed = iter(result.stdout.splitlines())
    for line in filter(None, "".join(blocks(page, "text")).splitlines()):
        assert line in printed  # this uses up the lines before it, so the order counts too


def test_the_readmes_commands_run(clone):
    follow(ROOT / "README.md", clone)
    assert (clone / "wait.pdf").read_bytes().startswith(b"%PDF")
    assert (clone / "policy-analysis/report.html").exists()


def test_the_explanation_of_a_wait_is_what_the_page_shows(clone):
    follow(ROOT / "docs/explaining.md", clone)


def test_the_tutorial_runs_and_prints_what_it_shows(clone):
    follow(TUTORIAL, clone)
    study = clone / "study"
    assert (study / "wait.pdf").read_bytes().startswith(b"%PDF")
    assert blocks(TUTORIAL, "py")[0] in (study / "narrowest.py").read_text()
    assert blocks(TUTORIAL, "yaml")[-1] in (study / "sweep.yaml").read_text()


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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]
        assert anchor in ["", *anchors], target


def test_every_page_and_example_is_in_an_index():
    index, examples = ((ROOT / "docs" / name).read_text() for name in ("README.md", "examples.md"))
    linked = {"README.md", *re.findall(r"\(([\w-]+\.md)\)", index)}
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}
    assert set(os.listdir(ROOT / "examples")) <= set(re.findall(r"`(\w+)`", examples))
