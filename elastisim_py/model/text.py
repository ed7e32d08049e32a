"""Values as text, the way that arguments, attributes and options carry them."""

from __future__ import annotations

import reprlib

import msgspec

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def as_text(value: object) -> str:
    """Numbers keep their full precision; truth values, lists and mappings become JSON."""
    if isinstance(value, bool | list | dict):
        try:
            return msgspec.json.encode(value).decode()
        except (TypeError, RecursionError, UnicodeError):
            return reprlib.repr(value)
    return str(value)


def as_flag(value: object) -> bool | None:
    """None for whatever says neither yes nor no."""
    return _FLAGS.get(as_text(value).strip().lower())
