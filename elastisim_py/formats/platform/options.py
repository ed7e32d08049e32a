"""The SimGrid options in a platform's `<config>`. SimGrid aborts on many, and ignores others."""

from __future__ import annotations

import math

from elastisim_py.formats.fields import as_number
from elastisim_py.formats.platform.elements import Element
from elastisim_py.model.errors import did_you_mean

# The numbers that the model ptask_L07 reads, with the least value of each.
_NUMBERS = {
    "network/TCP-gamma": 0.0,
    "network/loopback-bw": 1.0,
    "network/loopback-lat": 0.0,
    "precision/timing": 1e-300,
    "precision/work-amount": 1e-300,
    "maxmin/concurrency-limit": -1.0,
}
_RENAMED = {"surf/precision": "precision/timing", "maxmin/precision": "precision/work-amount"}
_PASSED_ON = ("path", "plugin", "tracing", "debug", "exception")
_PLUGINS = (
    *("battery", "chiller", "cmonkey", "host_dvfs", "host_energy", "host_load", "link_energy"),
    *("link_energy_wifi", "link_load", "solar_panel", "task", "vm_load"),
)
_ALREADY_SET = {("host/model", "ptask_L07"), ("host/solver", "fairbottleneck")}
_OF_OTHER_MODELS = (
    *("host/model", "host/solver", "network/model", "network/optim", "network/solver"),
    *("network/crosstraffic", "network/weight-S", "network/maxmin-selective-update"),
    *("network/latency-factor", "network/bandwidth-factor"),
    *("cpu/", "disk/", "storage/", "vm/", "bmf/", "ns3/", "smpi/", "model-check/"),
)
_IGNORED = {
    _OF_OTHER_MODELS: "the model is always SimGrid's ptask_L07",
    ("contexts/",): "a job's ranks are not SimGrid's actors",
    ("network/coordinates", "network/sender-gap"): "SimGrid no longer has it",
}


def read_options(config: Element) -> dict[str, str]:
    """The options that SimGrid gets, by their names in 4.1. The others leave the element."""
    config.children = [prop for prop in config.children if _is_kept(prop)]
    return {prop["id"]: prop["value"] for prop in config.children}


def _is_kept(prop: Element) -> bool:
    key = prop["id"].replace("_", "-")  # older releases of SimGrid had underscores
    key = _RENAMED.get(key, key)
    if key in _NUMBERS:
        _check_number(prop, key)
        if key != prop["id"]:
            prop.findings.note(prop.place, f"this option is read by its new name, '{key}'")
            prop.attributes["id"] = key
        return True
    if key == "plugin" and (name := prop["value"]) not in ("", *_PLUGINS):
        prop.refuse(f"SimGrid 4.1 has no plugin {name!r}{did_you_mean(name, _PLUGINS)}")
    if key.partition("/")[0] in _PASSED_ON:
        return True
    if (key, prop["value"]) in _ALREADY_SET:
        return False
    if reason := next((why for keys, why in _IGNORED.items() if key.startswith(keys)), ""):
        prop.findings.note(prop.place, f"'{prop['id']}' is ignored, since {reason}")
    else:
        hint = did_you_mean(key, [*_NUMBERS, *_OF_OTHER_MODELS])
        prop.refuse(f"SimGrid 4.1 has no such option{hint}")
    return False


def _check_number(prop: Element, key: str) -> None:
    number, least = as_number(prop["value"]), _NUMBERS[key]
    if not least <= number < math.inf:
        prop.refuse(f"expected a number of at least {least:g}, found {prop['value']!r}")
    elif key == "maxmin/concurrency-limit" and not (number and number.is_integer()):
        prop.refuse(f"expected a count above 0, or -1 for none, found {prop['value']!r}")
