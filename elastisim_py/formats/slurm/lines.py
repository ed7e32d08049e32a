"""The syntax that Slurm's configuration files share: lines of `Key=value` pairs."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from elastisim_py.formats.fields import shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.model.site_rules import expand_hosts

MOST_INCLUDES = 200
TIME_FORMS = "minutes, M:S, H:M:S, D-H, D-H:M, D-H:M:S or UNLIMITED"

_PAIR = re.compile(r'\s*([\w.]++)\s*=\s*(?:"([^"]*)"|(\S*))(?=\s|$)')
_INCLUDE = re.compile(r'include\s+"?([^"]+)"?', re.IGNORECASE)
_COMMENT = re.compile(r"(?<!\\)#.*")
_TIME = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")
_UNLIMITED = ("unlimited", "infinite", "-1")


def as_seconds(text: str) -> float | None:
    """A finite time in one of Slurm's forms, or None."""
    if not (match := _TIME.fullmatch(text)):
        return None
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    within_day = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(match[1] or 0) * 86400.0 + within_day


class Setting(NamedTuple):
    """`key` is spelt as in the file, and `place` is `FILE:LINE`."""

    key: str
    value: str
    place: str


class Record:
    """The settings of one line, or of several merged. Keys are asked for in lower case."""

    def __init__(self, settings: Iterable[Setting], findings: Findings) -> None:
        self.settings = {setting.key.lower(): setting for setting in settings}
        self.findings = findings

    def __contains__(self, key: str) -> bool:
        return key in self.settings

    @property
    def kind(self) -> str:
        return next(iter(self.settings), "")

    def over(self, defaults: Record) -> Record:
        return Record([*defaults.settings.values(), *self.settings.values()], self.findings)

    def refuse(self, key: str, cause: str) -> None:
        self.findings.error(self.settings[key].place, f"{self.settings[key].key}: {cause}")

    def note(self, key: str, remark: str) -> None:
        self.findings.note(self.settings[key].place, remark)

    def text(self, key: str) -> str:
        return self.settings[key].value if key in self else ""

    def word(self, key: str) -> str:
        return self.text(key).lower()

    def flag(self, key: str) -> bool:
        if self.word(key) not in ("yes", "true", "1", "no", "false", "0", ""):
            self.refuse(key, f"expected YES or NO, found {shown(self.text(key))}")
        return self.word(key) in ("yes", "true", "1")

    def count(self, key: str, default: int) -> int:
        if match := re.fullmatch(r"([0-9]{1,10})(k?)", self.word(key)):
            return int(match[1]) * (1024 if match[2] else 1)
        if key in self:
            self.refuse(key, f"expected a whole number, found {shown(self.text(key))}")
        return default

    def limit(self, key: str) -> float:
        return math.inf if self._is_unlimited(key) else self.count(key, 1)

    def seconds(self, key: str, default: float = math.inf) -> float:
        """A time, which Slurm rounds up to whole minutes."""
        if self._is_unlimited(key):
            return math.inf if key in self else default
        if (seconds := as_seconds(self.text(key))) is None:
            self.refuse(key, f"expected {TIME_FORMS}, found {shown(self.text(key))}")
            return default
        return math.ceil(seconds / 60) * 60

    def hosts(self, key: str) -> list[str]:
        try:
            return expand_hosts(self.text(key)) if self.text(key).strip() else []
        except ValueError as error:
            self.refuse(key, str(error))
            return []

    def _is_unlimited(self, key: str) -> bool:
        return key not in self or self.word(key) in _UNLIMITED


def with_defaults(lines: Iterable[Record], kind: str) -> Iterator[Record]:
    """The lines of one kind, each completed from the `DEFAULT` lines before it."""
    defaults = None
    for line in lines:
        if line.kind == kind:
            completed = line.over(defaults) if defaults else line
            if line.word(kind) == "default":
                defaults = completed
            else:
                yield completed


def read_lines(path: Path, files: InputFiles) -> list[Record]:
    """With the lines of included files in place."""
    reader = _Reader(path.parent, files)
    reader.read(path, ())
    return reader.lines


class _Reader:
    def __init__(self, folder: Path, files: InputFiles) -> None:
        self._folder = folder
        self._files = files
        self._includes = 0
        self._cluster_name = ""
        self.lines: list[Record] = []

    def read(self, path: Path, outer: tuple[Path, ...]) -> None:
        for number, text in _joined_lines(self._files.read_text(path) or ""):
            place = f"{path}:{number}"
            if match := _INCLUDE.fullmatch(text):
                self._include(match[1], place, (*outer, path.resolve()))
            elif settings := _settings_in(text, place):
                self.lines.append(Record(settings, self._files.findings))
                self._cluster_name = self.lines[-1].word("clustername") or self._cluster_name
            else:
                self._files.findings.error(place, f"expected Key=value, found {shown(text)}")
                return  # it may be no Slurm file at all, and then each line would be refused

    def _include(self, name: str, place: str, outer: tuple[Path, ...]) -> None:
        findings = self._files.findings
        self._includes += 1
        if "*" in name:
            findings.note(place, "an Include with '*' is skipped, as it is by Slurm")
        elif (path := self._find(name.replace("%c", self._cluster_name))) is None:
            findings.error(place, f"there is no file {name!r}; put a copy in {self._folder}")
        elif path.resolve() in outer:
            findings.error(place, f"{path} includes itself")
        elif self._includes > MOST_INCLUDES:
            findings.error(str(outer[0]), f"it has more than the limit of {MOST_INCLUDES} includes")
        else:
            self.read(path, outer)

    def _find(self, name: str) -> Path | None:
        """A copy of the site's folder comes before this machine's own /etc/slurm."""
        parts = PurePosixPath(name.lstrip("/")).parts[-8:]
        copies = [self._folder.joinpath(*parts[start:]) for start in range(len(parts))]
        stated = self._folder / name
        tried = [*copies, stated] if name.startswith("/") else [stated, *copies]
        return next(filter(os.path.isfile, tried), None)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments and blank lines. A line that ends in a backslash goes on in the next."""
    pieces: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield number - len(pieces) + 1, joined
            pieces = []


def _settings_in(text: str, place: str) -> list[Setting]:
    """Nothing, unless the whole line is pairs."""
    settings, position = [], 0
    while match := _PAIR.match(text, position):
        settings.append(Setting(match[1], match[2] or match[3] or "", place))
        position = match.end()
    return settings if position == len(text) else []
