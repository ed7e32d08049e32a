"""Network accelerators: one `device`, the `pool` that maps jobs to them, and the `task`."""
