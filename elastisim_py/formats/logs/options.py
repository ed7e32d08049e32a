"""What a user can say about a log that the log does not say itself."""

from __future__ import annotations

import re
from collections.abc import Mapping

from msgspec import Struct, field

from elastisim_py.formats.fields import Fields, shown
from elastisim_py.formats.files import is_encoding
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.text import as_text

FIELDS = (
    *("id", "cluster", "name", "user", "account", "queue", "qos", "status", "node_list"),
    *("depends_on", "submit", "eligible", "start", "end", "wait", "run_time", "suspended", "limit"),
    *("nodes", "cores", "requested_cores", "gpus"),
    *("memory", "node_memory", "gpu_types", "features", "energy", "watts_per_node"),
)
_UNITS = {unit: unit for unit in ("core", "node", "gpu", "shared")}
_DATE_ORDERS = {"dmy": True, "mdy": False}


class LogOptions(Struct, frozen=True, kw_only=True):
    """`names` stand in for a missing header. `mapping` names the column of some `FIELDS`."""

    unit: str = ""
    names: tuple[str, ...] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None
    zone: str = ""
    encoding: str = ""
    cores_per_node: int = 0
    gpus_per_node: int = 0
    cluster: str = ""
    gpu_tres: tuple[str, ...] = ()

    @property
    def is_shared(self) -> bool:
        return self.unit == "shared"


def read_log_options(fields: Fields) -> LogOptions:
    names, mapping = _read_columns(fields)
    return LogOptions(
        unit=read_unit(fields),
        names=names,
        mapping=mapping,
        day_first=fields.choice("date_order", _DATE_ORDERS, required=False),
        zone=_read_zone(fields),
        encoding=_read_encoding(fields),
        cores_per_node=fields.integer("cores_per_node", 0, least=1),
        gpus_per_node=fields.integer("gpus_per_node", 0, least=1),
        cluster=fields.text("cluster", ""),
        gpu_tres=_read_gpu_tres(fields),
    )


def read_unit(fields: Fields) -> str:
    return fields.choice("unit", _UNITS, required=False) or ""


def is_zone(name: str) -> bool:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _read_zone(fields: Fields) -> str:
    if (zone := fields.text("timezone", "")) and not is_zone(zone):
        fields.refuse(f"expected a zone such as Europe/Berlin, found {shown(zone)}", "timezone")
    return zone


def _read_encoding(fields: Fields) -> str:
    if (name := fields.text("encoding", "")) and not is_encoding(name):
        fields.refuse(f"expected an encoding such as cp1251, found {shown(name)}", "encoding")
    return name


def _read_gpu_tres(fields: Fields) -> tuple[str, ...]:
    given = as_text(fields.get("gpu_tres")) if fields.has("gpu_tres") else ""
    if given and not re.fullmatch(r"[][\d\s,\"]*\d[][\s,\"]*", given):
        fields.refuse(f"expected numbers such as 1001,1002, found {shown(given)}", "gpu_tres")
    return tuple(re.findall(r"\d+", given))


def _read_columns(fields: Fields) -> tuple[tuple[str, ...], dict[str, str]]:
    """A list of names, a mapping from fields to columns, or either as one text with commas."""
    given = fields.get("columns")
    if isinstance(given, dict):
        items = [f"{key}={as_text(value)}" for key, value in given.items()]
    else:
        items = given.split(",") if isinstance(given, str) else list(fields.texts("columns"))
    # A list copied from `sacct --format` may hold widths, as in `JobName%50`.
    names = tuple(item.partition("%")[0].strip() for item in items if "=" not in item)
    pairs = (item.split("=", 1) for item in items if "=" in item)
    mapping = {key.strip().lower(): column.strip() for key, column in pairs}
    for key in mapping.keys() - FIELDS:
        hint = did_you_mean(key, FIELDS) or f"; there are {', '.join(FIELDS)}"
        fields.refuse(f"there is no field {shown(key)}{hint}", "columns")
    return names, mapping
