"""Replaces the names in all files of a site by the same aliases.

Only what is known to hold no name stays: a setting that we do not know loses its value.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from elastisim_py.features.slurm import folder
from elastisim_py.features.slurm.collecting.client import Row
from elastisim_py.features.slurm.submit_line import COLUMNS, options_in
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.slurm.lines import Setting, read_lines
from elastisim_py.model.errors import listed

HIDDEN = "hidden"
_PEOPLE = ("user", "account", "group")
_LABELS = ("partition", "qos")  # they stay, unless they are named after one of `_PEOPLE`
_SINGLE = ("job", "reason")  # a comma does not divide these
_SHORTEST_IN_A_WORD, _LONGEST_NAME = 4, 64
_RESERVED_WORDS = ("all", "default")  # in slurm.conf

# The kind of name in a column, and in a key of the configuration.
_IN_COLUMNS = {
    "User": "user",
    "Users": "user",
    "Account": "account",
    "ParentName": "account",
    "Group": "group",
    "JobName": "job",
    "Partition": "partition",
    "OptPartition": "partition",
    "QOS": "qos",
    "Def QOS": "qos",
    "Preempt": "qos",
    "Reservation": "reservation",
    "OptReservation": "reservation",
}
_IN_TABLES = {
    folder.QOS: {"Name": "qos"},
    folder.RESERVATIONS: {"Name": "reservation"},
    folder.EVENTS: {"Reason": "reason"},
}
_IN_KEYS = {
    "slurmuser": "user",
    "slurmduser": "user",
    "allowgroups": "group",
    "allowaccounts": "account",
    "denyaccounts": "account",
    "partitionname": "partition",
    "alternate": "partition",
    "suspendexcparts": "partition",
    "clustername": "cluster",
    "qos": "qos",
    "allowqos": "qos",
    "denyqos": "qos",
}
# Keys whose values name hardware. Jobs ask for it by these names, and nodes are ordered by them.
_HARDWARE_KEYS = re.compile(
    "nodename|nodes|nodeset|downnodes|features?|gres|grestypes|licenses|name|type"
    "|switchname|switches|blockname|accountingstoragetres|tresbillingweights|priorityweighttres"
    "|suspendexcnodes"
)
_HARDWARE_COLUMNS = (
    *("Constraints", "OptConstraint", "OptNodelist", "OptExclude", "OptLicenses"),
    *("OptGres", "OptGpus", "OptGpusPerNode", "OptGpusPerTask"),
)
# Keys whose values are Slurm's own words.
_PLAIN_KEYS = re.compile(
    "priority(type|flags|usageresetperiod)|preempt(type|mode|parameters)|selecttype(parameters)?"
    "|scheduler(type|parameters)|dependencyparameters|topology(plugin|param)|taskplugin|flags"
    "|accountingstorage(type|enforce)|enforcepartlimits|state|oversubscribe|shared|jobdefaults"
    "|privatedata|autodetect"
)
_PLAIN_VALUE = re.compile(r"-?\d*(\.\d+)?[kmgt]?|[\d:,-]+|yes|no|none|unlimited|infinite", re.I)
_ADDRESS_KEYS = re.compile(r".*(addr|host|hostname|machine|controller|user|mail\w*)")


class Anonymizer:
    """The anonymous form of a site's files. `note` gets a remark, and a cause with names."""

    def __init__(
        self,
        texts: dict[str, str],
        tables: dict[str, Iterable[Row]],
        note: Callable[[str, object], None],
    ) -> None:
        self._tables = tables
        self._aliases: dict[str, dict[str, str]] = defaultdict(dict)
        self._confs = {}
        for name, text in texts.items():
            if lines := _lines_of(name, text, note):
                self._confs[name] = lines
        self._names, hardware = self._survey()
        if telling := sorted({name for text in hardware for name in self._names_in(text)}):
            remark = "nodes, features, GRES and licences keep their names, and some of these"
            note(f"warning: {remark} contain that of a user, account or group", listed(telling))

    def texts(self) -> dict[str, str]:
        """The configuration files, without their comments."""
        return {
            name: "".join(f"{' '.join(map(self._setting, line))}\n" for line in lines)
            for name, lines in self._confs.items()
        }

    def tables(self) -> dict[str, Iterable[Row]]:
        """Each can be gone through once."""
        return {name: self._rows(name) for name in self._tables}

    def _survey(self) -> tuple[set[str], set[str]]:
        """The names of all users, accounts and groups, and the texts that name hardware."""
        names, hardware = set(), set()
        for table in self._tables:
            for row in map(_without_submit_line, self._tables[table]):
                names |= {row[column] for column in row if _IN_COLUMNS.get(column) in _PEOPLE}
                hardware |= {row[column] for column in _HARDWARE_COLUMNS if column in row}
        for lines in self._confs.values():
            for key, value, _ in (setting for line in lines for setting in line):
                if _IN_KEYS.get(key.lower()) in _PEOPLE:
                    names.add(value)
                elif _HARDWARE_KEYS.fullmatch(key.lower()):
                    hardware.add(value)
        single = {name.strip() for text in names for name in text.lower().split(",")}
        return single - {"", "root", *_RESERVED_WORDS}, hardware

    def _names_in(self, text: str) -> set[str]:
        """The names that a text holds. A short one must stand between marks or digits."""
        text = text.lower()
        cuts = {0, len(text)}
        for piece in re.finditer(r"[^\W\d_]+|\d+", text):
            cuts |= {piece.start(), piece.end()}
        pieces = {text[a:b] for a in cuts for b in cuts if a < b <= a + _LONGEST_NAME}
        for length in range(_SHORTEST_IN_A_WORD, min(len(text), _LONGEST_NAME) + 1):
            pieces |= {text[a : a + length] for a in range(len(text) - length + 1)}
        return self._names & pieces

    def _rows(self, table: str) -> Iterator[Row]:
        kinds = _IN_COLUMNS | _IN_TABLES.get(table, {})
        rows = self._tables[table]
        if table == folder.ASSOCIATIONS:  # the order of the alphabet would give names away
            rows = sorted(rows, key=lambda row: row["ID"].zfill(10))
        for row in map(_without_submit_line, rows):
            if "State" in row:
                row["State"] = row["State"].partition(" by ")[0]  # CANCELLED by 1001
            yield {c: self._replaced(kinds[c], v) if c in kinds else v for c, v in row.items()}

    def _setting(self, setting: Setting) -> str:
        key, value = setting.key.lower(), setting.value
        if key in _IN_KEYS:
            is_word = value.lower() in _RESERVED_WORDS
            value = value if is_word else self._replaced(_IN_KEYS[key], value)
        elif key == "authinfo":
            value = ",".join(re.findall(r"cred_expire=\d+", value)) or HIDDEN
        elif key in ("file", "multiplefiles"):  # the number of files is that of the GPUs
            value = ",".join(_device(path) for path in re.findall(r"(?:[^,\[]|\[.*?\])+", value))
        elif not (_HARDWARE_KEYS.fullmatch(key) or _PLAIN_KEYS.fullmatch(key)):
            is_plain = _PLAIN_VALUE.fullmatch(value) and not _ADDRESS_KEYS.fullmatch(key)
            value = value if is_plain else HIDDEN
        return f'{setting.key}="{value}"' if " " in value or not value else f"{setting.key}={value}"

    def _replaced(self, kind: str, text: str) -> str:
        names = [text] if kind in _SINGLE else [name.strip() for name in text.split(",")]
        return ",".join(self._alias(kind, name) for name in names)

    def _alias(self, kind: str, name: str) -> str:
        if not name or (name == "root" and kind in _PEOPLE):
            return name
        aliases = self._aliases[kind]
        key = name.lower() if kind in ("user", "account", "qos") else name  # as in the database
        if key not in aliases:
            alias = f"{kind}{len(aliases) + 1}"
            while alias in self._names:
                alias += "x"
            # A label that looks like an alias is replaced too, or two could become one.
            stays = kind in _LABELS and not (self._names_in(name) or key.startswith(kind))
            aliases[key] = key if stays else alias
        return aliases[key]


class _Text(InputFiles):
    """Hands a text to the reader of configuration files, so that no name reaches the disk."""

    def __init__(self, text: str) -> None:
        super().__init__(Findings())
        self._texts = [text]

    def read_text(self, path: Path) -> str | None:
        return self._texts.pop() if self._texts else None


def _lines_of(name: str, text: str, note: Callable[[str, object], None]) -> list[list[Setting]]:
    """Nothing, if some line cannot be understood."""
    files = _Text(re.sub(r"(?im)^\s*include\s.*", "", text))  # those that could not be read
    lines = read_lines(Path(name), files)
    if files.findings.error_count:
        note(f"warning: {name} is missing, as it cannot be anonymized", files.findings.failure())
        return []
    return [list(line.settings.values()) for line in lines]


def _without_submit_line(row: Row) -> Row:
    row = dict(row)
    if "SubmitLine" in row:
        options = options_in(row.pop("SubmitLine"))
        row |= {column: options.get(option, "") for option, column in COLUMNS.items()}
    return row


def _device(path: str) -> str:
    numbers = re.search(r"(\[[\d,-]+\]|\d*)$", path)
    return f"/dev/device{numbers[0] if numbers else ''}"
