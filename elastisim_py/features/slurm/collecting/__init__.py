"""Asks a running Slurm for what a replay needs, and writes a site's folder."""
