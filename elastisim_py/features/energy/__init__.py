"""Energy: what nodes and jobs draw, and what that emits and costs."""

from elastisim_py.model.features import Feature

FEATURE = Feature(
    __name__,
    engine=".extension:for_scenario",
    tables=".results:TABLES",
    tables_of_run=".results:tables_of_run",
    settings=".settings:EnergySettings",
    number_or_file_keys=("power.cap", "power.carbon", "power.price"),
    complete_settings=".loading:complete_settings",
    metrics={
        "energy": ("Energy", "J"),
        "idle_energy": ("Idle energy", "J"),
        "facility_energy": ("Facility energy", "J"),
        "peak_power": ("Peak power", "W"),
        "time_above_cap": ("Time above the power cap", "s"),
        "boots": ("Boots", "count"),
        "emissions": ("Emissions", "kg CO2e"),
        "cost": ("Energy cost", ""),
    },
    summary_rows=".results:summary_rows",
)
