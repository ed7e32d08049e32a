"""The simulation itself. docs/architecture.md is the map."""
