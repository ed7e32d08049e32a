"""Task trees and workflows that run on a job's nodes."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    commands=(
        Command(("analyze", "graph"), "give a task graph's bounds, loads and speed-up", ".command"),
    ),
    generators={"graph_stream": ".generator"},
)
