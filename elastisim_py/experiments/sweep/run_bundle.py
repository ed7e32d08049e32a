"""A run as it travels to a machine that shares no folder with ours, and its results on return."""

from __future__ import annotations

import os
import pickle
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from elastisim_py.experiments.sweep.attempts import Attempt, Loaded, Terms, files_in, load, perform
from elastisim_py.experiments.sweep.identity import code_digest
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.formats.sweeps.folder import Result
from elastisim_py.model.errors import SetupError
from elastisim_py.model.version import VERSION
from elastisim_py.project.request import Request

_FASTEST = 1


class RunBundle(NamedTuple):
    """The run goes already loaded. `files` are those that are read later, by absolute path."""

    policy: str
    code: str
    loaded: bytes
    files: dict[str, bytes]
    working_folder: str


class Delivery(NamedTuple):
    result: Result
    packed_files: dict[str, bytes]


def pack(request: Request, terms: Terms, store: Store) -> RunBundle | Attempt:
    loaded = load(request, terms, store)
    if isinstance(loaded, Attempt):
        return loaded
    project = loaded.project
    paths = [*loaded.companions, *project.scenario.platform.profile_files]
    if project.script:
        paths.append(project.script)
        project = replace(project, script=Path(os.path.relpath(project.script.resolve())))
    files = {
        name: path.read_bytes()
        for path in paths
        for name in {os.path.abspath(path), os.path.realpath(path)}
    }
    packed = zlib.compress(pickle.dumps(loaded._replace(project=project)), _FASTEST)
    return RunBundle(project.policy, code_digest(project.policy), packed, files, os.getcwd())


def run_bundle(bundle: RunBundle, terms: Terms) -> Delivery:
    """Rebuilds the sender's folders under a temporary one, so that relative paths still hold."""
    if code_digest(bundle.policy) != bundle.code:
        raise SetupError(
            f"the code of elastisim-py ({VERSION} on the worker) or of the policy's plug-in "
            "differs between the worker and this machine. Install the same on both"
        )
    loaded: Loaded = pickle.loads(zlib.decompress(bundle.loaded))
    with tempfile.TemporaryDirectory() as scratch:
        root, results = Path(scratch, "root"), Path(scratch, "results")
        working_folder = root / bundle.working_folder.lstrip("/")
        working_folder.mkdir(parents=True)
        results.mkdir()
        for name, data in bundle.files.items():
            copy = root / name.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        with chdir(working_folder):
            result = perform(loaded, terms, results)
        packed = {
            name: zlib.compress(path.read_bytes(), _FASTEST)
            for name, path in files_in(results).items()
        }
    return Delivery(result, packed)


def unpack(delivery: Delivery, store: Store) -> Attempt:
    with store.staging(delivery.result.folder) as folder:
        for name, packed in delivery.packed_files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(zlib.decompress(packed))
    return Attempt("simulated", delivery.result)
