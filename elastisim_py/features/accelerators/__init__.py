"""Network accelerators that jobs share, and their scaling law."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    commands=(
        Command(("analyze", "scaling"), "predict what more accelerators would gain", ".command"),
    ),
    generators={"accelerator_mix": ".generator"},
)
