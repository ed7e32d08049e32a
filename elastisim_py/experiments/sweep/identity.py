"""A run's identity: a hash of its request, of all the files that it reads, and of our code."""

from __future__ import annotations

import ast
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from elastisim_py.model.features import named_files, with_values
from elastisim_py.project.loading import Project
from elastisim_py.project.request import Request
from elastisim_py.scheduling.policies.catalog import ENTRY_POINT_GROUP, is_built_in

_DIGITS = 20


def identity(request: Request, project: Project, companions: Iterable[Path]) -> str:
    """Files count by name and contents, so a study may move, or be started from another folder."""
    asked = asdict(request)
    for key, value in asked.items():
        if isinstance(value, str) and value in project.hashes:
            asked[key] = os.path.basename(value)
    if project.script and project.options:
        asked["scheduler"] = [project.script.name, sorted(project.options.items())]
    names = {key: os.path.basename(name) for key, name in named_files(request.settings).items()}
    asked["settings"] = with_values(request.settings, names)
    files = [*project.hashes.values(), *map(_file_digest, companions)]
    return _digest([asked, files, code_digest(project.policy)])[:_DIGITS]


def code_digest(policy: str) -> str:
    """Of our source and a plug-in's: in a checkout, code changes while its version does not."""
    packages = ["elastisim_py"]
    if policy and not is_built_in(policy):
        points = entry_points(group=ENTRY_POINT_GROUP, name=policy.partition(":")[0].strip())
        packages += [point.module.partition(".")[0] for point in points]
    return _digest(list(map(_package_digest, packages)))


@cache
def _package_digest(name: str) -> str:
    spec = find_spec(name)
    if spec is None:
        return ""
    folders = map(Path, spec.submodule_search_locations or ())
    sources = [
        path
        for folder in folders
        for path in sorted(folder.rglob("*.py"))
        if folder / "samples" not in path.parents  # only a wheel has them here
    ]
    return _digest([_file_digest(path) for path in sources or [Path(spec.origin or "")]])


def local_modules(script: Path) -> list[Path]:
    """The Python files that a script imports from its own folder, directly or not."""
    script = script.resolve()
    found = [script]
    for path in found:
        for name in _imported_names(path):
            module, package = script.parent / f"{name}.py", script.parent / name
            sources = [module] if module.is_file() else sorted(package.rglob("*.py"))
            found += [source for source in sources if source not in found]
    return found[1:]


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return  # the run will say what is wrong with it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(value), default=str).encode()).hexdigest()


def _canonical(value: Any, depth: int = 0) -> Any:
    """The order of settings means nothing, but deeper down it can steer a generator's draws."""
    if isinstance(value, dict):
        items = [[str(key), _canonical(item, depth + 1)] for key, item in value.items()]
        return sorted(items, key=lambda item: item[0]) if depth < 2 else items
    return [_canonical(item, depth) for item in value] if isinstance(value, list) else value
