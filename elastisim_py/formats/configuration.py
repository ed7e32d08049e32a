"""The configuration file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from elastisim_py.formats.fields import Fields, shown
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.resources import read_cluster_resources
from elastisim_py.formats.structs import read_closed_struct, read_struct
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.bounds import Text
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks
from elastisim_py.model.settings import Settings
from elastisim_py.model.site_rules import Partition
from elastisim_py.model.text import as_text

FORMAT_VERSION = 1

_SWITCH_WORDS = ("true", "false", "yes", "no", "on", "off")


class Configuration(Struct, frozen=True):
    """A configuration file with all overrides applied. Text that it does not give is empty.

    `outputs` has the path of each table that it names.
    """

    settings: Settings
    outputs: dict[str, str]
    scheduler_options: list[str]
    jobs_file: Text = ""
    platform_file: Text = ""
    zmq_url: Text = ""
    scheduler: Text = ""


def read_configuration(fields: Fields) -> Configuration:
    """Faults go to the findings, and leave their keys at the defaults."""
    fields.require_version(FORMAT_VERSION)
    configuration = read_struct(
        Configuration,
        fields,
        settings=_read_settings(fields),
        outputs=_read_outputs(fields),
        scheduler_options=_read_options(fields.child("scheduler_options")),
    )
    assert configuration is not None  # no key is required
    return configuration


def read_partitions(
    entries: Iterable[Mapping[str, Any]], findings: Findings
) -> tuple[Partition, ...]:
    """The sound ones among entries like those of the key `partitions`."""
    partitions = []
    for index, keys in enumerate(entries):
        fields = Fields(keys, f"partitions[{index}]", "", findings)
        if partition := read_closed_struct(Partition, fields):
            partitions.append(partition)
    return tuple(partitions)


def read_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` from the command line. A value is JSON, or else text."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set: expected KEY=VALUE, found {assignment!r}")
        try:
            overrides[key.strip()] = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            overrides[key.strip()] = value
    return overrides


def _read_options(fields: Fields | None) -> list[str]:
    """A policy's options as `key=value`, and a mapping inside them as `key.name=value`."""
    if fields is None:
        return []
    options = []
    for key, value in fields.values.items():
        if isinstance(value, dict):
            options += [f"{key}.{name}={as_text(inner)}" for name, inner in value.items()]
        else:
            options.append(f"{key}={as_text(value)}")
    return options


def _read_outputs(fields: Fields) -> dict[str, str]:
    outputs = {}
    for table in TABLES:
        path = fields.text(table, "")
        if path.lower() in _SWITCH_WORDS:
            fields.refuse(
                f"expected the path of a file, found {shown(path)}; to turn tables on or off, set "
                "'log_node_utilization', 'log_task_times' or 'sensing'",
                table,
            )
        elif path:
            outputs[table] = path
    return outputs


def _read_settings(fields: Fields) -> Settings:
    refusals = fields.findings.refusals
    of_features = tuple(read_struct(kind, fields) for kind in hooks("settings"))
    of_cluster = read_cluster_resources(fields.child("cluster_resources"))
    settings = read_struct(Settings, fields, of_features=of_features, cluster_resources=of_cluster)
    assert settings is not None  # no key is required
    if fields.findings.refusals == refusals:
        _check_combinations(settings, fields)
    return settings


def _check_combinations(settings: Settings, fields: Fields) -> None:
    on_events = settings.schedule_on_job_submit and settings.schedule_on_job_finalize
    if not (settings.scheduling_interval or on_events):
        fields.refuse(
            "the scheduler must be called periodically or on events: set 'scheduling_interval', "
            "or both 'schedule_on_job_submit' and 'schedule_on_job_finalize'"
        )
    if settings.sensing and not settings.sensing_interval:
        fields.refuse("'sensing' needs a 'sensing_interval' above 0")
    if len({partition.name for partition in settings.partitions}) < len(settings.partitions):
        fields.refuse("two of them have one name", "partitions")
    if sum(partition.default for partition in settings.partitions) > 1:
        fields.refuse("only one of them can be the default", "partitions")
