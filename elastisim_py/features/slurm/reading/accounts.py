"""The tree of associations and the QOS, from sacctmgr's tables or its dump."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from elastisim_py.features.slurm import folder as names
from elastisim_py.features.slurm.model import ROOT, Association, JobLimits, Limits, Qos
from elastisim_py.features.slurm.reading.cells import Row, find, plain_key, read_rows
from elastisim_py.features.slurm.reading.changes import Changes
from elastisim_py.formats.fields import shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.slurm.lines import Setting

DEEPEST_TREE = 100

_SET_LIMITS = ("TRES", "TRESRunMins", "Jobs", "JobsAccrue", "SubmitJobs")
_GROUP = (*(f"Grp{limit}" for limit in _SET_LIMITS), "GrpTRESMins", "GrpWall")
_PER_JOB = ("MaxTRES", "MaxTRESPerNode", "MaxTRESMins", "MaxWall", "MinPrioThreshold")
_INHERITED = (
    *_PER_JOB,
    "MaxJobs",
    "MaxJobsAccrue",
    "MaxSubmitJobs",
    "QOS",
    "DefaultQOS",
    "Priority",
)
_OF_ASSOCIATIONS = ("Fairshare", *_GROUP, *_INHERITED)
_OF_QOS = (
    *("Priority", "Flags", "Preempt", "PreemptMode", "PreemptExemptTime", "GraceTime"),
    *("UsageFactor", "UsageThreshold", "LimitFactor", "MinTRES", *_GROUP, *_PER_JOB),
    *(f"Max{limit}Per{whom}" for limit in _SET_LIMITS for whom in ("User", "Account")),
)
_INHERITED_KEYS = tuple(map(plain_key, _INHERITED))
_USES_PARENT = ("parent", "2147483647")
_DUMPED = re.compile(r"(\w+)\s*-\s*(?:'([^']*)'|([^:]*))(.*)")
_DUMPED_PAIR = re.compile(r""":(\w+)=(?:'([^']*)'|"([^"]*)"|([^:]*(?::\d\d)*))""")

_Key = tuple[str, str, str]


def read_accounts(
    folder: Path, files: InputFiles, cluster: str, changes: Changes
) -> tuple[tuple[Association, ...], tuple[Qos, ...]]:
    """Of several files that describe an association, the first counts, and others fill it up."""
    dumped, dumped_qos = _read_dump(find(folder, names.DUMP), files)
    tables = [
        read_rows(find(folder, name), files, ["Account", "User"])
        for name in (names.ASSOCIATIONS, names.PARENTS)
    ]
    rows = _in_tree_order(_merged([_of_cluster(t, cluster) for t in (*tables, dumped) if t]))
    changes.in_associations(rows, _OF_ASSOCIATIONS, _INHERITED_KEYS)
    qos_rows = read_rows(find(folder, names.QOS), files, ["Name"]) or dumped_qos
    changes.in_qos(qos_rows, _OF_QOS)
    accounts: dict[str, Row] = {}
    for row in rows:
        if parent := accounts.get(_parent(row)):
            _inherit(row, parent)
        if "user" not in row:
            accounts[row.word("account")] = row
    return tuple(map(_association, rows)), tuple(map(_qos, qos_rows))


def _of_cluster(rows: list[Row], cluster: str) -> list[Row]:
    ours = [row for row in rows if row.word("cluster") in ("", cluster)] or rows
    return [row for row in ours if "account" in row]


def _key(row: Row) -> _Key:
    return row.word("account"), row.word("user"), row.word("partition")


def _parent(row: Row) -> str:
    if "user" in row:
        return row.word("account")
    return "" if row.word("account") == ROOT else row.word("parentname") or ROOT


def _merged(tables: list[list[Row]]) -> list[Row]:
    rows = {_key(row): row for row in tables[0]} if tables else {}
    for table in tables[1:]:
        for other in table:
            if (row := rows.get(_key(other))) is None:
                other.note("account", "warning: this association is ignored, as assoc.txt lacks it")
                continue
            for key, setting in other.settings.items():
                if key in ("parentname", "id", "grpjobsaccrue", "maxjobsaccrue", "minpriothres"):
                    row.settings.setdefault(key, setting)
                elif key in map(plain_key, _OF_ASSOCIATIONS) and _differ(row, other, key):
                    first = Path(row.settings["account"].place.rpartition(":")[0]).name
                    other.note(key, f"warning: {setting.key} is ignored, as {first} says otherwise")
    return list(rows.values())


def _differ(row: Row, other: Row, key: str) -> bool:
    """A dump spells amounts and times in its own way."""
    if "tres" in key:
        return bool(set(other.tres(key)) - set(row.tres(key)))
    if "wall" in key:
        return row.duration(key) != other.duration(key)
    if key == "share" and row.word(key) in _USES_PARENT:
        return other.word(key) not in _USES_PARENT
    return "qos" not in key and row.word(key) != other.word(key)


def _in_tree_order(rows: list[Row]) -> list[Row]:
    """Parents first. An account that is only named is put under root."""
    if not rows:
        return []
    findings, place = rows[0].findings, rows[0].settings["account"].place
    stated = {row.word("account") for row in rows if "user" not in row}
    if len(stated) > 2 and not any("parentname" in row for row in rows):
        remark = f"warning: it names no parents, so all accounts count as root's; add {names.DUMP}"
        findings.note(place.rpartition(":")[0], remark)
    named = dict.fromkeys([ROOT, *filter(None, map(_parent, rows))])
    rows = rows + [Row([Setting("Account", n, place)], findings) for n in named if n not in stated]
    children = defaultdict(list)
    for row in rows:
        children[_parent(row)].append(row)
    ordered, level = [], children.pop("")
    for _ in range(DEEPEST_TREE):
        ordered += level
        accounts = [row.word("account") for row in level if "user" not in row]
        level = [row for account in accounts for row in children.pop(account, ())]
    for row in [*level, *(row for left in children.values() for row in left)][:1]:
        row.refuse("account", f"its parents go in a circle, or more than {DEEPEST_TREE} deep")
    return ordered


def _inherit(row: Row, parent: Row) -> None:
    for key in _INHERITED_KEYS:
        if key in parent and key not in row:
            row.settings[key] = parent.settings[key]
    words = row.words("qos")
    if any(word[0] in "+-" for word in words):
        allowed = {*parent.words("qos"), *(word.lstrip("+") for word in words if word[0] != "-")}
        allowed -= {word[1:] for word in words if word[0] == "-"}
        row.settings["qos"] = row.settings["qos"]._replace(value=",".join(sorted(allowed)))


def _limits(row: Row, prefix: str, suffix: str = "") -> Limits:
    return Limits(
        tres=row.tres(f"{prefix}tres{suffix}"),
        tres_minutes=row.tres(f"{prefix}tresmins{suffix}"),
        tres_run_minutes=row.tres(f"{prefix}tresrunmins{suffix}"),
        jobs=row.most(f"{prefix}jobs{suffix}"),
        accruing=row.most(f"{prefix}jobsaccrue{suffix}"),
        submitted=row.most(f"{prefix}submit{suffix}"),
        wall=row.duration(f"{prefix}wall{suffix}"),
    )


def _job_limits(row: Row) -> JobLimits:
    return JobLimits(
        tres=row.tres("maxtres"),
        tres_per_node=row.tres("maxtrespernode"),
        tres_minutes=row.tres("maxtresmins"),
        min_tres=row.tres("mintres"),
        wall=row.duration("maxwall"),
    )


def _association(row: Row) -> Association:
    return Association(
        account=row.word("account"),
        user=row.word("user"),
        partition=row.word("partition"),
        parent=_parent(row),
        shares=None if row.word("share") in _USES_PARENT else row.count("share", 1),
        priority=row.most("priority") or 0,
        qos=row.words("qos"),
        default_qos=row.word("defqos"),
        group=_limits(row, "grp"),
        per_user=Limits(
            jobs=row.most("maxjobs"),
            accruing=row.most("maxjobsaccrue"),
            submitted=row.most("maxsubmit"),
        ),
        per_job=_job_limits(row),
        min_priority_to_reserve=row.most("minpriothres"),
    )


def _qos(row: Row) -> Qos:
    grace = (
        row.most("gracetime") if row.text("gracetime").isdecimal() else row.duration("gracetime")
    )
    factor = row.number("usagefactor")
    return Qos(
        name=row.word("name"),
        priority=row.most("priority") or 0,
        flags=row.flags("flags"),
        preempts=row.words("preempt"),
        preempt_mode=row.flags("preemptmode") - {"CLUSTER"},
        preempt_exempt_time=row.duration("preemptexempttime"),
        grace_time=float(grace or 0),
        usage_factor=1.0 if factor is None else factor,
        usage_threshold=row.number("usagethres"),
        limit_factor=row.number("limitfactor"),
        group=_limits(row, "grp"),
        per_account=_limits(row, "max", "pa"),
        per_user=_limits(row, "max", "pu"),
        per_job=_job_limits(row),
        min_priority_to_reserve=row.most("minpriothres"),
    )


def _read_dump(path: Path | None, files: InputFiles) -> tuple[list[Row], list[Row]]:
    """The associations and the QOS in lines such as `User - 'u1':Fairshare=2`."""
    associations: list[Row] = []
    qos: list[Row] = []
    parent = ROOT
    for number, line in enumerate(((path and files.read_text(path)) or "").splitlines(), 1):
        line, place = line.strip(), f"{path}:{number}"
        if not line or line.startswith("#"):
            continue
        if not (match := _DUMPED.fullmatch(line)):
            files.findings.error(
                place, f"expected a line such as User - 'ann', found {shown(line)}"
            )
            break
        kind, name = match[1].lower(), (match[2] or match[3] or "").strip()
        pairs = {key: "".join(values) for key, *values in _DUMPED_PAIR.findall(match[4])}
        own = {
            "cluster": {"Account": ROOT},
            "account": {"Account": name, "ParentName": parent},
            "user": {"Account": parent, "User": name},
            "qos": {"Name": name},
        }
        if kind == "parent":
            parent = name
        elif kind in own:
            settings = (Setting(key, v, place) for key, v in (pairs | own[kind]).items() if v)
            (qos if kind == "qos" else associations).append(Row(settings, files.findings))
    return associations, qos
