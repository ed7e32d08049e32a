"""The hooks by which a feature plugs in, and the list of the features that are installed.

A feature is a folder in `elastisim_py/features` whose `__init__.py` defines `FEATURE`. Its hooks
are names such as `".model:TABLES"`, relative to that folder. So nothing imports a feature by name,
and each part of it is loaded only by the command that needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

_PACKAGE = "elastisim_py.features"
_QUANTITY = re.compile(r"(?i)\s*[-+]?\d*\.?\d+(e[-+]?\d+)?\s*[a-z]*\s*")


class Command(NamedTuple):
    """A command of `elastisim`: its words, its line in the help, and its module."""

    words: tuple[str, ...]
    purpose: str
    module: str


class OfferedPolicy(NamedTuple):
    """A policy that reads the state. `make(scenario, state)` gives an object with `decide`."""

    make: str
    description: str


class Feature(NamedTuple):
    """What a feature adds to the product. Every hook is optional."""

    package: str
    # The engine's part: a function from a `Scenario` to an `Extension`, or to None.
    engine: str = ""
    # A tuple of all the result tables that it can write.
    tables: str = ""
    # A function from a platform and the settings to those that a run writes, whatever its tasks.
    tables_of_run: str = ""
    # A msgspec struct whose fields are its configuration keys. `Settings.of` gives their values.
    settings: str = ""
    # `(platform, settings)`: by key, why its values do not fit the machine.
    settings_faults: str = ""
    # Those of its keys that name an input file, with dots. Projects copy such files.
    file_keys: tuple[str, ...] = ()
    # The same for keys whose value may also be a number, with or without a unit.
    number_or_file_keys: tuple[str, ...] = ()
    # `(settings, inputs)`: the settings with what it takes from those files and the other inputs.
    # It may also replace `inputs.platform`.
    complete_settings: str = ""
    # `(settings)`: the mean time between the failures that it gives a node, or 0.
    node_mtbf: str = ""
    # `(path, changes, files, options)`: the `SiteFolder` that `--slurm` names.
    site_folder: str = ""
    # Policies by name. They follow the rules of such a folder, and take no options.
    policies: Mapping[str, OfferedPolicy] = {}
    commands: tuple[Command, ...] = ()
    # Modules with `generate(spec, context)`, by the name that a spec gives them.
    generators: Mapping[str, str] = {}
    # Subclasses of `Task`, by the `type` that an application model gives them.
    task_types: Mapping[str, str] = {}
    # `(path, text, files)`: for a file of its own kind, a function from a `Target` to a `Workload`;
    # for any other, None.
    workload_reader: str = ""
    # `(document, hashes, folder)`: copies the files that an application model names into a
    # project's folder, and returns the model with their new names.
    copy_inputs: str = ""
    # The label and unit of each figure that its engine part adds to a run's metrics.
    metrics: Mapping[str, tuple[str, str]] = {}
    # `(metrics)`: its rows, by label, in the summary that a run prints.
    summary_rows: str = ""
    # `(page, results)`: adds its section to the report on a run.
    report_section: str = ""
    # A tuple of the tables that this section reads, beside those of its task types.
    report_tables: str = ""

    def load(self, hook: str) -> Any:
        """The module, or the name in a module, that a hook stands for."""
        module, _, name = hook.partition(":")
        loaded = import_module(module, self.package)
        return getattr(loaded, name) if name else loaded


@cache
def features() -> list[Feature]:
    """All features, in the order of their names."""
    folder = Path(__file__).parent.parent / "features"
    names = sorted(path.parent.name for path in folder.glob("*/__init__.py"))
    return [import_module(f"{_PACKAGE}.{name}").FEATURE for name in names]


def named_files(keys: Mapping[str, Any]) -> dict[str, str]:
    """The files that the features' keys in a configuration name, by those keys."""
    found = {}
    for feature in features():
        for dotted in feature.file_keys + feature.number_or_file_keys:
            value: Any = keys
            for key in dotted.split("."):
                value = value.get(key) if isinstance(value, Mapping) else None
            if not (value and isinstance(value, str | int | float | os.PathLike)):
                continue
            is_number = isinstance(value, int | float) or _QUANTITY.fullmatch(str(value))
            if dotted in feature.file_keys or not is_number:
                found[dotted] = str(value)
    return found


def with_values(keys: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested mappings, with other values at some dotted keys."""
    changed = dict(keys)
    for dotted, value in changes.items():
        key, _, inner = str(dotted).partition(".")
        former = changed[key] if isinstance(changed.get(key), Mapping) else {}
        changed[key] = with_values(former, {inner: value}) if inner else value
    return changed


def offering(policy: str) -> Feature | None:
    """The feature that has a policy of this name."""
    return next((feature for feature in features() if policy in feature.policies), None)


def hooks(field: str) -> list[Any]:
    """Loads one hook, such as "report_section", from each feature that has it."""
    named = [(feature, getattr(feature, field)) for feature in features()]
    return [feature.load(hook) for feature, hook in named if hook]
