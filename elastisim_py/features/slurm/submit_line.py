"""The options of a submit line that bear on scheduling, and the columns that stand in for it."""

from __future__ import annotations

import re

from elastisim_py.formats.logs.sbatch import _options, dependency_option

_COUNT = r"\d{1,9}"
_FLAG = "yes"
_SIZE = r"\d{1,12}(?:[kmgt]b?)?"
_TIME = r"(?:\d{1,5}-)?\d{1,9}(?::\d{1,9}){0,2}|unlimited|infinite|-1"
_HOSTS = r"[\w.,\[\]-]+"
_GRES = r"[\w.,:/=+@-]+"
_GPUS = r"[\w.,:-]+"
_CONDITION = r"(?:singleton|(?:after[a-z]*:)?\d[\d:_*+,\[\]-]*+)"
_BEGIN = r"(?:now|today|tomorrow|midnight|noon|fika|teatime|elevenses|uts|[ap]m|[\d:/.+T-]"
_BEGIN += r"|(?:second|minute|hour|day|week)s?)+"

# What each option's value looks like. A submit line has lost its quotes, so a value that looks
# otherwise may be any text of the user's, and is dropped.
OPTIONS = {
    "array": r"[\d,:-]+(?:%\d{1,9})?",
    "begin": _BEGIN,
    "constraint": r"[\w.:=+&|,*()\[\]-]+",
    "contiguous": _FLAG,
    "cpus-per-gpu": _COUNT,
    "cpus-per-task": _COUNT,
    "dependency": rf"(?:{_CONDITION}[,?]?)+",
    "exclude": _HOSTS,
    "exclusive": "yes|user|mcs|topo",
    "gpus": _GPUS,
    "gpus-per-node": _GPUS,
    "gpus-per-task": _GPUS,
    "gres": _GRES,
    "hold": _FLAG,
    "kill-on-invalid-dep": "yes|no",
    "licenses": r"[\w.,:@-]+",
    "mem": _SIZE,
    "mem-per-cpu": _SIZE,
    "mem-per-gpu": _SIZE,
    "nice": r"[+-]?\d{1,10}",
    "no-kill": _FLAG,
    "nodelist": _HOSTS,
    "nodes": r"\d{1,9}k?(?:-\d{1,9}k?)?",
    "ntasks": _COUNT,
    "ntasks-per-node": _COUNT,
    "oversubscribe": _FLAG,
    "partition": r"[\w.,+-]+",
    "requeue": "yes|no",
    "reservation": r"[\w.,+-]+",
    "time": _TIME,
    "time-min": _TIME,
}
COLUMNS = {option: "Opt" + option.title().replace("-", "") for option in OPTIONS}

_VALUES = {option: re.compile(form, re.IGNORECASE | re.ASCII) for option, form in OPTIONS.items()}
_OTHER_NAMES = {
    "a": "array",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "x": "exclude",
    "G": "gpus",
    "L": "licenses",
    "w": "nodelist",
    "N": "nodes",
    "n": "ntasks",
    "p": "partition",
    "t": "time",
    "tasks-per-node": "ntasks-per-node",
}
_SHORT_FLAGS = {"-H": "--hold", "-s": "--oversubscribe", "-k": "--no-kill"}
_IMPLIED = {"nice": "100"}
_SHORTEST_ABBREVIATION = 3


def is_valid(option: str, value: str) -> bool:
    """Whether the value has the form that this option takes."""
    return bool(_VALUES[option].fullmatch(value))


def options_in(line: str) -> dict[str, str]:
    """By long name, the last value of each of `OPTIONS` in the line. That of a flag is "yes"."""
    found = {}
    for name, value in _options([_SHORT_FLAGS.get(word, word) for word in line.split()[1:]]):
        if name == "wrap":
            break  # what follows may be the wrapped command's
        if name == "no-requeue":
            found["requeue"] = "no"
        elif option := _long_name(name):
            found[option] = value or _IMPLIED.get(option, "")
            if not found[option] and _FLAG in OPTIONS[option]:
                found[option] = _FLAG
    found["dependency"] = dependency_option(line) if "-d" in line else ""
    return {option: value for option, value in found.items() if is_valid(option, value)}


def _long_name(name: str) -> str:
    if name in OPTIONS or name in _OTHER_NAMES:
        return _OTHER_NAMES.get(name, name)
    if len(name) < _SHORTEST_ABBREVIATION:
        return ""
    return next((option for option in OPTIONS if option.startswith(name)), "")
