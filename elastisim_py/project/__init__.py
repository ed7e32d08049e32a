"""Loads, checks and writes project folders, and installs SimGrid."""
