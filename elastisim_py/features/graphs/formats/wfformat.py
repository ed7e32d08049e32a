"""WfCommons' WfFormat. An edge carries the files that its parent writes and its child reads.

Version 1.5 has the graph in `specification` and the times in `execution`. Before that, each task
holds its own time and files, and before 1.3 the tasks are called jobs.
"""

from __future__ import annotations

from typing import NamedTuple

from elastisim_py.features.graphs.formats.amounts import amount
from elastisim_py.features.graphs.graph import Graph, GraphError, Vertex, dag
from elastisim_py.formats.fields import Fields

_SIZES_ARE_BYTES = (
    "the 'size' of its files is read as bytes, as by WfCommons' migration tool, "
    "although the schemas before 1.4 say KB"
)


class _Task(NamedTuple):
    name: str
    seconds: float
    fields: Fields
    reads: dict[str, float]
    writes: set[str]


def read_workflow(document: Fields) -> Graph | None:
    errors_before = document.findings.error_count
    workflow = document.child("workflow")
    if workflow is None:
        return None
    specification = workflow.child("specification")
    tasks = _tasks(workflow, specification) if specification else _older_tasks(workflow)
    parents = {task.name: dict.fromkeys(task.fields.texts("parents")) for task in tasks}
    for task in tasks:
        for child in task.fields.texts("children"):
            if child not in parents:
                raise GraphError(f"vertex '{task.name}' has the unknown child '{child}'")
            parents[child][task.name] = None
    if document.findings.error_count > errors_before:
        return None
    written = {task.name: task.writes for task in tasks}

    def bytes_from(parent: str, task: _Task) -> float:
        return sum(task.reads[file] for file in sorted(task.reads.keys() & written.get(parent, ())))

    return dag(
        [Vertex(t.name, t.seconds, {p: bytes_from(p, t) for p in parents[t.name]}) for t in tasks]
    )


def _run_time(fields: Fields, name: str, key: str = "runtimeInSeconds") -> float:
    return amount(fields.get(key), f"work ({key})", name)


def _tasks(workflow: Fields, specification: Fields) -> list[_Task]:
    execution = workflow.child("execution")
    if execution is None:
        raise GraphError("the workflow has no 'execution', so its tasks have no run times")
    runs: dict[str, Fields] = {}
    for _, run in execution.children("tasks", required=True):
        if runs.setdefault(name := run.text("id"), run) is not run:
            raise GraphError(f"vertex '{name}' has two run times in workflow.execution.tasks")
    sizes = {f.text("id"): f.number("sizeInBytes") for _, f in specification.children("files")}
    tasks = []
    for _, task in specification.children("tasks", required=True):
        name = task.text("id")
        if name not in runs:
            raise GraphError(f"vertex '{name}' has no run time in workflow.execution.tasks")
        reads = task.texts("inputFiles")
        for file in reads:
            if file not in sizes:
                raise GraphError(f"vertex '{name}' reads '{file}', which is not among the 'files'")
        seconds = _run_time(runs[name], name)
        read_sizes = {file: sizes[file] for file in reads}
        tasks.append(_Task(name, seconds, task, read_sizes, set(task.texts("outputFiles"))))
    return tasks


def _older_tasks(workflow: Fields) -> list[_Task]:
    tasks = []
    for _, task in workflow.children(_key_in(workflow, "tasks", "jobs"), required=True):
        name = task.text("name")
        reads, writes = {}, set()
        for _, file in task.children("files"):
            if file.choice("link", {"input": False, "output": True}):
                writes.add(file.text("name"))
                continue
            key = _key_in(file, "sizeInBytes", "size")
            reads[file.text("name")] = file.number(key)
            if key == "size":
                workflow.findings.note(workflow.file, _SIZES_ARE_BYTES)
        seconds = _run_time(task, name, _key_in(task, "runtimeInSeconds", "runtime"))
        tasks.append(_Task(name, seconds, task, reads, writes))
    return tasks


def _key_in(fields: Fields, key: str, older_key: str) -> str:
    return older_key if older_key in fields.values and not fields.has(key) else key
