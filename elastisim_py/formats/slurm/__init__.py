"""Slurm's configuration files: slurm.conf, topology.conf and gres.conf."""

from elastisim_py.formats.slurm.site import SlurmSite, read_slurm_conf

__all__ = ["SlurmSite", "read_slurm_conf"]
