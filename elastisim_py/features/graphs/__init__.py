"""Task trees and workflows that run on a job's nodes."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    engine=".extension:for_scenario",
    tables=".task:TABLES",
    commands=(
        Command(("analyze", "graph"), "give a task graph's bounds, loads and speed-up", ".command"),
    ),
    generators={"graph_stream": ".generator"},
    task_types={"graph": ".task:GraphTask"},
    workload_reader=".project:open_graph",
    copy_inputs=".project:copy_graphs",
    report_section=".analysis.section:add_graphs",
)
