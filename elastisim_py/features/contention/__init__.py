"""Contention on the network: the load on shared links, and the time that each job lost."""

from elastisim_py.model.features import Feature

FEATURE = Feature(
    __name__,
    engine=".meter:for_scenario",
    tables=".tables:TABLES",
    tables_of_run=".tables:tables_of_run",
    report_section=".section:add_contention",
    report_tables=".tables:TABLES",
)
