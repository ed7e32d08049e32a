"""Calibrates the model of data-parallel training, and tries it against measured times."""
