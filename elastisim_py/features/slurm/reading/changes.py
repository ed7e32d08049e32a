"""Changes to a site's files, as the keys `slurm.KEY` of a configuration or a sweep give them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from elastisim_py.features.slurm.reading.cells import Row, plain_key
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.slurm.lines import Record, Setting
from elastisim_py.formats.slurm.site import LINES_OF_THEIR_OWN
from elastisim_py.formats.slurm.unmodelled import KNOWN_KEYS
from elastisim_py.model.errors import closest, did_you_mean, listed
from elastisim_py.model.text import as_text

_KINDS = ("partition", "node", "qos", "account", "user")
_MORE_KEYS = (
    *("AuthInfo", "KillWait", "EnforcePartLimits", "AccountingStorageTRES"),
    *("SuspendProgram", "SuspendTimeout", "SuspendRate", "SuspendExcNodes", "SuspendExcParts"),
    *("ResumeProgram", "ResumeTimeout", "ResumeRate"),
)


class Changes:
    """`slurm.KEY`, `slurm.KEY.ITEM` for one item of a list, and `slurm.KIND.NAME.KEY`."""

    def __init__(self, keys: Mapping[str, object], findings: Findings) -> None:
        self._findings = findings
        self._general: list[tuple[str, Setting]] = []
        self._named: dict[str, list[tuple[str, Setting]]] = {kind: [] for kind in _KINDS}
        for key, value in keys.items():
            first, _, rest = key.partition(".")[2].partition(".")
            text = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
            text = "" if value is None else text
            name, _, last = rest.rpartition(".")
            if first.lower() not in _KINDS:
                self._general.append((rest, Setting(first, text, key)))
            elif name and last:
                self._named[first.lower()].append((name, Setting(last, text, key)))
            else:
                findings.error(key, f"expected slurm.{first}.NAME.KEY")

    def in_conf(self, lines: list[Record]) -> list[Record]:
        """The lines of slurm.conf with the changes."""
        lines = [Record(line.settings.values(), self._findings) for line in lines]
        for item, setting in self._general:
            key = setting.key.lower()
            stated = [li for li in lines if key in li and li.kind not in LINES_OF_THEIR_OWN]
            self._check_key(setting, lines)
            if item:
                before = stated[-1].text(key) if stated else ""
                setting = setting._replace(value=_with_item(before, item, setting.value))
            for line in stated:
                del line.settings[key]
            lines.append(Record([setting] if setting.value else [], self._findings))
        for kind in ("partition", "node"):
            key = f"{kind}name"
            named = {line.word(key): line for line in lines if line.kind == key}
            for name, setting in self._known(kind, named):
                self._check_key(setting, lines)
                named[name].settings.pop(setting.key.lower(), None)
                if setting.value:
                    named[name].settings[setting.key.lower()] = setting
        return lines

    def in_qos(self, rows: list[Row], keys: Collection[str]) -> None:
        """Changes the rows."""
        named = {row.word("name"): row for row in rows}
        for name, setting in self._known("qos", named):
            key = plain_key(setting.key)
            if key in ("maxjobs", "maxsubmit"):  # as sacctmgr takes them
                setting = setting._replace(key=f"{setting.key}PerUser")
            named[name].settings[self._column(setting, keys)] = setting

    def in_associations(
        self, rows: list[Row], keys: Collection[str], inherited: Collection[str]
    ) -> None:
        """Those below an account that have its `inherited` value get the new one too."""
        accounts = {row.word("account"): row for row in rows if "user" not in row}
        for name, setting in self._known("account", accounts):
            key = self._column(setting, keys)
            before, heirs = accounts[name].word(key), {name}
            accounts[name].settings[key] = setting
            for row in rows if key in inherited else ():
                parent = row.word("account" if "user" in row else "parentname")
                if parent in heirs and row.word(key) == before:
                    row.settings[key] = setting
                    heirs.add(row.word("account"))
        for name, setting in self._known("user", {row.word("user") for row in rows} - {""}):
            for row in rows:
                if row.word("user") == name:
                    row.settings[self._column(setting, keys)] = setting

    def _known(self, kind: str, names: Collection[str]) -> list[tuple[str, Setting]]:
        known, noun = [], kind.replace("qos", "QOS")
        for name, setting in self._named[kind]:
            if name.lower() in names:
                known.append((name.lower(), setting))
            else:
                hint = did_you_mean(name, names) or f"; it has {listed(sorted(names)) or 'none'}"
                self._findings.error(setting.place, f"the folder has no {noun} '{name}'{hint}")
        return known

    def _column(self, setting: Setting, keys: Collection[str]) -> str:
        key, spelt = plain_key(setting.key), {plain_key(each): each for each in keys}
        if key not in spelt:
            meant = closest(key, spelt)
            hint = f"did you mean '{spelt[meant]}'?" if meant else f"there are {', '.join(keys)}"
            self._findings.error(setting.place, f"'{setting.key}' cannot be changed; {hint}")
        return key

    def _check_key(self, setting: Setting, lines: list[Record]) -> None:
        known, key = [*KNOWN_KEYS, *_MORE_KEYS], setting.key.lower()
        if key not in map(str.lower, known) and not any(key in line for line in lines):
            if hint := did_you_mean(setting.key, known):
                self._findings.error(setting.place, f"'{setting.key}' is unknown{hint}")
            else:
                self._findings.note(setting.place, f"warning: '{setting.key}' moves no start here")


def _with_item(items: str, name: str, value: str) -> str:
    """True adds a plain word, and false or nothing removes it."""
    kept = [i for i in items.split(",") if i and i.partition("=")[0].lower() != name.lower()]
    if value.lower() not in ("", "false"):
        kept.append(name if value.lower() == "true" else f"{name}={value}")
    return ",".join(kept)
