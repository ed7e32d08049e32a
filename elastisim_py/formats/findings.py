"""Collects what is wrong with the inputs, so that the user sees all of it at once."""

from __future__ import annotations

from elastisim_py.model.errors import InputError

MOST_SHOWN = 40


class UnreadableError(Exception):
    """A file cannot be parsed. `position` goes after its name."""

    def __init__(self, cause: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause)
        self.position = f":{line}:{column}" if line else ""


class Findings:
    """Errors and notes in the order found. Many jobs can share a fault; it is named once."""

    def __init__(self) -> None:
        self._errors: dict[str, None] = {}
        self._notes: dict[str, list[str]] = {}

    def error(self, place: str, cause: str) -> None:
        self._errors[f"{place}: {cause}"] = None

    def add(self, error: InputError) -> None:
        self._errors |= dict.fromkeys(error.problems)

    def note(self, place: str, remark: str) -> None:
        self._notes.setdefault(remark, []).append(place)

    @property
    def error_count(self) -> int:
        return len(self._errors)

    @property
    def notes(self) -> list[str]:
        lines = []
        for remark, places in self._notes.items():
            others = len(set(places)) - 1
            lines.append(f"{places[0]}{f' (and {others} more)' if others else ''}: {remark}")
        return _shortened(lines)

    def failure(self) -> InputError:
        return InputError(*_shortened(list(self._errors)))

    def raise_errors(self) -> None:
        if self._errors:
            raise self.failure()


def _shortened(lines: list[str]) -> list[str]:
    hidden = len(lines) - MOST_SHOWN
    return [*lines[:MOST_SHOWN], f"... and {hidden} more"] if hidden > 0 else lines
