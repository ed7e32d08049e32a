"""Writes a project folder: a configuration, a platform, jobs and their application models."""

from __future__ import annotations

import filecmp
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from elastisim_py.formats.configuration import FORMAT_VERSION
from elastisim_py.formats.jobs import write_jobs
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks, with_values
from elastisim_py.project import site_folder
from elastisim_py.project.loading import Project

CONFIGURATION = "configuration.yaml"
ACCOUNT = "import.json"
_ACCOUNT_VERSION = 1
_LARGE_MODEL = 1 << 16  # nobody edits one this long, so it is not indented
_REPLACED_KEYS = ("format_version", "jobs_file", "platform_file", "workload", "zmq_url", *TABLES)


def write_project_files(project: Project, folder: Path, *, force: bool = False) -> list[Path]:
    """Unless `force`, it replaces no file by another content. Raises `InputError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            _write(project, Path(scratch), folder)
            moves = {folder / staged.name: staged for staged in sorted(Path(scratch).iterdir())}
            inputs = set(map(os.path.realpath, project.hashes))
            for path, staged in moves.items():
                if path.exists() and not filecmp.cmp(path, staged, shallow=False):
                    if os.path.realpath(path) in inputs:
                        raise InputError(f"{path}: it is an input; choose another folder")
                    if not force:
                        raise InputError(f"{path}: it exists and differs; --force replaces it")
            for path, staged in moves.items():
                staged.replace(path)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    return list(moves)


def _write(project: Project, scratch: Path, folder: Path) -> None:
    def write(name: str, text: str) -> None:
        (scratch / name).write_text(text, encoding="utf-8")

    jobs = project.scenario.jobs
    models: dict[Application, str] = {}
    for model in dict.fromkeys(job.application for job in jobs):
        models[model] = f"model_{len(models) + 1}.json" if models else "model.json"
        document = model.document
        for copy_inputs in hooks("copy_inputs"):
            document = copy_inputs(document, project.hashes, scratch)
        is_large = len(json.dumps(document, default=os.fspath)) > _LARGE_MODEL
        indent = None if is_large else 2
        write(models[model], json.dumps(document, default=os.fspath, indent=indent) + "\n")
    origin = {key: value for key, value in project.origin.items() if key != "rows"}
    write_jobs(jobs, models, origin, scratch / "jobs.json")
    # Its declaration may name the encoding that it had before.
    platform = re.sub(r"^<\?xml.*?\?>", '<?xml version="1.0"?>', project.platform_text)
    keys = {key: value for key, value in project.keys.items() if key not in _REPLACED_KEYS}
    files = {"jobs_file": "jobs.json"}
    if project.rule_files:  # they describe the machine too
        for path in project.rule_files:
            shutil.copyfile(path, scratch / path.name)
        keys[site_folder.KEY] = "."
    else:
        write("platform.xml", platform)
        files["platform_file"] = "platform.xml"
    for key, path in project.named_files.items():
        name = f"{key.replace('.', '_')}{''.join(path.suffixes[-2:])}"
        shutil.copyfile(path, scratch / name)
        keys = with_values(keys, {key: name})
    if project.script:
        keys["scheduler"] = os.path.relpath(project.script, folder)
        keys.pop("scheduler_options", None)
        if project.options:
            keys["scheduler_options"] = project.options
    keys = {"format_version": FORMAT_VERSION, **files, "scheduler": "easy"} | keys
    plain = json.loads(json.dumps(keys))  # without tuples and aliases
    write(CONFIGURATION, yaml.safe_dump(plain, sort_keys=False, default_flow_style=None))
    if "rows" in project.origin:
        write(ACCOUNT, json.dumps(account_of(project), indent=2) + "\n")


def account_of(project: Project) -> dict[str, Any]:
    """Where the jobs came from, and what became of each row."""
    sizes = {"jobs": len(project.scenario.jobs), "nodes": len(project.scenario.platform.nodes)}
    return {"format_version": _ACCOUNT_VERSION, **project.origin, **sizes, "notes": project.notes}
