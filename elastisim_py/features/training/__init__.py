"""A model of deep-learning training, and its calibration from measured step times."""

from elastisim_py.model.features import Command, Feature

FEATURE = Feature(
    __name__,
    commands=(
        Command(("validate", "dl"), "set simulated beside measured training times", ".command"),
    ),
    generators={"dl_training": ".generator", "gavel": ".gavel"},
)
