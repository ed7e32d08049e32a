"""`elastisim plot`, judged by what its figures hold and by the files that it writes."""

from xml.etree import ElementTree

import pytest
from pypdf import PdfReader
from support.inputs import ROOT, timed
from support.sweeps import sweep_of

from elastisim_py import plot, read_results, simulate
from elastisim_py.cli import main

SWEEP = ROOT / "tests/stored/sweep_version_1"
T_OF_THREE = 4.302653  # t(0.975, 2) from a printed table


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The waits are 0, 100 and 110 s under FCFS, and 0, 100 and 0 s under EASY."""
    folder = tmp_path_factory.mktemp("runs")
    jobs = [timed(3, 100), timed(4, 10), timed(1, 50)]
    for policy in ("fcfs", "easy"):
        simulate(jobs=jobs, nodes=4, scheduler=policy, out=folder / policy)
    return [folder / "fcfs", folder / "easy"]


def test_a_comparison_has_a_bar_for_each_run(runs):
    (axes,) = plot(dict(zip("FE", runs, strict=True)), "mean_wait_time").axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([70, 100 / 3])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["F", "E"]
    assert axes.get_xlabel() == "Mean wait (s)"


def test_one_run_has_a_bar_for_each_size(runs):
    (axes,) = plot(runs[0], "max_wait_time").axes
    assert [bar.get_width() for bar in axes.patches] == [110, 0, 100]


def test_distributions_and_courses(runs):
    fcfs, easy = plot(runs).axes[0].lines
    assert dict(fcfs.get_xydata()) == pytest.approx({0: 100 / 3, 100: 200 / 3, 110: 100})
    assert dict(easy.get_xydata()) == pytest.approx({0: 200 / 3, 100: 100, 110: 100})
    assert fcfs._unscaled_dash_pattern != easy._unscaled_dash_pattern
    (held,) = plot(runs[0], "utilization").axes[0].lines
    assert dict(held.get_xydata()) == {0: 75, 100: 100, 110: 25, 160: 25}
    (boxes,) = plot(runs[0], "schedule").axes[0].collections
    sizes = [tuple(path.get_extents().size) for path in boxes.get_paths()]
    assert sizes == [(100, 3), (10, 4), (50, 1)]


def test_a_sweeps_error_bars_are_its_intervals():
    sweep = sweep_of({"a": [100, 200, 300], "b": [89, 190, 291]})
    for difference, (mean, deviation) in {False: (200, 100), True: (10, 1)}.items():
        (axes,) = plot(sweep, difference=difference).axes
        assert [label.get_text() for label in axes.get_yticklabels()] == ["b", "a"]
        margin = T_OF_THREE * deviation / 3**0.5
        ends = axes.containers[0].lines[2][0].get_segments()[1][:, 0]
        assert ends == pytest.approx([mean - margin, mean + margin])


def test_series_differ_in_grey_and_can_be_chosen():
    waits = {(policy, load): [load, load + 1] for policy in "abcde" for load in (1, 2, 3)}
    sweep = sweep_of(waits, axes=[["scheduler"], ["load"]])
    lines = [bars.lines[0] for bars in plot(sweep).axes[0].containers]
    assert len({line.get_marker() for line in lines}) == 5
    assert len({line.get_xdata()[0] for line in lines}) == 5
    chosen = plot(sweep, where={"scheduler": ["b", "d"], "load": [1, 3]})
    assert [text.get_text() for text in chosen.legends[0].texts] == ["b", "d"]
    assert list(chosen.axes[0].containers[0].lines[0].get_ydata()) == [1.5, 3.5]


def test_a_pdf_is_one_column_wide_with_real_fonts_and_repeats_its_bytes(tmp_path):
    files = [tmp_path / "one.pdf", tmp_path / "new/two.PDF"]
    for file in files:
        assert main(["plot", str(SWEEP), "--metric", "mean_wait_time", "--out", str(file)]) == 0
    (page,) = PdfReader(files[0]).pages
    assert page.mediabox.width == pytest.approx(3.3 * 72)
    assert "Mean wait (min)" in page.extract_text()
    assert {font.get_object()["/Subtype"] for font in page["/Resources"]["/Font"].values()} == {
        "/Type0"
    }
    assert files[0].read_bytes() == files[1].read_bytes()


def test_labels_stay_text_in_svg_and_png(runs, tmp_path):
    names = [r"$\frac{ <b>", "_two $x$"]
    labels = [word for name in names for word in ("--label", name)]
    for name in ("f.svg", "f.png"):
        assert main(["plot", *map(str, runs), *labels, "--out", str(tmp_path / name)]) == 0
    assert set(names) <= set(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plot", SWEEP, "--out", "f.html"], "name the figure FILE.pdf"),
        (["plot", SWEEP, "--metric", "mean_wiat_time"], "mean_wait_time"),
        (["plot", SWEEP, "--where", "schedule=easy"], "does not vary 'schedule'"),
        (["plot", SWEEP, "--where", "scheduler=none"], "scheduler is never none"),
        (["plot", SWEEP, "--where", "easy"], "expected KEY=VALUE"),
        (["plot", SWEEP, "--width", "nan"], "expected 2 to 20 inches"),
        (["plot", SWEEP, "--label", "mine"], "takes no label"),
        (["plot", SWEEP, SWEEP], "drawn by itself"),
        (["plot", SWEEP.parent / "version_1/results", "--difference"], "are for a sweep"),
        (["plot", SWEEP.parent / "version_1/results", "--window", "900.."], "nothing to draw"),
        (["report", SWEEP, "--out", "fig.pdf"], "elastisim plot"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(list(map(str, words))) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_notebook_shows_results_and_figures(runs):
    rows = ElementTree.fromstring(read_results(runs[0])._repr_html_())
    shown = {name.text: value.text for name, value in rows}
    assert (shown["Jobs"], shown["Mean wait"]) == ("3 completed", "70 s")
    assert "job_statistics" in shown["Tables"]
    assert plot(runs)._repr_png_().startswith(b"\x89PNG")
