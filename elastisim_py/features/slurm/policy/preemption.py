"""Which running jobs must give way to a waiting one, and how."""

from __future__ import annotations

from typing import Final, final

from elastisim_py.features.slurm.model import Configuration
from elastisim_py.features.slurm.policy.jobs import Entry, Run
from elastisim_py.features.slurm.policy.masks import size
from elastisim_py.features.slurm.policy.selection import Choice
from elastisim_py.features.slurm.policy.vacancy import Vacancy

SUSPEND: Final = "SUSPEND"
REQUEUE: Final = "REQUEUE"
CANCEL: Final = "CANCEL"


@final
class Preemption:
    """Pre-emption by partition tier or by QOS."""

    def __init__(self, configuration: Configuration, vacancy: Vacancy) -> None:
        keys = configuration.preemption
        self._vacancy = vacancy
        self._modes: frozenset[str] = keys.mode
        self._by_qos: bool = keys.type == "qos"
        self._is_linear: bool = configuration.is_linear
        self._exempt_time: float = keys.exempt_time
        self._is_strict: bool = configuration.parameters.preempt_strict_order
        self._youngest_first: bool = configuration.parameters.preempt_youngest_first
        self.is_on: bool = keys.type != "none" and bool(keys.mode - {"OFF"})
        self._outlooks: dict[tuple[object, float], Vacancy] = {}
        self._version = -1

    def rank(self, entry: Entry) -> int:
        """Jobs of a higher rank come first in the queue."""
        if not self.is_on:
            return 0
        return entry.qos.rank if self._by_qos else entry.part.tier

    def mode(self, entry: Entry) -> str:
        """What happens to the job if it is pre-empted; nothing if it cannot be."""
        own = entry.qos.rules.preempt_mode if self._by_qos else entry.part.rules.preempt_mode
        modes: frozenset[str] = (own - {"WITHIN"}) or self._modes
        if SUSPEND in modes:
            return SUSPEND if "GANG" in self._modes and not entry.part.is_exclusive else ""
        return REQUEUE if REQUEUE in modes else CANCEL if CANCEL in modes else ""

    def grace_time(self, entry: Entry) -> float:
        """How long the job runs on after it was chosen."""
        seconds: float = entry.qos.rules.grace_time if self._by_qos else entry.part.rules.grace_time
        return seconds

    def exempt_time(self, entry: Entry) -> float:
        """How long it runs before it can be requeued or cancelled."""
        own: float | None = entry.qos.rules.preempt_exempt_time
        return self._exempt_time if own is None else own

    def victims_of(self, entry: Entry, now: float) -> list[Run]:
        """All runs that it may pre-empt, in the order in which Slurm tries them."""
        found = []
        for run in self._vacancy.runs:
            other = run.entry
            if self._by_qos:
                is_lower = other.qos.name in entry.qos.rules.preempts and other.qos is not entry.qos
            else:
                is_lower = other.part.tier < entry.part.tier
            if is_lower and run.nodes & entry.part.nodes and run.mode and not run.is_new:
                if run.mode == SUSPEND:
                    may_go = not entry.part.is_exclusive
                else:
                    may_go = now >= run.start + self.exempt_time(other)
                if may_go:
                    found.append(run)
        found.sort(key=self._order)
        return found

    def _order(self, run: Run) -> tuple[float, int, int]:
        if self._youngest_first:
            return -run.start, 0, run.job.id
        level: int = run.entry.qos.rules.priority if self._by_qos else run.entry.part.tier
        return float(level), size(run.nodes), run.job.id

    def outlook(self, entry: Entry, now: float) -> Vacancy:
        """The machine without the jobs that this one may pre-empt."""
        vacancy = self._vacancy
        if not self.is_on:
            return vacancy
        if self._version != vacancy.version:
            self._version, self._outlooks = vacancy.version, {}
        key = (entry.part, entry.qos.name if self._by_qos else ""), now
        if key not in self._outlooks:
            self._outlooks[key] = self._without(self.victims_of(entry, now))
        return self._outlooks[key]

    def forget(self) -> None:
        """To be called when runs are no longer new."""
        self._version = -1

    def _without(self, runs: list[Run]) -> Vacancy:
        vacancy = self._vacancy.copy() if runs else self._vacancy
        for run in runs:
            vacancy.remove(run, by_suspension=run.mode == SUSPEND)
        return vacancy

    def choose(self, entry: Entry, among: int, now: float) -> tuple[Choice, list[Run]] | None:
        """Nodes for a job that does not fit as things are, and the runs that are in its way."""
        if not self.outlook(entry, now).offer(entry.shape, among).suffices():
            return None
        victims = self.victims_of(entry, now)
        if "GANG" in self._modes and not (self._by_qos or self._is_linear):
            chosen = self._over_lowest_tiers(entry, among, victims)
            if chosen is not None:
                return chosen
        choice, needed = self._first_that_suffice(entry, among, victims)
        # Slurm tries again with the most useful victims first, so as to need fewer.
        for _ in range(min(len(victims) - 1, 1 if self._is_linear else 2)):
            last, others = victims[needed - 1], victims[: needed - 1]
            if not self._is_strict:
                useful = among if self._is_linear else choice.nodes
                others = [
                    run
                    for _, _, run in sorted(
                        [(-size(run.nodes & useful), at, run) for at, run in enumerate(others)]
                    )
                ]
            victims = [last, *others, *victims[needed:]]
            choice, needed = self._first_that_suffice(entry, among, victims)
        return choice, [run for run in victims[:needed] if run.nodes & choice.nodes]

    def _over_lowest_tiers(
        self, entry: Entry, among: int, victims: list[Run]
    ) -> tuple[Choice, list[Run]] | None:
        """With GANG, cons_tres takes the cores of lower tiers as free, and spares whole tiers."""
        victims = [run for run in victims if not run.entry.part.is_exclusive]
        nodes, chosen_from = 0, victims
        while victims and not entry.part.is_exclusive:
            offer = self._without(victims).offer(entry.shape, among)
            if not offer.suffices():
                break
            nodes, chosen_from = offer.choose(entry.part.least_loaded_first).nodes, victims
            highest = max([run.entry.part.tier for run in victims])
            victims = [run for run in victims if run.entry.part.tier < highest]
        if not nodes:
            return None
        in_the_way = [run for run in chosen_from if run.nodes & nodes]
        choice, needed = self._first_that_suffice(entry, nodes, in_the_way)
        return choice, in_the_way[:needed]

    def _first_that_suffice(
        self, entry: Entry, among: int, victims: list[Run]
    ) -> tuple[Choice, int]:
        vacancy = self._vacancy.copy()
        for index, run in enumerate(victims):
            vacancy.remove(run, by_suspension=run.mode == SUSPEND)
            if run.nodes & among:
                offer = vacancy.offer(entry.shape, among)
                if offer.suffices():
                    return offer.choose(entry.part.least_loaded_first), index + 1
        raise AssertionError("all victims together make room")
