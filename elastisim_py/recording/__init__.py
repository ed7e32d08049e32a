"""The observers that turn a run's events into its result tables and headline figures."""
