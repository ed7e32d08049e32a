"""From a spec to the request of each run. What is wrong in the spec itself is refused here."""

from __future__ import annotations

from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from elastisim_py.formats.fields import as_number, shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.sweeps.axes import MACHINE_KEYS
from elastisim_py.formats.sweeps.folder import Label
from elastisim_py.formats.sweeps.spec import SweepSpec
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import named_files, offering, with_values
from elastisim_py.model.scheduler_names import read_options, split_script, with_options
from elastisim_py.model.text import as_text
from elastisim_py.project.request import Request
from elastisim_py.scheduling.policies.catalog import make_policy

_FILE_KEYS = ("configuration", "jobs", "platform", "slurm_conf", "slurm")


class PlannedRun(NamedTuple):
    labels: dict[str, Label]
    seed: int | None
    request: Request


class Planner:
    """Faults go to the findings of `files`."""

    def __init__(self, spec: SweepSpec, files: InputFiles) -> None:
        self._spec = spec
        self._files = files
        self._find = cache(self._find_once)
        self._check_policy = cache(self._check_policy_once)

    def runs(self) -> list[PlannedRun]:
        runs = []
        for levels in product(*(axis.levels for axis in self._spec.axes)):
            labels = {key: label for level in levels for key, label in level.labels.items()}
            changes = {key: value for level in levels for key, value in level.changes.items()}
            values = self._resolve(changes)
            for seed in self._spec.seeds:
                seeded = values if seed is None else _changed(values, ["workload", "seed"], seed)
                runs.append(PlannedRun(labels, seed, Request(**seeded)))
        return runs

    def extra_files(self) -> list[Path]:
        paths = [Path(self._find(name, "files")) for name in self._spec.files]
        for path in filter(Path.is_dir, paths):
            self._refuse("files", f"{path} is a folder; list the files in it")
        return paths

    def _refuse(self, key: str, cause: str) -> None:
        self._files.findings.error(f"{self._spec.place}: {key}", cause)

    def _resolve(self, changes: dict[str, Any]) -> dict[str, Any]:
        replaced = MACHINE_KEYS if MACHINE_KEYS & changes.keys() else ()
        values = {key: value for key, value in self._spec.base.items() if key not in replaced}
        options = []
        for key, value in sorted(changes.items()):  # so that `a.b` comes before `a.b.c`
            group, _, inner = key.partition(".")
            if group == "scheduler" and inner:
                options.append(f"{inner}={as_text(value)}")
            elif group == "platform" and inner:
                values = _changed(values, ["platform_changes", inner], as_text(value))
            elif group == "slurm" and inner:
                values = _changed(values, ["settings", key], value)
            elif self._has_parent(values, key):
                values = _changed(values, key.split("."), value)
        for key in _FILE_KEYS:
            if isinstance(values.get(key), str):
                values[key] = self._find(values[key], key)
            elif key in values and not (key == "jobs" and isinstance(values[key], list | dict)):
                self._refuse(key, f"expected a file's name, found {shown(values[key])}")
        if named := named_files(values.get("settings", {})):
            found = {key: self._find(name, f"settings.{key}") for key, name in named.items()}
            values["settings"] = with_values(values["settings"], found)
        if values.keys().isdisjoint(["configuration", "jobs", "slurm"]):
            self._refuse("jobs", "it is missing, and so is 'configuration'")
        if "nodes" in values:
            values["nodes"] = self._whole_nodes(values["nodes"])
        if options or "scheduler" in values:
            values["scheduler"] = self._scheduler(values.get("scheduler"), options)
        return values

    def _has_parent(self, values: dict[str, Any], key: str) -> bool:
        """A mapping replaces the one in the files as a whole, so half of one would mislead."""
        *parents, _ = key.split(".")
        if parents in (["workload", "parameters"], ["workload", "arguments"]):
            values = {"workload": {parents[1]: {}} | values["workload"]}
        for parent in parents:
            if not isinstance(values.get(parent), dict):
                self._refuse(key, f"to vary it, give all of '{'.'.join(parents)}' in this spec")
                return False
            values = values[parent]
        return True

    def _whole_nodes(self, value: object) -> int:
        if (number := as_number(value)) >= 1 and number.is_integer():
            return int(number)
        self._refuse("nodes", f"expected a whole number of at least 1, found {shown(value)}")
        return 1

    def _scheduler(self, name: object, options: list[str]) -> str:
        if name is None:
            self._refuse("scheduler", "to vary its options, name the policy in this spec")
            return ""
        if not isinstance(name, str):
            self._refuse("scheduler", f"expected a policy or a script, found {shown(name)}")
            return ""
        if named := split_script(name):
            path, listed = named
            try:
                given = read_options(",".join([listed, *options]).split(","), path)
            except InputError as error:
                self._refuse("scheduler", str(error))
                return ""
            return with_options(self._find(path, "scheduler"), given)
        if options:
            name += ("," if ":" in name else ":") + ",".join(options)
        self._check_policy(name)
        return name

    def _check_policy_once(self, policy: str) -> None:
        if ":" in policy and self._spec.base.keys() & {"configuration", "slurm_conf", "slurm"}:
            policy = policy.partition(":")[0]  # its options may rest on the configured ones
        if offering(policy):
            return
        try:
            make_policy(policy)
        except InputError as error:
            self._refuse("scheduler", str(error))

    def _find_once(self, name: str, key: str) -> str:
        return str(self._files.find(name, self._spec.path, f"{self._spec.place}: {key}"))


def _changed(values: dict[str, Any], path: list[str], value: object) -> dict[str, Any]:
    """A copy with `value` at `path`."""
    key, *rest = path
    return values | {key: _changed(values.get(key, {}), rest, value) if rest else value}
