"""How a scheduler is named: `NAME` or `FILE.py`, and then perhaps `:key=value,...`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from elastisim_py.model.errors import InputError

# A colon that is followed by the rest of a script's path is a part of that path.
_WITH_OPTIONS = re.compile(r"(.*?\.py):([^/=]*=.*|[^/=]*(?<!\.py))", re.IGNORECASE | re.DOTALL)


def split_script(text: str) -> tuple[str, str] | None:
    """A script's path, and its options as they were listed. None for a policy."""
    match = _WITH_OPTIONS.fullmatch(text)
    if match and not os.path.isfile(text):
        return match[1], match[2]
    return (text, "") if text.lower().endswith(".py") else None


def read_options(listed: Iterable[str], owner: str) -> dict[str, str]:
    """From texts such as `key=value`, of which the last one counts. Raises `InputError`."""
    options = {}
    for option in filter(str.strip, listed):
        key, equals, value = option.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"{owner}: expected key=value, found {option!r}")
        options[key.strip()] = value.strip()
    return options


def with_options(name: str, options: Mapping[str, str]) -> str:
    """The name as a user would give it."""
    listed = ",".join(f"{key}={value}" for key, value in options.items())
    return f"{name}:{listed}" if listed else name
