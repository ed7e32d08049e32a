"""The configuration file."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.errors import InputError
from elastisim_py.model.settings import Settings
from elastisim_py.model.site_rules import Maintenance, Partition
from elastisim_py.model.text import as_text

FORMAT_VERSION = 1


class Configuration(Struct, frozen=True):
    """Text that the file does not give is empty. `outputs` has the paths that it gives."""

    settings: Settings
    jobs_file: str
    platform_file: str
    zmq_url: str
    scheduler: str
    scheduler_options: list[str]
    outputs: dict[str, str]


def read_configuration(fields: Fields) -> Configuration:
    fields.require_version(FORMAT_VERSION)
    configuration = Configuration(
        settings=_read_settings(fields),
        jobs_file=fields.text("jobs_file", ""),
        platform_file=fields.text("platform_file", ""),
        zmq_url=fields.text("zmq_url", ""),
        scheduler=fields.text("scheduler", ""),
        scheduler_options=_read_options(fields.child("scheduler_options")),
        outputs={table: path for table in TABLES if (path := fields.text(table, ""))},
    )
    fields.warn_of_misspelt_keys()
    return configuration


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
        inner = value.items() if isinstance(value, dict) else [(None, value)]
        options += [f"{key}{'' if k is None else f'.{k}'}={as_text(v)}" for k, v in inner]
    return options


def _read_settings(fields: Fields) -> Settings:
    errors_before = fields.findings.error_count
    defaults = Settings()
    values: dict[str, Any] = {
        "partitions": tuple(read_partition(entry) for _, entry in fields.children("partitions")),
        "maintenance": tuple(_read_window(entry) for _, entry in fields.children("maintenance")),
    }
    for key in Settings.__struct_fields__:
        match getattr(defaults, key):
            case bool(default):
                values[key] = fields.flag(key, default)
            case int(default):
                values[key] = fields.integer(key, default)
            case float(default):
                values[key] = fields.number(key, default)
            case StrEnum() as default if fields.has(key):
                words = {w: o for o in type(default) for w in (o.value, o.replace("_", "-"))}
                values[key] = fields.choice(key, words) or default
            case None if fields.has(key):
                values[key] = fields.integer(key, least=1)
            case tuple() if key not in values:
                values[key] = fields.texts(key)
    settings = Settings(**values)
    if fields.findings.error_count == errors_before:
        _check_combinations(settings, fields)
    return settings


def read_partition(fields: Fields) -> Partition:
    partition = Partition(
        name=fields.text("name"),
        nodes=fields.texts("nodes"),
        min_nodes=fields.integer("min_nodes", 0),
        max_nodes=fields.integer("max_nodes", 0),
        max_walltime=fields.number("max_walltime", 0.0),
        default_walltime=fields.number("default_walltime", 0.0),
        max_running_jobs_per_user=fields.integer("max_running_jobs_per_user", 0),
        priority=fields.number("priority", 0.0),
    )
    if partition.min_nodes > partition.max_nodes > 0:
        fields.refuse("min_nodes is above max_nodes")
    fields.refuse_unknown_keys(fields.values)
    return partition


def _read_window(fields: Fields) -> Maintenance:
    start, end = fields.number("start"), fields.number("end")
    if start >= end and fields.has("end"):
        fields.refuse("it must end after it starts")
    window = Maintenance(nodes=fields.texts("nodes"), start=start, end=end)
    fields.refuse_unknown_keys(fields.values)
    return window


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
