"""Network accelerators that jobs share, and their scaling law."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    engine=".engine.mapping:Accelerators",
    tables=".model:TABLES",
    settings=".settings:AcceleratorSettings",
    settings_faults=".settings:faults_on",
    commands=(
        Command(("analyze", "scaling"), "predict what more accelerators would gain", ".command"),
    ),
    generators={"accelerator_mix": ".generator"},
    task_types={"accelerator": ".model:AcceleratorTask"},
    metrics={
        "accelerator_utilization": ("Accelerator utilization", "share"),
        "cumulative_accelerator_utilization": ("Cumulative accelerator utilization", ""),
        "mean_accelerator_queueing_time": ("Mean queueing time at accelerators", "s"),
    },
    summary_rows=".model:summary_rows",
    report_section=".analysis.section:add_accelerators",
)
