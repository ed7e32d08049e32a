"""The results of runs in which jobs ask for resources, against figures worked out by hand."""

import json
import random

import pytest
from support.inputs import cpu, flexible, model, phase, platform_xml, timed

from elastisim_py import InputError, plot, simulate
from elastisim_py.analysis.export import export
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.metrics import metric_of, metrics
from elastisim_py.analysis.report import write_report
from elastisim_py.analysis.report.stacking import side_by_side
from elastisim_py.cli.printing import print_summary
from elastisim_py.formats.logs import LogOptions
from elastisim_py.model.resource_metrics import metric_keys, resource_of

GIB = 2**30
GPUS = {"num_gpus": 2, "flops_per_gpu": "1Gf", "gpu_to_gpu_bw": "1GBps"}


def asking(seconds, submit=0, nodes=1, more=None, **resources):
    return timed(nodes, seconds, submit, resources=resources, **(more or {}))


@pytest.fixture
def run(tmp_path):
    def run(jobs, nodes=2, cores=4, props=None, scheduler="fcfs", **settings):
        platform = tmp_path / "platform.xml"
        platform.write_text(platform_xml(nodes, {"memory": "8GiB", **(props or {})}, core=cores))
        out = tmp_path / "out"
        results = simulate(
            jobs=jobs, platform=platform, scheduler=scheduler, settings=settings, out=out
        )
        return results, read_job_table(out)

    return run


def assert_figures(results, table, **expected):
    """The run's own sums and the analysis of its tables must both give them."""
    for figures in (results.summary["metrics"], metrics(table)):
        assert {key: figures[key] for key in expected} == pytest.approx(expected)


def fragmenting():
    return [asking(100, cores=3, memory="2GiB"), asking(100, cores=3), asking(100, cores=2)]


def test_cores_in_pieces_that_are_too_small_are_stranded(run, capsys):
    results, table = run(fragmenting())
    assert_figures(
        results,
        table,
        cores_utilization=800 / 1600,
        cores_stranded=200 / 1600,
        memory_utilization=200 / 3200,
        memory_stranded=1400 / 3200,
        node_utilization=300 / 400,
    )
    assert results.waiting_periods.values.tolist() == [[0, 100]]
    assert results.summary["resources"]["total"] == {"cores": 8, "memory": 16 * GIB}
    print_summary(results.summary, "out", None)
    assert "50.0% used, 12.5% stranded" in capsys.readouterr().out


def test_a_window_cuts_use_and_what_was_stranded(run):
    figures = metrics(run(fragmenting())[1], "50..150")
    assert figures["cores_utilization"] == pytest.approx((6 * 50 + 2 * 50) / 800)
    assert figures["cores_stranded"] == pytest.approx(2 * 50 / 800)


def test_a_node_counts_once_however_many_jobs_are_on_it(run):
    assert_figures(*run([asking(10, cores=1)] * 4, nodes=1), node_utilization=1, cores_stranded=0)


def test_an_exclusive_job_counts_with_what_it_names_and_a_plain_one_with_all(run):
    results, table = run([asking(10, cores=1, exclusive=True), timed(1, 30)], nodes=1, cores=8)
    assert_figures(
        results, table, cores_utilization=250 / 320, cores_stranded=70 / 320, memory_utilization=1
    )
    assert results.shares[["Exclusive", "Cores"]].values.tolist() == [[1, 1], [1, 8]]


def test_a_job_that_may_not_start_strands_nothing(run):
    jobs = [
        asking(10, cores=1, more={"name": "first"}),
        asking(10, cores=4, more={"depends_on": ["first"]}),
        asking(10, cores=2, more={"eligible_time": 15}),
    ]
    results, table = run(jobs, nodes=1)
    assert results.waiting_periods.values.tolist() == [[15, 20]]
    assert_figures(results, table, cores_stranded=0, memory_stranded=5 / 30)


def test_parts_of_gpus_and_the_clusters_own_counts(run):
    jobs = [asking(10, gpus=0.5, matlab=2), asking(10, gpus=1, matlab=2)]
    results, table = run(jobs, nodes=1, props=GPUS, cluster_resources={"matlab": 3})
    assert_figures(
        results,
        table,
        gpu_utilization=15 / 40,
        gpu_stranded=15 / 40,
        matlab_utilization=2 / 3,
        matlab_stranded=1 / 6,
    )
    of_cluster = results.shares[results.shares["Nodes"] == 0]
    assert [json.loads(text) for text in of_cluster["Others"]] == [{"matlab": 2}] * 2
    details = results.job_details[["GPUs per node", "GPU seconds"]]
    assert details.values.tolist() == [[1, 5], [1, 10]]


def test_a_total_has_a_row_for_each_group_of_equal_nodes(run):
    job = asking(10, total={"gpus": 5})
    del job["num_nodes"]
    results, table = run([job], nodes=3, props=GPUS)
    assert results.shares[["Nodes", "Tasks", "GPUs"]].values.tolist() == [[2, 2, 2], [1, 1, 1]]
    details = results.job_details[["Nodes", "GPUs per node", "Node seconds", "GPU seconds"]]
    assert details.values.tolist() == [[3, 0, 30, 50]]
    assert_figures(results, table, gpu_utilization=5 / 6)
    assert (table.by_amount.unit, table.by_amount.jobs["size"].tolist()) == ("gpu", [5])


def test_a_run_without_resources_has_none_of_this(run):
    results, table = run([timed(1, 10)])
    assert "resources" not in results.summary and "shares" not in results.tables
    assert not any(key.endswith("_stranded") for key in results.summary["metrics"] | metrics(table))


@pytest.mark.parametrize("name", ["node", "named_node", "gpu", "gpus", "accelerator", "named_x"])
def test_no_resource_takes_the_place_of_another_metric(name):
    utilization, stranded = metric_keys(name)
    assert utilization not in ("node_utilization", "accelerator_utilization")
    assert resource_of(utilization) == resource_of(stranded) == name
    assert metric_of(stranded).unit == "share"


@pytest.mark.parametrize("seed", range(4))
def test_tables_agree_with_the_summary_and_bars_never_overlap(run, seed):
    draw = random.Random(seed)
    work = model(phase(cpu(2e10, "total"), iterations=60))
    jobs = [flexible(1, 3, work, resources={"cores": 2})]
    for submit in range(40):
        wanted = {"cores": draw.randint(1, 6), "memory": draw.randint(1, 5) * GIB}
        if seed % 2 and submit % 3 == 0:
            del wanted["cores"]
        wanted["exclusive"] = draw.random() < 0.1
        jobs.append(asking(draw.randint(1, 20), 3 * submit, draw.randint(1, 2), **wanted))
    results, table = run(jobs, nodes=3, cores=6, scheduler="malleable_min")
    summary = results.summary["metrics"]
    assert summary["reconfigurations"] > 0 and summary["cores_stranded"] > 0
    keys = ["node_utilization", *metric_keys("cores"), *metric_keys("memory")]
    assert_figures(results, table, **{key: summary[key] for key in keys})
    bars = side_by_side(table.shares.stays).assign(top=lambda bars: bars["first"] + bars["count"])
    pairs = bars.reset_index().merge(bars.reset_index(), how="cross").query("index_x < index_y")
    at_once = pairs.query("start_x < end_y and start_y < end_x")
    assert at_once.query("first_x + 1e-9 < top_y and first_y + 1e-9 < top_x").empty
    assert bars["top"].max() <= 3 + 1e-9 and bars["job"].nunique() == len(jobs)


def test_jobs_lie_side_by_side_as_high_as_their_shares(run, tmp_path):
    run([asking(10, cores=1), asking(20, cores=3), timed(1, 5)])
    [boxes] = plot(tmp_path / "out", "schedule").axes[0].collections
    extents = [path.get_extents().extents.tolist() for path in boxes.get_paths()]
    assert extents == [[0, 0, 10, 0.25], [0, 0.25, 20, 1], [0, 1, 5, 2]]


def test_the_report_and_a_plot_show_what_was_stranded(run, tmp_path):
    run(fragmenting())
    write_report([tmp_path / "out"], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "jobs used 50% of the cores" in page and "<h3>Stranded memory</h3>" in page
    [line] = plot(tmp_path / "out", "cores_stranded").axes[0].get_lines()
    assert line.get_ydata().tolist() == [25, 0, 0]


def test_swf_counts_cores_and_evalys_warns(run, tmp_path):
    run(fragmenting())
    export(tmp_path / "out", LogOptions(), "swf", tmp_path / "jobs.swf")
    log = read_job_table(tmp_path / "jobs.swf")
    assert log.jobs["size"].tolist() == [3, 3, 2]
    assert metrics(log)["node_utilization"] == 0.5
    _, notes = export(tmp_path / "out", LogOptions(), "evalys", tmp_path / "jobs.csv")
    assert "jobs shared nodes" in notes[0]


def test_a_damaged_summary_is_named_and_missing_tables_get_a_note(run, tmp_path):
    results, _ = run(fragmenting())
    (tmp_path / "out/summary.json").write_text(json.dumps(results.summary | {"resources": 3}))
    with pytest.raises(InputError, match="'resources' in its summary"):
        metrics(read_job_table(tmp_path / "out"))
    (tmp_path / "out/shares.csv").unlink()
    table = read_job_table(tmp_path / "out")
    assert "sizes count whole ones" in table.notes[0]
    assert metrics(table)["node_utilization"] == 0.75
