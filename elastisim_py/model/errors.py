"""The errors that users see. Anything else that is raised is a fault of ours."""

from __future__ import annotations

from collections.abc import Iterable


class ElastisimError(Exception):
    """Base of all errors whose message is meant for the user."""


class InputError(ElastisimError):
    """The inputs are wrong, and nothing was simulated. `problems` has one line for each fault."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class SimulationError(ElastisimError):
    """A run stopped before its last job ended."""


class SchedulerError(SimulationError):
    """The scheduler is gone, broke the protocol, or decided what cannot be done."""


class SetupError(ElastisimError):
    """SimGrid is missing, or could not be built."""


def closest(name: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The known name that `name` is probably a misspelling of."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to append to a message about an unknown name, or nothing."""
    match = closest(name, known, cutoff=0.6)
    return f"; did you mean '{match}'?" if match else ""


def listed(items: Iterable[object], most: int = 10) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
