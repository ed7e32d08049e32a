"""Energy: what nodes and jobs draw, and what that emits and costs."""

from elastisim_py.model.features import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:EnergySettings",
    number_or_file_keys=("power.cap", "power.carbon", "power.price"),
    complete_settings=".loading:complete_settings",
)
