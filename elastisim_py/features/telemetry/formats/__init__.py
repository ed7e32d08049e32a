"""GPU telemetry: tidy tables, the logs of DCGM and nvidia-smi, and the samples of a run."""
