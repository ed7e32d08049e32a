"""Typed access to one mapping of a JSON or YAML file.

A wrong value is noted with its place and replaced by a harmless one, so reading goes on and finds
the other faults too.
"""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Self, TypeGuard, TypeVar

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import closest, did_you_mean
from elastisim_py.model.text import as_flag, as_text

_Choice = TypeVar("_Choice")
_COMMENT = re.compile(r"(?is)comments?|description|(?:[_#$.]|//|x-).*")
_closest_key = lru_cache(maxsize=1024)(closest)


def shown(value: object) -> str:
    """A value for a message, shortened if it is long."""
    return reprlib.repr(value)


def is_comment(key: object) -> bool:
    """Whether a key is one of those that people use for remarks."""
    return _COMMENT.fullmatch(str(key)) is not None


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """Whether it can stand for a list of a file: a list, a tuple, an array or a generator."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set)


def as_number(value: Any) -> float:
    """NaN for whatever is not a number. Text counts, since YAML reads `1e9` as text."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class Fields:
    """A mapping with its place in a file. It remembers which keys have been asked for."""

    __slots__ = ("_asked", "file", "findings", "path", "values")

    def __init__(self, values: Mapping[Any, Any], file: str, path: str, findings: Findings) -> None:
        self.values = values
        self.file = file
        self.path = path
        self.findings = findings
        self._asked: set[str] = set()

    @classmethod
    def of(cls, value: object, file: str, path: str, findings: Findings) -> Self | None:
        """None, with an error, if the value is no mapping."""
        if isinstance(value, dict):
            return cls(value, file, path, findings)
        place = f"{file}: {path}" if path else file
        findings.error(place, f"expected a mapping of keys to values, found {shown(value)}")
        return None

    def place(self, key: str = "") -> str:
        """The file and the path to this mapping or one of its keys, for messages."""
        path = self._path_to(key) if key else self.path
        return f"{self.file}: {path}" if path else self.file

    def _path_to(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def refuse(self, cause: str, key: str = "") -> None:
        """Reports an error at this mapping or one of its keys."""
        self.findings.error(self.place(key), cause)

    def get(self, key: str) -> Any:
        """The raw value, or None."""
        self._asked.add(key)
        return self.values.get(key)

    def has(self, key: str) -> bool:
        """Whether the key is there and not null."""
        return self.get(key) is not None

    def require(self, key: str) -> Any:
        """The raw value; or None, with an error."""
        value = self.get(key)
        if value is None:
            similar = closest(key, (str(other) for other in self.values.keys() - self._asked))
            self.refuse(f"'{key}' is missing" + (f" (is '{similar}' meant?)" if similar else ""))
        return value

    def number(self, key: str, default: float | None = None, least: float = 0.0) -> float:
        """The key is required unless it has a default."""
        value = self.require(key) if default is None else self.get(key)
        if value is not None:
            if least <= (number := as_number(value)) < math.inf:
                return number
            self.refuse(f"expected a number of at least {least:g}, found {shown(value)}", key)
        return least if default is None else default

    def integer(self, key: str, default: int | None = None, least: int = 0) -> int:
        """As `number`, but whole."""
        number = self.number(key, default, least)
        if number != int(number):
            self.refuse(f"expected a whole number, found {number}", key)
        return int(number)

    def seconds(self, key: str, default: float = 0.0) -> float:
        """A length of time: a number, or one with a unit."""
        if not self.has(key):
            return default
        try:
            return parse_time(as_text(self.get(key)))
        except ValueError as error:
            self.refuse(str(error), key)
            return default

    def require_version(self, newest: int) -> None:
        """A file of ours without a `format_version` is of the first."""
        if (version := self.integer("format_version", 1, least=1)) > newest:
            self.refuse(f"version {version} needs a newer elastisim-py", "format_version")

    def flag(self, key: str, default: bool) -> bool:
        """True or false, also as yes, no, 1 or 0."""
        value = self.get(key)
        if value is None:
            return default
        if (flag := as_flag(value)) is None:
            self.refuse(f"expected true or false, found {shown(value)}", key)
        return default if flag is None else flag

    def text(self, key: str, default: str | None = None) -> str:
        """A number counts as text too. The key is required unless it has a default."""
        value = self.require(key) if default is None else self.get(key)
        if isinstance(value, list | dict):
            self.refuse(f"expected text, found {shown(value)}", key)
        elif value is not None:
            return as_text(value).encode(errors="replace").decode()
        return default or ""

    def choice(
        self, key: str, options: Mapping[str, _Choice], *, required: bool = True
    ) -> _Choice | None:
        """The option that the value names, in any letter case."""
        value = self.require(key) if required else self.get(key)
        if value is None:
            return None
        word = as_text(value).strip().lower()
        if word not in options:
            hint = did_you_mean(word, options) or f"; expected one of {', '.join(options)}"
            self.refuse(f"unknown value {shown(value)}{hint}", key)
        return options.get(word)

    def sequence(self, key: str, *, required: bool = False) -> list[Any]:
        """The raw entries of a list."""
        return list(self.entries(key, required=required))

    def entries(self, key: str, *, required: bool) -> Iterable[Any]:
        """As `sequence`, but without a copy of the list."""
        value: Iterable[Any] | None = self.require(key) if required else self.get(key)
        if is_list(value):
            return value
        if value is not None:
            self.refuse(f"expected a list, found {shown(value)}", key)
        return ()

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of names; one name alone may stand without brackets."""
        value = self.get(key)
        return tuple(map(as_text, [value] if isinstance(value, str | int) else self.sequence(key)))

    def text_map(self, key: str) -> dict[str, str]:
        """A mapping with its values as text, and without those that are null."""
        fields = self.child(key)
        items = fields.values.items() if fields else ()
        return {str(k): as_text(v) for k, v in items if v is not None}

    def child(self, key: str) -> Self | None:
        """The mapping under a key, or None."""
        value = self.get(key)
        if value is None:
            return None
        return self.of(value, self.file, self._path_to(key), self.findings)

    def children(self, key: str, *, required: bool = False) -> Iterator[tuple[int, Self]]:
        """Each mapping in a list, with its index."""
        path = self._path_to(key)
        for index, value in enumerate(self.entries(key, required=required)):
            if fields := self.of(value, self.file, f"{path}[{index}]", self.findings):
                yield index, fields

    def allow(self, *keys: str) -> None:
        """Keys that are known, though not needed here."""
        self._asked.update(keys)

    def refuse_unknown_keys(self, keys: Iterable[str]) -> None:
        """For keys that the user typed to change something, so that ignoring them would mislead."""
        for key in keys:
            if key not in self._asked:
                self.refuse(f"there is no key '{key}'{did_you_mean(str(key), sorted(self._asked))}")

    def note_unknown_keys(self, meanings: Mapping[str, str] = {}, advice: str = "") -> None:
        """Notes each key that nobody has asked for, except comments.

        `meanings` has our keys by other programs' words for them. `advice` is for a key that
        resembles none.
        """
        for key in self.values:
            if key in self._asked or is_comment(key):
                continue
            unused = frozenset(self._asked.difference(self.values))
            meant = meanings.get(str(key).lower()) or _closest_key(str(key), unused, 0.8)
            hint = f"; did you mean '{meant}'?" if meant else advice
            self.findings.note(self.place(), f"{str(key)[:80]!r} is ignored{hint}")
