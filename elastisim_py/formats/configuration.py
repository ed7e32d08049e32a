"""The configuration file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.errors import InputError
from elastisim_py.model.settings import Settings

FORMAT_VERSION = 1


class Configuration(Struct, frozen=True):
    """Text that the file does not give is empty. `outputs` has the paths that it gives."""

    settings: Settings
    jobs_file: str
    platform_file: str
    zmq_url: str
    scheduler: str
    outputs: dict[str, str]


def read_configuration(fields: Fields) -> Configuration:
    if (version := fields.integer("format_version", FORMAT_VERSION, least=1)) > FORMAT_VERSION:
        fields.refuse(f"version {version} needs a newer elastisim-py", "format_version")
    configuration = Configuration(
        settings=_read_settings(fields),
        jobs_file=fields.text("jobs_file", ""),
        platform_file=fields.text("platform_file", ""),
        zmq_url=fields.text("zmq_url", ""),
        scheduler=fields.text("scheduler", ""),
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


def _read_settings(fields: Fields) -> Settings:
    errors_before = fields.findings.error_count
    defaults = Settings()
    values: dict[str, Any] = {}
    for key in Settings.__struct_fields__:
        match getattr(defaults, key):
            case bool(default):
                values[key] = fields.flag(key, default)
            case int(default):
                values[key] = fields.integer(key, default)
            case float(default):
                values[key] = fields.number(key, default)
            case tuple():
                values[key] = fields.texts(key)
    settings = Settings(**values)
    if fields.findings.error_count == errors_before:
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
