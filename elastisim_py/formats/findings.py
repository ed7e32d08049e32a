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
        self.refusals = 0  # unlike `error_count`, it also counts an error that is found again

    def error(self, place: str, cause: str) -> None:
        """Records a fault that will stop the command."""
        self._errors[f"{place}: {cause}"] = None
        self.refusals += 1

    def add(self, error: InputError) -> None:
        """Records the faults that a reader has raised."""
        self._errors |= dict.fromkeys(error.problems)
        self.refusals += 1

    def note(self, place: str, remark: str) -> None:
        """Records something that the user should know. Equal remarks are shown as one."""
        self._notes.setdefault(remark, []).append(place)

    def withdraw(self, start: str) -> None:
        """Takes back the notes that begin so, where a later input has proved them wrong."""
        self._notes = {key: at for key, at in self._notes.items() if not key.startswith(start)}

    @property
    def error_count(self) -> int:
        """The number of distinct errors."""
        return len(self._errors)

    @property
    def notes(self) -> list[str]:
        """A line for each remark, with the first place that it is about. Warnings come first."""
        lines = []
        for remark in sorted(self._notes, key=lambda remark: not remark.startswith("warning")):
            places = self._notes[remark]
            if others := len(set(places)) - 1:
                lines.append(f"{places[0]} (and {others} more): {remark}")
            else:
                lines.append(f"{places[0]}: {remark}")
        return _shortened(lines)

    def failure(self) -> InputError:
        """All the errors, as one exception."""
        return InputError(*_shortened(list(self._errors)))

    def raise_errors(self) -> None:
        """Raises `InputError` if there are any."""
        if self._errors:
            raise self.failure()


def _shortened(lines: list[str]) -> list[str]:
    hidden = len(lines) - MOST_SHOWN
    return [*lines[:MOST_SHOWN], f"... and {hidden} more"] if hidden > 0 else lines
