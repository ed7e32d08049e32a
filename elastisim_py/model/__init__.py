"""Frozen values that describe a machine, its jobs, the settings of a run and its results."""
