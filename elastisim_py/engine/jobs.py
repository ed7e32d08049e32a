"""The unfinished jobs, and each change of their state: start, resize, end."""

from __future__ import annotations

from collections.abc import Sequence

from elastisim_py.engine.execution import Execution, Supervisor
from elastisim_py.engine.job import Job, Plan
from elastisim_py.engine.nodes import Nodes
from elastisim_py.engine.program import BindError
from elastisim_py.engine.team import Context
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.job import JobSpec, JobState
from elastisim_py.model.records import JobResult, Sink
from elastisim_py.scheduling.protocol import Record


class Jobs:
    """Carries out what it is told; whether that is allowed is checked in `decisions`."""

    def __init__(self, context: Context, nodes: Nodes, sink: Sink) -> None:
        self.unfinished: dict[int, Job] = {}
        self.executions: dict[int, Execution] = {}
        self.submitted = 0
        self._context = context
        self._nodes = nodes
        self._sink = sink
        self._accelerators = context.machine.accelerators
        self._changed: dict[int, Job] = {}
        self._iterating: dict[int, Job] = {}

    def submit(self, spec: JobSpec, parents: tuple[int, ...]) -> Job:
        try:
            job = Job(self.submitted, spec, parents)
        except BindError as error:
            raise SimulationError(f"job {self.submitted}, {error}") from None
        self.submitted += 1
        self.unfinished[job.id] = self._changed[job.id] = job
        return job

    def start(self, job: Job, nodes: Sequence[int], gpus: int, supervisor: Supervisor) -> None:
        job.charge(self._context.kernel.now)
        job.usage.first_nodes, job.usage.first_gpus_per_node = len(nodes), gpus
        job.start_time, job.nodes, job.gpus = self._context.kernel.now, nodes, gpus
        self._set_state(job, JobState.RUNNING)
        self._nodes.take(job.id, nodes)
        self._meter_gpus(job)
        if job.uses_accelerator:
            demand = job.accelerator_time or 0.0
            job.accelerator = self._accelerators.admit(job.id, nodes, demand, job.accelerator)
        if job.itinerary.total > 1 or job.spec.application.asynchronous_resources:
            self._iterating[job.id] = job
        self.executions[job.id] = Execution(self._context, job, supervisor)
        self.executions[job.id].begin()

    def plan(self, job: Job, plan: Plan) -> None:
        """Reserves nodes for the next stop of a job that has no plan."""
        job.plan = plan
        self._nodes.expect(job.id, self._expected(plan))
        self.executions[job.id].interrupt(new_arguments=False)
        if job.state is JobState.RUNNING:
            self._set_state(job, JobState.PENDING_RECONFIGURATION)

    def drop_plan(self, job: Job) -> None:
        self._changed[job.id] = job
        if job.plan:
            self._nodes.expect_no_more(job.id, self._expected(job.plan))
            job.plan = None
            if job.state is JobState.PENDING_RECONFIGURATION:
                job.state = JobState.RUNNING

    def _expected(self, plan: Plan) -> Sequence[int]:
        """That a job also expects the nodes it keeps can show only in other jobs' rows."""
        return plan.nodes if self._context.settings.allow_oversubscription else plan.added

    def set_runtime_arguments(self, job: Job, arguments: dict[str, str]) -> None:
        self._changed[job.id] = job
        if arguments != job.runtime_arguments:
            job.runtime_arguments = arguments
            if execution := self.executions.get(job.id):
                execution.interrupt(new_arguments=True)

    def assign_accelerator(self, job: Job, accelerator: int) -> None:
        self._changed[job.id] = job
        job.accelerator = accelerator
        if job.id in self.executions:
            self._accelerators.pin(job.id, accelerator)

    def reconfigure(self, job: Job, supervisor: Supervisor) -> Execution:
        """Applies the plan of a job that stands at a stop. The caller lets the execution begin."""
        plan, former, stopped = job.plan, job.nodes, self.executions[job.id]
        assert plan is not None
        self._observe(job)
        stopped.end()
        job.charge(self._context.kernel.now)
        job.nodes, job.gpus = plan.nodes, plan.gpus
        self.drop_plan(job)
        self._set_state(job, JobState.IN_RECONFIGURATION)
        self._nodes.take(job.id, plan.added)
        self._nodes.leave(job.id, plan.dropped)
        self._meter_gpus(job)
        if job.uses_accelerator:
            job.accelerator = self._accelerators.resize(job.id, job.nodes)
        self._context.totals.reconfigurations += 1
        self._sink.job_resized(self._context.kernel.now, job.id, len(former), len(job.nodes))
        execution = Execution(self._context, job, supervisor, stopped.position, plan.added)
        self.executions[job.id] = execution
        return execution

    def mark_ready(self, job: Job) -> None:
        if job.state is JobState.IN_RECONFIGURATION:
            job.charge(self._context.kernel.now)
            has_plan = job.plan is not None
            self._set_state(job, JobState.PENDING_RECONFIGURATION if has_plan else JobState.RUNNING)

    def end(self, job: Job, status: str, reason: str = "") -> None:
        kernel = self._context.kernel
        kernel.cancel(job.walltime_timer)
        job.charge(kernel.now)
        self._observe(job)
        if execution := self.executions.pop(job.id, None):
            execution.end()
            if job.uses_accelerator:
                self._accelerators.dismiss(job.id)
        self.drop_plan(job)
        self._nodes.leave(job.id, job.nodes)
        job.end_time = kernel.now
        self._meter_gpus(job)
        self._set_state(job, JobState.COMPLETED if status == "completed" else JobState.KILLED)
        del self.unfinished[job.id]
        self._iterating.pop(job.id, None)
        times = job.spec.submit_time, job.start_time, kernel.now
        self._sink.job_ended(JobResult(job.id, job.spec.type, *times, status, reason, job.usage))

    def _meter_gpus(self, job: Job) -> None:
        if meter := self._context.machine.gpu_meter:
            meter.update(job)

    def _set_state(self, job: Job, state: JobState) -> None:
        job.state = state
        self._changed[job.id] = job

    def _observe(self, job: Job) -> bool:
        """Brings the job's progress up to date, and says whether it changed."""
        execution = self.executions.get(job.id)
        if execution is None:
            return False
        completed, duration = execution.progress(self._context.kernel.horizon)
        measured = job.measured_iteration if duration is None else (duration, len(job.nodes))
        changed = completed != job.completed_phases or measured != job.measured_iteration
        job.completed_phases, job.measured_iteration = completed, measured
        return changed

    def progress_of(self, identifier: int) -> Record:
        job = self.unfinished[identifier]
        self._observe(job)
        return job.progress()

    def observe_progress(self) -> None:
        self._changed |= {job.id: job for job in self._iterating.values() if self._observe(job)}

    def take_changes(self) -> list[Record]:
        changed, self._changed = self._changed, {}
        return [changed[job].record() for job in sorted(changed)]
