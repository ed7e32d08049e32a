"""Splits waits by reason, and run times by cause. docs/explaining.md defines the parts."""
