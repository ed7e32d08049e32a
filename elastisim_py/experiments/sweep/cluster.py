"""Runs a sweep on a Dask cluster. Runs are loaded here, and travel as bundles."""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from elastisim_py.experiments.sweep.attempts import Attempt, Terms
from elastisim_py.experiments.sweep.local import Attempts, Cores, failure, supervise
from elastisim_py.experiments.sweep.run_bundle import Delivery, RunBundle, pack, run_bundle, unpack
from elastisim_py.experiments.sweep.runners import Runners
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.model.errors import InputError, SetupError, SimulationError
from elastisim_py.project.request import Request

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2.0

_worker_runners = Runners()


def run_on_cluster(
    requests: Sequence[Request],
    terms: Terms,
    store: Store,
    workers: int,
    cluster: object,
    notify: Callable[[str], None],
) -> Attempts:
    waiting = enumerate(requests)
    under_way: dict[Any, int] = {}  # futures of our cores, and of Dask
    ended = SimpleQueue[Any]()

    def watch(future: Any, position: int) -> None:
        under_way[future] = position
        future.add_done_callback(ended.put)

    with _connect(cluster) as client, closing(Cores(workers)) as cores:
        threads = _ThreadCount(client, notify)
        try:
            while True:
                # Enough to keep all workers busy, but not the whole sweep in memory.
                room = max(0, 2 * threads.now() + workers - len(under_way))
                for position, request in islice(waiting, room):
                    watch(cores.submit(partial(pack, request, terms, store), 0), position)
                if not under_way:
                    return
                try:
                    future = ended.get(timeout=_RECOUNT_SECONDS)
                except Empty:
                    continue
                position, value = under_way.pop(future), _value_of(future, client)
                if isinstance(value, RunBundle):
                    watch(_submit(client, value, terms), position)
                else:
                    yield position, unpack(value, store) if isinstance(value, Delivery) else value
        finally:
            for future in under_way:
                if hasattr(future, "release"):
                    future.release()


@contextmanager
def _connect(cluster: object) -> Iterator[Any]:
    """A client that the caller gave stays open."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise SetupError("a cluster needs Dask: pip install 'elastisim-py[dask]'") from None
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # it prints tracebacks for a lost scheduler, which we report
    try:
        yield client
    finally:
        client.close()
        log.setLevel(level)


class _ThreadCount:
    """Under a batch system, workers come and go. Asking also shows that the scheduler lives."""

    def __init__(self, client: Any, notify: Callable[[str], None]) -> None:
        self._client = client
        self._notify = notify
        self._count: int | None = None
        self._due = time.monotonic()

    def now(self) -> int:
        if self._count is None or time.monotonic() > self._due:
            _require_scheduler(self._client)
            count: int = sum(self._client.nthreads().values())
            if not count and self._count != 0:
                self._notify("the cluster has no workers now; waiting for some")
            self._count, self._due = count, time.monotonic() + _RECOUNT_SECONDS
        return self._count


def _require_scheduler(client: Any) -> None:
    if client.status != "running":
        raise SimulationError("the Dask scheduler is gone. The runs that have ended are kept")


def _submit(client: Any, bundle: RunBundle, terms: Terms) -> Any:
    _require_scheduler(client)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # each bundle is needed only once
        return client.submit(
            _on_worker, partial(run_bundle, bundle, terms), terms.timeout, pure=False
        )


def _value_of(future: Any, client: Any) -> RunBundle | Delivery | Attempt:
    try:
        value: RunBundle | Delivery | Attempt = future.result()
    except Exception as error:
        _require_scheduler(client)
        return failure(f"Dask could not run it: {error!r}")
    return value


def _on_worker(work: Callable[[], Delivery], timeout: float) -> Delivery | Attempt:
    """Dask lets a task run on when its client is gone, so the task must look for itself."""
    worker = import_module("distributed").get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return supervise(_worker_runners, work, timeout, lambda: task.state == "cancelled")
