"""Finds Slurm's configuration files, and copies each into one text."""

from __future__ import annotations

import os
import re
from pathlib import Path

_USUAL_PLACES = ("/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf")  # the last if configless
_INCLUDE = re.compile(r'^[ \t]*include[ \t]+"?([^"#\s]+)"?.*$', re.IGNORECASE | re.MULTILINE)
_PASSWORD = re.compile(r'\b\w*(?:Pass|Password)[ \t]*=[ \t]*(?:"[^"]*"|\S*)', re.IGNORECASE)
_CLUSTER = re.compile(r"^[ \t]*ClusterName[ \t]*=[ \t]*([\w.-]+)", re.IGNORECASE | re.MULTILINE)


def find_slurm_conf(of_controller: str) -> Path:
    """The first file that exists here, or else the one that was expected."""
    stated = [os.environ.get("SLURM_CONF", ""), of_controller]
    paths = [*filter(None, stated), *(f"{place}/slurm.conf" for place in _USUAL_PLACES)]
    return Path(paths[0] if stated[0] else next(filter(os.path.exists, paths), paths[0]))


def cluster_name(slurm_conf: str) -> str:
    """As the text states it, or nothing."""
    match = _CLUSTER.search(slurm_conf)
    return match[1].lower() if match else ""


def whole_text(path: Path, cluster: str, unread: list[str], outer: tuple[Path, ...] = ()) -> str:
    """Without passwords, and with each included file in place. Raises `OSError`.

    An `Include` whose file cannot be read stays, and `unread` gains the cause.
    """
    text = _PASSWORD.sub("", path.read_text(encoding="utf-8-sig", errors="replace"))
    outer = (*outer, path)
    cluster = cluster or cluster_name(text)

    def included(line: re.Match[str]) -> str:
        inner = outer[0].parent / line[1].replace("%c", cluster)
        if "*" in line[1]:
            return line[0]  # Slurm skips it
        if inner in outer:
            unread.append(f"{inner} includes itself")
            return line[0]
        try:
            return f"# {line[0].strip()}\n{whole_text(inner, cluster, unread, outer).rstrip()}"
        except OSError as error:
            unread.append(f"{inner}: {error.strerror}")
            return line[0]

    return _INCLUDE.sub(included, text)
