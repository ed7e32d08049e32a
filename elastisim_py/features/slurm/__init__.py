"""An operator's own Slurm: collects its rules and jobs, and replays them as Slurm would."""

from elastisim_py.model.features import Command, Feature, OfferedPolicy

FEATURE = Feature(
    __name__,
    engine=".engine:for_scenario",
    site_folder=".loading:SlurmFolder",
    policies={
        "slurm": OfferedPolicy(
            ".engine:make_scheduler",
            "Slurm's own rules, as the folder of --slurm DIR sets them. It needs that option.",
        )
    },
    summary_rows=".trust:summary_rows",
    commands=(
        Command(("collect",), "copy a Slurm cluster's rules and jobs into a folder", ".command"),
    ),
)
