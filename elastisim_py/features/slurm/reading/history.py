"""What happened beside the jobs: reservations, node events, and usage before the period."""

from __future__ import annotations

import math
from pathlib import Path

from elastisim_py.features.slurm import folder as names
from elastisim_py.features.slurm.model import NodeEvent, Reservation, Usage
from elastisim_py.features.slurm.reading.cells import Row, find, read_rows
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.logs.options import LogOptions


class History:
    """Reads the optional tables of one cluster. Faults go to the findings."""

    def __init__(self, folder: Path, files: InputFiles, cluster: str, options: LogOptions) -> None:
        self._folder, self._files, self._cluster, self._options = folder, files, cluster, options
        self._events = self._rows(names.EVENTS, "NodeName", "Start", "End", "State")

    def reservations(self) -> tuple[Reservation, ...]:
        """sacctmgr's plain table names no nodes, so another that does comes first."""
        plain, full = (
            self._rows(name, "Name", "Start", "End")
            for name in (names.RESERVATIONS, names.RESERVED_NODES)
        )
        rows = plain if any("nodename" in row for row in plain) else full or plain
        found = []
        for row in rows:
            start, end = row.moment("start"), row.moment("end")
            if "nodename" not in row and "cpu" in dict(row.tres("tres")):
                remark = "warning: reservations without NodeName are ignored; export that column"
                row.note("tres", remark)
            elif "nodename" in row and start is not None:
                reservation = Reservation(
                    name=row.text("name"),
                    start=start,
                    end=math.inf if end is None else end,
                    nodes=tuple(row.hosts("nodename")),
                    flags=row.flags("flags"),
                    tres=row.tres("tres"),
                )
                found.append(reservation)
        return tuple(sorted(found, key=lambda reservation: reservation.start))

    def node_events(self) -> tuple[NodeEvent, ...]:
        """The times in which nodes took no jobs. Being powered down is no such time."""
        found = []
        for row in self._events:
            state, start = row.word("state"), row.moment("start")
            is_down = state.startswith("down")
            if start is not None and (
                is_down or "drain" in state or "fail" in state or "drng" in state
            ):
                end = row.moment("end")
                found += [
                    NodeEvent(node=node, is_down=is_down, start=start, end=end or math.inf)
                    for node in row.hosts("nodename")
                ]
        return tuple(found)

    def registration(self) -> float | None:
        """When the controller last told the database of its resources, as it does at a start."""
        times = [row.moment("start") for row in self._events if "nodename" not in row]
        return max(filter(None, times), default=None)

    def usage(self) -> tuple[Usage, ...]:
        """What `collect` has summed up."""
        return tuple(
            Usage(
                start=row.moment("start") or 0.0,
                end=row.moment("end") or 0.0,
                account=row.word("account"),
                user=row.word("user"),
                partition=row.word("partition"),
                qos=row.word("qos"),
                billing_seconds=row.number("billingseconds") or 0.0,
            )
            for row in self._rows(names.USAGE, "Start", "End", "Account", "BillingSeconds")
        )

    def groups(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each Unix group with its users."""
        rows = self._rows(names.GROUPS, "Group", "Users")
        return tuple((row.word("group"), row.words("users")) for row in rows)

    def _rows(self, name: str, *needed: str) -> list[Row]:
        rows = read_rows(find(self._folder, name), self._files, needed, self._options)
        return [row for row in rows if row.word("cluster") in ("", self._cluster)] or rows
