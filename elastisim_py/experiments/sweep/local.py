"""Runs a sweep on this machine's cores."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from typing import TypeVar

from elastisim_py.experiments.sweep.attempts import Attempt, Terms, attempt
from elastisim_py.experiments.sweep.runners import Runners
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.formats.sweeps.folder import Result
from elastisim_py.model.errors import ElastisimError, SimulationError
from elastisim_py.project.request import Request

_Value = TypeVar("_Value")

# Each run's position and its attempt, in the order in which they end. Closing it ends all runs.
Attempts = Generator[tuple[int, Attempt], None, None]


def run_locally(requests: Sequence[Request], terms: Terms, store: Store, workers: int) -> Attempts:
    with closing(Cores(workers)) as cores:
        positions = {
            cores.submit(partial(attempt, request, terms, store), terms.timeout): position
            for position, request in enumerate(requests)
        }
        for future in as_completed(positions):
            yield positions[future], future.result()


class Cores:
    """A thread and a runner for each core."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._runners = Runners()
        self._closed = threading.Event()

    def submit(self, work: Callable[[], _Value], timeout: float) -> Future[_Value | Attempt]:
        return self._threads.submit(supervise, self._runners, work, timeout, self._closed.is_set)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
        self._runners.close_idle()


def supervise(
    runners: Runners, work: Callable[[], _Value], timeout: float, is_cancelled: Callable[[], bool]
) -> _Value | Attempt:
    """Does `work` in a runner. Whatever goes wrong with it becomes a failed attempt."""
    started = time.monotonic()

    def check() -> None:
        if is_cancelled():
            raise SimulationError("interrupted")
        if 0 < timeout < time.monotonic() - started:
            raise SimulationError(f"it took longer than the run_timeout of {timeout:g} s")

    try:
        with runners.borrow() as runner:
            return runner.call(work, check)
    except (ElastisimError, OSError) as error:
        return failure(str(error))


def failure(cause: str) -> Attempt:
    return Attempt("simulated", Result(status="failed", error=cause))
