"""One accelerator, which serves one request at a time, in the order of arrival.

It picks the next request only at the end of an instant. By then all requests of that instant are
there, even those of jobs that it started or resized, and they line up by job id.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from operator import attrgetter

from elastisim_py.core.kernel import Activity, Kernel, Priority, Timer
from elastisim_py.model.platform import Host

# Job, accelerator, arrival, start (None if it was never served) and end.
RequestRow = tuple[int, int, float, float | None, float]


class Tenant:
    """A started job that uses accelerators. `demand` is the service that it is expected to need."""

    def __init__(self, job: int, start: float, demand: float, accelerator: Accelerator) -> None:
        self.job = job
        self.start = start
        self.demand = demand
        self.accelerator = accelerator
        self.is_pinned = False  # by the scheduler's choice
        self.holds: list[Accelerator] = []
        self.queued: list[Request] = []
        self.first_arrival: float | None = None
        self.left_at: float | None = None  # while it is suspended or requeued
        self.time_away = 0.0  # since its first request
        self.requests = 0
        self.queueing_time = self.service_time = self.held_time = 0.0


class Request(Activity):
    """`ranks` tells apart the two requests that a job can have open during an expansion.

    After a pause, the rest of it queues as a new request.
    """

    __slots__ = ("_is_paused", "accelerator", "arrival", "duration", "order", "start", "tenant")

    def __init__(
        self, accelerator: Accelerator, tenant: Tenant, duration: float, ranks: int
    ) -> None:
        super().__init__(accelerator.kernel)
        self.accelerator = accelerator
        self.tenant = tenant
        self.duration = duration
        self.order = tenant.job, ranks
        self.arrival = self.kernel.now
        self.start: float | None = None
        self._is_paused = False
        if tenant.first_arrival is None:
            tenant.first_arrival = self.arrival
        accelerator.receive(self)

    def cancel(self) -> None:
        if not self._is_paused:
            self.accelerator.withdraw(self)

    def pause(self) -> None:
        self.cancel()
        self._is_paused = True
        if self.start is not None:
            self.duration = max(0.0, self.duration - (self.kernel.now - self.start))

    def resume(self) -> None:
        self.accelerator = self.tenant.accelerator
        self._is_paused, self.arrival, self.start = False, self.kernel.now, None
        self.accelerator.receive(self)


class Accelerator:
    """`tenants` are the jobs mapped to it. Only an exclusive one ever has a `holder`."""

    def __init__(
        self,
        kernel: Kernel,
        number: int,
        host: Host,
        log: Callable[[RequestRow], None],
        *,
        exclusive: bool,
    ) -> None:
        self.kernel = kernel
        self.number = number
        self.host = host
        self.tenants: dict[int, Tenant] = {}
        self.holder: Tenant | None = None
        self.serving: Request | None = None
        self.queue: OrderedDict[Request, None] = OrderedDict()
        self.requests = 0
        self.service_time = self.held_time = 0.0
        self._log = log
        self._is_exclusive = exclusive
        self._held_since = 0.0
        self._arrivals: list[Request] = []
        self._unlogged: list[RequestRow] = []
        self._timer: Timer | None = None
        self._is_awake = False

    def receive(self, request: Request) -> None:
        self._arrivals.append(request)
        self.wake()

    def withdraw(self, request: Request) -> None:
        if request is self.serving:
            self.kernel.cancel(self._timer)
        elif request in self.queue:
            self._dequeue(request)
        else:
            self._arrivals.remove(request)
        self._account_for(request)

    def release(self) -> None:
        if holder := self.holder:
            self._charge_hold(holder, self.kernel.now - self._held_since)
            holder.holds.remove(self)
            self.holder = None
            self.wake()

    def wake(self) -> None:
        if not self._is_awake:
            self._is_awake = True
            self.kernel.defer(Priority.AFTER_ALL_CALLS, self._take_turn, self.number)

    def close(self) -> None:
        """Counts what was under way, if the run stopped early."""
        if self.serving:
            self._account_for(self.serving)
        self.release()
        self._write_log()

    def _take_turn(self) -> None:
        self._write_log()
        for arrival in sorted(self._arrivals, key=attrgetter("order")):
            self.queue[arrival] = None
            arrival.tenant.queued.append(arrival)
        self._arrivals.clear()
        if not self.serving:
            if self.holder and self.holder.accelerator is not self:
                self.release()  # the scheduler has moved the job
            admitted = self.holder.queued if self.holder else self.queue
            if request := next((each for each in admitted if each.accelerator is self), None):
                self._serve(request)
        self._is_awake = False

    def _dequeue(self, request: Request) -> None:
        del self.queue[request]
        request.tenant.queued.remove(request)

    def _serve(self, request: Request) -> None:
        now = request.start = self.kernel.now
        self._dequeue(request)
        self.serving = request
        if self._is_exclusive and not self.holder:
            self.holder, self._held_since = request.tenant, now
            request.tenant.holds.append(self)

        def finish() -> None:
            self._account_for(request, request.duration)
            request.finish()

        self._timer = self.kernel.at(now + request.duration, finish)

    def _account_for(self, request: Request, served: float | None = None) -> None:
        """`served` is given for a whole service: a difference of late clocks would lose digits."""
        now, tenant, start = self.kernel.now, request.tenant, request.start
        tenant.queueing_time += (now if start is None else start) - request.arrival
        if start is not None:
            served = now - start if served is None else served
            for account in (self, tenant):
                account.requests += 1
                account.service_time += served
            if not self._is_exclusive:
                self._charge_hold(tenant, served)
            self.serving = None
        self._unlogged.append((tenant.job, self.number, request.arrival, start, now))
        self.wake()

    def _charge_hold(self, tenant: Tenant, seconds: float) -> None:
        self.held_time += seconds
        tenant.held_time += seconds

    def _write_log(self) -> None:
        """Rows wait for the turn, so that rounding does not decide their order either."""
        for row in self._unlogged:
            self._log(row)
        self._unlogged.clear()
