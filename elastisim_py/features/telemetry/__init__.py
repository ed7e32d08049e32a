"""Samples of single GPUs, measured on a cluster or simulated, and their analysis."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    engine=".meter:for_scenario",
    tables=".samples:TABLES",
    tables_of_run=".samples:tables_of_run",
    commands=(Command(("analyze", "gpu"), "measure the use and imbalance of GPUs", ".command"),),
)
