"""Gathers all files of a site's folder, and only then puts them in place together."""

from __future__ import annotations

import csv
import grp
import json
import os
import pwd
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from elastisim_py.features.slurm import folder as names
from elastisim_py.features.slurm.collecting import confs
from elastisim_py.features.slurm.collecting.client import (
    Row,
    SlurmError,
    date,
    running_configuration,
    sacctmgr,
)
from elastisim_py.features.slurm.collecting.jobs import DAY, Jobs, earlier_usage
from elastisim_py.formats.staged_file import (
    StagedFile,
    clean_up_after_crashes,
    commit_together,
    new_token,
    one_at_a_time,
)
from elastisim_py.model.errors import InputError

_LIMITS = (
    "GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpJobsAccrue,GrpSubmitJobs,GrpWall,"
    "MaxTRES,MaxTRESPerNode,MaxTRESMinsPerJob,MaxWall,MinPrioThreshold"
)
_OF_ASSOCIATIONS = (
    f"format=ID,Account,ParentName,User,Partition,Share,Priority,QOS,DefaultQOS,{_LIMITS},"
    "MaxJobs,MaxJobsAccrue,MaxSubmitJobs"
)
_OF_QOS = (
    "format=Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThreshold,"
    f"UsageFactor,LimitFactor,{_LIMITS},MinTRESPerJob,MaxTRESPU,MaxTRESRunMinsPU,MaxJobsPU,"
    "MaxJobsAccruePU,MaxSubmitPU,MaxTRESPA,MaxTRESRunMinsPA,MaxJobsPA,MaxJobsAccruePA,MaxSubmitPA"
)
_OF_RESERVATIONS = "format=ID,Name,Start,End,NodeName,Flags,Associations,TRES"
_OF_EVENTS = "format=NodeName,Start,End,State,Reason"
_PRIVATE = ("jobs", "users", "accounts", "events", "reservations")
_HALF_LIVES, _LONGEST_USAGE = 4, 90 * DAY
_ALLOW_GROUPS = re.compile(r'^[^#\n]*\bAllowGroups\s*=\s*"?([^"\s#]+)', re.I | re.MULTILINE)


class Order(NamedTuple):
    """What to collect. Times are in seconds. Without `usage`, the configuration decides."""

    since: int
    until: int
    piece: int
    usage: int | None
    anonymize: bool


def collect(folder: Path, order: Order, progress: Callable[[str], None]) -> tuple[int, list[str]]:
    """Writes the folder, and returns the number of job rows, and notes."""
    _check_folder(folder)
    site = _Collector(order, progress)
    site.gather()
    texts, tables = site.texts, site.tables
    if order.anonymize:
        from elastisim_py.features.slurm.collecting.anonymize import Anonymizer

        anonymizer = Anonymizer(texts, tables, site.note)
        texts, tables = anonymizer.texts(), anonymizer.tables()
    booted = site.running.get("boot_time", "")
    manifest = {
        "format_version": names.FORMAT_VERSION,
        "since": order.since,
        "until": order.until,
        "slurm_version": site.running.get("slurm_version", ""),
        "controller_start": int(booted) if booted.isdecimal() else None,
        "anonymized": order.anonymize,
        "notes": list(site.notes),  # without their causes, which may hold paths and names
    }
    _write(folder, tables, texts | {names.MANIFEST: json.dumps(manifest, indent=2) + "\n"})
    notes = [f"{note} ({cause})" if cause else note for note, cause in site.notes.items()]
    return len(site.jobs), notes


class _Collector:
    """What may not be read is left out, with a note. Only the jobs must be had."""

    def __init__(self, order: Order, progress: Callable[[str], None]) -> None:
        self._order, self._progress = order, progress
        self.jobs = Jobs()
        self.running: Row = {}
        self.texts: dict[str, str] = {}
        self.tables: dict[str, Iterable[Row]] = {names.JOBS: self.jobs}
        self.notes: dict[str, str] = {}

    def note(self, remark: str, cause: object = "") -> None:
        self.notes[remark] = str(cause)

    def gather(self) -> None:
        order = self._order
        try:
            self.running = running_configuration()
        except SlurmError as error:
            self.note("the controller's version and settings are unknown", error)
        self._copy_confs()
        self.jobs.fetch(order.since, order.until, order.piece, self._progress)
        if not len(self.jobs):
            raise InputError("sacct shows no job in this period, or none that you may see")
        self._ask_database()
        self._sum_up_usage()
        self._list_groups()
        if "SubmitLine" not in self.jobs.fields:
            self.note("this Slurm keeps no submit lines, so dependencies and holds are unknown")
        if private := [kind for kind in _PRIVATE if kind in self.running.get("privatedata", "")]:
            hidden = f"the {', '.join(private)} of others"
            self.note(f"warning: unless an operator ran collect, PrivateData has hidden {hidden}")

    @property
    def _cluster(self) -> str:
        in_file = confs.cluster_name(self.texts.get(names.SLURM_CONF, ""))
        return self.running.get("clustername", in_file)

    def _copy_confs(self) -> None:
        main = confs.find_slurm_conf(self.running.get("slurm_conf", ""))
        beside = {name: main.with_name(name) for name in names.OTHER_CONFS}
        paths = {names.SLURM_CONF: main} | {n: p for n, p in beside.items() if os.path.lexists(p)}
        for name, path in paths.items():
            unread: list[str] = []
            try:
                self.texts[name] = confs.whole_text(path, self._cluster, unread)
            except OSError as error:
                self.note(f"warning: {name} is missing; add a copy", f"{path}: {error.strerror}")
            if unread:
                self.note(f"warning: {name} lacks a file that it includes", "; ".join(unread))

    def _ask_database(self) -> None:
        here = [f"cluster={self._cluster}"] if self._cluster else []
        start = f"start={date(self._order.since)}"
        # Jobs that wait at the end of the period are held back by what comes soon after it.
        later = f"end={date(self._order.until + 30 * DAY)}"
        self._show(names.ASSOCIATIONS, ["assoc", *here, _OF_ASSOCIATIONS])
        self._show(names.QOS, ["qos", _OF_QOS], ["qos"])
        self._show(names.RESERVATIONS, ["reservation", *here, start, later, _OF_RESERVATIONS])
        self._show(names.EVENTS, ["event", *here, "event=node", start, later, _OF_EVENTS])

    def _show(self, name: str, *queries: list[str]) -> None:
        """Takes the first query that this version of sacctmgr answers."""
        for query in queries:
            try:
                self.tables[name] = sacctmgr(*query)
                return
            except SlurmError as error:
                cause = error
        self.note(f"warning: {name} is missing", cause)

    def _sum_up_usage(self) -> None:
        order = self._order
        length = _remembered_time(self.running) if order.usage is None else order.usage
        try:
            usage = earlier_usage(order.since - length, order.since, order.piece, self._progress)
        except SlurmError as error:
            self.note(f"warning: {names.USAGE} is missing", error)
        else:
            self.tables[names.USAGE] = usage

    def _list_groups(self) -> None:
        lists = _ALLOW_GROUPS.findall(self.texts.get(names.SLURM_CONF, ""))
        groups = [g for g in dict.fromkeys(",".join(lists).split(",")) if g and g.upper() != "ALL"]
        users = dict.fromkeys(row["User"] for row in self.jobs) if groups else {}
        main_groups = {}
        for user in users:
            with suppress(KeyError):  # the user has left
                main_groups[user] = pwd.getpwnam(user).pw_gid
        rows, unknown = [], []
        for name in groups:
            try:
                group = grp.getgrnam(name)
            except KeyError:
                unknown.append(name)
                continue
            members = [u for u in users if u in group.gr_mem or main_groups.get(u) == group.gr_gid]
            rows.append({"Group": name, "Users": ",".join(members)})
        self.tables[names.GROUPS] = rows
        if unknown:
            self.note("the members of some of AllowGroups are unknown", ", ".join(unknown))


def _remembered_time(running: Row) -> int:
    """For how many seconds earlier usage still moves priorities."""
    if running.get("priorityweightfairshare", "0") == "0":
        return 0
    clock = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", running.get("prioritydecayhalflife", ""))
    parts = zip(clock.groups("0"), (DAY, 3600, 60, 1), strict=True) if clock else ()
    half_life = sum(int(part) * unit for part, unit in parts)
    return min(_HALF_LIVES * half_life or _LONGEST_USAGE, _LONGEST_USAGE)


def _check_folder(folder: Path) -> None:
    """Before the long wait for the database."""
    try:
        if folder.is_dir():
            _clean_up(folder)
            if any(folder.iterdir()) and not (folder / names.MANIFEST).exists():
                raise InputError(f"{folder}: it has files that collect did not write; name another")
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK, effective_ids=True)):
            raise InputError(f"{nearest}: it is not a folder that you may write to")
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


def _clean_up(folder: Path) -> None:
    with one_at_a_time(folder):
        clean_up_after_crashes([folder / names.MANIFEST], names.COLLECTED)


def _write(folder: Path, tables: dict[str, Iterable[Row]], texts: dict[str, str]) -> None:
    """The manifest is the last of `texts`. A table without rows gets no file."""
    token, files = new_token(), {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:

            def stage(name: str) -> StagedFile:
                files[name] = StagedFile(folder / name, token)
                stack.callback(files[name].discard)
                return files[name]

            for name, rows in tables.items():
                writer = None
                for row in rows:
                    if writer is None:
                        writer = csv.writer(stage(name), delimiter="|", lineterminator="\n")
                        writer.writerow(row)
                    writer.writerow(row.values())
            for name, text in texts.items():
                stage(name).write(text)
            obsolete = [folder / name for name in names.COLLECTED if name not in files]
            commit_together(list(files.values()), obsolete)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror or error}") from None
