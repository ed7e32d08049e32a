"""The properties that give a host its role, its GPUs, its burst buffer and its other resources."""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum, auto

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.platform.power import POWER_PROPERTIES, read_power
from elastisim_py.formats.resources import OTHER_KEYS
from elastisim_py.formats.units import (
    BANDWIDTH,
    SIZE,
    SPEED,
    Dimension,
    parse_count,
    parse_size,
    split_names,
)
from elastisim_py.model.errors import closest
from elastisim_py.model.platform import Hardware, NodeType
from elastisim_py.model.request import BURST_BUFFER, CORES, GPUS, Named, named

MAX_GPUS = 4096

PROPERTIES = [
    *("batch_system", "pfs_host", "pfs_targets", "num_gpus", "flops_per_gpu", "gpu_to_gpu_bw"),
    *("node_local_bb", "bb_read_bw", "bb_write_bw", "wide_striping", "flops_per_byte"),
    *("accelerator", "gpu_memory", "role", "memory", "gpu_type", "bb_capacity", "features"),
    *POWER_PROPERTIES,
]
# What jobs call a resource that a host states in another way.
_STATED_AS = {
    CORES: "the attribute 'core'",
    "core": "the attribute 'core'",
    GPUS: "'num_gpus'",
    BURST_BUFFER: "'bb_capacity'",
}


class Role(Enum):
    COMPUTE = auto()
    BATCH_SYSTEM = auto()
    MASTER = auto()  # Batsim's, which may stand beside ElastiSim's batch system
    STORAGE = auto()
    ACCELERATOR = auto()


_BATSIMS_ROLES = {"master": Role.MASTER, "storage": Role.STORAGE, "compute_node": Role.COMPUTE}


def read_hardware(element: Element) -> tuple[Role, Hardware]:
    """What each host of a `<host>`, `<cluster>`, `<cabinet>` or `<peer>` is."""
    properties = _Properties(element)
    pstate = _pstate(element)
    speed = SPEED.parse(element["speed"].split(",")[pstate] or "0") if pstate is not None else 0.0
    if properties.flag("accelerator"):
        for other in filter(properties.flag, ("batch_system", "pfs_host")):
            element.refuse(f"an accelerator cannot also have {other}=true")
        return Role.ACCELERATOR, Hardware(speed=speed)
    if properties.flag("batch_system"):
        return Role.BATCH_SYSTEM, Hardware(speed=speed)
    if properties.flag("pfs_host"):
        return Role.STORAGE, Hardware(speed=speed)
    if (role := _batsims_role(element, properties)) is not Role.COMPUTE:
        return role, Hardware(speed=speed)

    gpus = properties.gpu_count()
    has_disk = properties.flag("node_local_bb")
    striped = has_disk and properties.flag("wide_striping")
    disk_type = NodeType.COMPUTE_NODE_WIDE_STRIPED_BB if striped else NodeType.COMPUTE_NODE_WITH_BB
    is_count = re.fullmatch("[0-9]{1,99}", element["core"])  # the schema names a fault
    cores = int(element["core"]) if is_count else 1
    gpu_speed = SPEED._replace(may_be_zero=False)
    return Role.COMPUTE, Hardware(
        speed=speed,
        type=disk_type if has_disk else NodeType.COMPUTE_NODE,
        num_gpus=gpus,
        gpu_speed=properties.quantity("flops_per_gpu", gpu_speed, gpus > 0, "a node with GPUs"),
        gpu_link_bandwidth=properties.quantity(
            "gpu_to_gpu_bw", BANDWIDTH, gpus > 1, "a second GPU"
        ),
        gpu_memory=properties.quantity("gpu_memory", SIZE, bool(properties.text("gpu_memory"))),
        disk_read_bandwidth=properties.quantity(
            "bb_read_bw", BANDWIDTH, has_disk, "a burst buffer"
        ),
        disk_write_bandwidth=properties.quantity(
            "bb_write_bw", BANDWIDTH, has_disk, "a burst buffer"
        ),
        flops_per_byte=properties.quantity(
            "flops_per_byte", SPEED, striped and bool(properties.text("flops_per_byte"))
        ),
        pfs_targets=split_names(properties.text("pfs_targets")),
        cores=cores,
        memory=properties.size("memory"),
        burst_buffer_capacity=(
            properties.size("bb_capacity")
            if properties.applies("bb_capacity", has_disk, "node_local_bb=true")
            else 0.0
        ),
        gpu_type=properties.text("gpu_type")
        if properties.applies("gpu_type", gpus > 0, "GPUs")
        else "",
        features=tuple(sorted(set(split_names(properties.text("features"))))),
        counts=properties.counts(),
        power=read_power(element, pstate or 0, cores or 1),
    )


def is_free_name(name: str) -> bool:
    """Whether a property of this name can be a resource that users define."""
    return name not in (*PROPERTIES, *_STATED_AS, *OTHER_KEYS)


def _batsims_role(element: Element, properties: _Properties) -> Role:
    name = properties.text("role").lower()
    if not name and element.tag == "host" and element["id"] == "master_host":
        remark = "it runs no jobs, as in Batsim; the property role=compute_node would let it"
        element.findings.note(element.place, remark)
        return Role.MASTER
    if name and name not in _BATSIMS_ROLES:
        remark = f"the role {name!r} is none of {', '.join(_BATSIMS_ROLES)}, so it runs jobs"
        element.findings.note(element.place, remark)
    return _BATSIMS_ROLES.get(name, Role.COMPUTE)


def _pstate(element: Element) -> int | None:
    speeds, state = element["speed"].split(","), element["pstate"] or "0"
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", state) or int(float(state)) >= len(speeds):
        element.refuse(f"pstate: {state!r} is not the index of one of its {len(speeds)} speed(s)")
        return None
    return int(float(state))


class _Properties:
    def __init__(self, owner: Element) -> None:
        self._owner = owner
        self._by_id = {prop["id"]: prop for prop in owner.all("prop")}
        for key, prop in self._by_id.items():
            if key in _STATED_AS:
                owner.findings.note(
                    prop.place, f"'{key}' is ignored; did you mean {_STATED_AS[key]}?"
                )
            elif key not in PROPERTIES and (match := closest(key, PROPERTIES, 0.8)):
                owner.findings.note(prop.place, f"'{key}' is ignored; did you mean '{match}'?")

    def text(self, key: str) -> str:
        return self._by_id[key]["value"].strip() if key in self._by_id else ""

    def flag(self, key: str) -> bool:
        word = self.text(key).lower()
        if word not in ("true", "false", ""):
            self._by_id[key].refuse(f"expected true or false, found {self.text(key)!r}")
        return word == "true"

    def applies(self, key: str, condition: bool, needed: str) -> bool:
        if self.text(key) and not condition:
            self._owner.findings.note(self._by_id[key].place, f"it is ignored without {needed}")
        return condition

    def size(self, key: str) -> float:
        """Other programs read such properties too, so a fault stops only a run that needs it."""
        try:
            return parse_size(self.text(key) or "0")
        except ValueError as error:
            self._owner.findings.note(self._by_id[key].place, f"it is ignored: {error}")
            return 0.0

    def counts(self) -> Named:
        counts = {}
        for key in filter(is_free_name, self._by_id):
            with suppress(ValueError):
                counts[key] = parse_count(self.text(key))
        return named(counts)

    def gpu_count(self) -> int:
        text = self.text("num_gpus") or "0"
        if re.fullmatch("[0-9]{1,9}", text) and int(text) <= MAX_GPUS:
            return int(text)
        self._by_id["num_gpus"].refuse(f"expected a number from 0 to {MAX_GPUS}, found {text!r}")
        return 0

    def quantity(self, key: str, dimension: Dimension, needed: bool, by: str = "") -> float:
        if not needed:
            return 0.0
        if not self.text(key):
            self._owner.refuse(f"{by} needs the property '{key}'")
            return 0.0
        return self._by_id[key].quantity("value", dimension)
