"""A site's folder as a whole."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from elastisim_py.features.slurm import folder as names
from elastisim_py.features.slurm.model import Site
from elastisim_py.features.slurm.reading.accounts import read_accounts
from elastisim_py.features.slurm.reading.cells import find
from elastisim_py.features.slurm.reading.changes import Changes
from elastisim_py.features.slurm.reading.configuration import read_configuration
from elastisim_py.features.slurm.reading.history import History
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.slurm import SlurmSite, read_slurm_conf
from elastisim_py.model.errors import InputError


class _Manifest(msgspec.Struct):
    format_version: int = names.FORMAT_VERSION
    since: float | None = None
    until: float | None = None
    slurm_version: str = ""
    controller_start: float | None = None
    notes: list[str] = []


def required_file(folder: Path, name: str) -> Path:
    """Raises `InputError`."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: expected a folder with {names.SLURM_CONF} and {names.JOBS}")
    if (path := find(folder, name)) is None:
        raise InputError(f"{folder}: it lacks {name}; `elastisim collect` writes such a folder")
    return path


def read_site(
    folder: Path, files: InputFiles, changed_keys: Mapping[str, object], options: LogOptions
) -> tuple[Site, SlurmSite]:
    """All but the jobs, and the machine. Raises `InputError`."""
    errors_before = files.findings.error_count
    changes = Changes(changed_keys, files.findings)
    machine = read_slurm_conf(required_file(folder, names.SLURM_CONF), files, changes.in_conf)
    if machine is None:
        raise files.findings.failure()
    if not machine.partitions:
        raise InputError(f"{folder / names.SLURM_CONF}: it has no PartitionName line")
    manifest = _read_manifest(folder, files)
    configuration = read_configuration(machine, manifest.slurm_version)
    associations, qos = read_accounts(folder, files, configuration.cluster, changes)
    history = History(folder, files, configuration.cluster, options)
    site = Site(
        configuration=configuration,
        associations=associations,
        qos=qos,
        reservations=history.reservations(),
        node_events=history.node_events(),
        earlier_usage=history.usage(),
        groups=history.groups(),
        since=manifest.since,
        until=manifest.until,
        controller_start=manifest.controller_start or history.registration(),
    )
    if files.findings.error_count > errors_before:
        raise files.findings.failure()
    return site, machine


def _read_manifest(folder: Path, files: InputFiles) -> _Manifest:
    path = find(folder, names.MANIFEST)
    if not (text := path and files.read_text(path)):
        return _Manifest()
    try:
        manifest = msgspec.json.decode(text, type=_Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    if manifest.format_version > names.FORMAT_VERSION:
        raise InputError(f"{path}: version {manifest.format_version} needs a newer elastisim-py")
    for note in manifest.notes:
        files.findings.note(str(path), note)
    return manifest
