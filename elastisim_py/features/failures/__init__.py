"""Node failures: drawn at random, replayed from a trace, or from SimGrid's state profiles."""

from elastisim_py.model.features import Feature

FEATURE = Feature(
    __name__,
    engine=".outages:for_scenario",
    settings=".settings:FailureSettings",
    node_mtbf=".settings:node_mtbf",
    file_keys=("failures.trace",),
    complete_settings=".loading:complete_settings",
)
