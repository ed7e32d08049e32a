"""Network accelerators: one `device`, the `mapping` of jobs to them, and the `task`."""
