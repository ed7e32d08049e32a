"""One folder for each feature. `model.features` says how they plug in."""
