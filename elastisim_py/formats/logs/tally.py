"""The account of a log's rows: each is imported, perhaps repaired, or skipped for a reason."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from elastisim_py.formats.logs.rows import Array, Rows
from elastisim_py.model.errors import InputError


class Tally:
    """`counted_by` says what a row's number is: its `line`, or its `row` or `entry` from 1."""

    def __init__(self, counted_by: str = "line") -> None:
        self.counted_by = counted_by
        self.read = 0
        self.skipped_ids: list[Array] = []
        self._skipped: dict[str, list[Any]] = {}
        self._repaired: dict[str, list[Any]] = {}

    def skip(self, rows: Rows, which: Array, reason: str) -> Rows:
        """Returns the other rows."""
        if not which.any():
            return rows
        self.skip_lines(rows.lines[which], reason)
        if "id" in rows:
            self.skipped_ids.append(rows["id"][which])
        return rows.take(~which)

    def skip_lines(self, lines: Iterable[int], reason: str) -> None:
        self._skipped.setdefault(reason, []).append(np.asarray(lines, "int64"))

    def repair(self, rows: Rows, which: Array, reason: str) -> None:
        self.repair_lines(rows.lines[which], reason)

    def repair_lines(self, lines: Iterable[int], reason: str) -> None:
        self._repaired.setdefault(reason, []).append(np.asarray(lines, "int64"))

    def require_imports(self, source: str) -> None:
        """Raises `InputError` if all rows were skipped."""
        if self.read <= sum(len(lines) for parts in self._skipped.values() for lines in parts):
            self.refuse(source)

    def refuse(self, source: str, remark: str = "") -> NoReturn:
        """Raises the `InputError` for a log without a job, which ends with the `remark`."""
        skips = ((r, np.concatenate(parts)) for r, parts in self._skipped.items())
        reasons = [
            f"{r} ({len(n):,}, from {self.counted_by} {n.min()})" for r, n in skips if len(n)
        ]
        why = f"all its rows were skipped: {'; '.join(reasons)}" if reasons else "it has no rows"
        raise InputError(f"{source}: there is no job to replay; {why}{remark}")

    def account(self) -> dict[str, Any]:
        """A row that was repaired and later skipped counts as skipped."""
        skipped = {
            reason: np.sort(np.concatenate(parts)) for reason, parts in self._skipped.items()
        }
        gone = np.concatenate([np.zeros(0, "int64"), *skipped.values()])
        repaired = {reason: _distinct(parts, gone) for reason, parts in self._repaired.items()}
        return {
            "read": self.read,
            "imported": self.read - len(gone),
            "repaired": len(_distinct([gone[:0], *repaired.values()], gone)),
            "skipped": len(gone),
            "counted_by": self.counted_by,
            "repairs": _by_reason(repaired),
            "skips": _by_reason(skipped),
        }


def _distinct(parts: list[Array], without: Array) -> Array:
    """In order. `np.unique` would import `numpy.ma`, which takes as long as reading a small log."""
    lines = np.concatenate(parts)
    is_listed = np.zeros(lines.max(initial=0) + 1, bool)
    is_listed[lines] = True
    is_listed[without[without < len(is_listed)]] = False
    return np.flatnonzero(is_listed)


def _by_reason(lines: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        reason: {"count": len(numbers), "lines": " ".join(map(str, numbers.tolist()))}
        for reason, numbers in lines.items()
        if len(numbers)
    }
