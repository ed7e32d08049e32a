"""Batch jobs from named distributions, a preset or a log's histograms."""

from __future__ import annotations

import numpy as np

from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.logs import read_log
from elastisim_py.formats.logs.options import read_log_options
from elastisim_py.formats.platform.hardware import MAX_GPUS
from elastisim_py.model.site_rules import MOST_HOSTS
from elastisim_py.workloads.distributions import Floats, weighted
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.generators.batch.arrivals import draw_arrivals
from elastisim_py.workloads.generators.batch.draws import Basis, Draws
from elastisim_py.workloads.generators.batch.job_types import mix_types
from elastisim_py.workloads.generators.batch.presets import PRESETS, draw_preset
from elastisim_py.workloads.replay import replay_job
from elastisim_py.workloads.workload import Workload

MOST_JOBS = 5_000_000

_DEFAULT_JOBS = 1000
_LATEST = 1e12
_DIGITS = 3


def generate(spec: Fields, context: Context) -> Workload:
    draws = Draws(spec, context.seed, _count(spec, "jobs", _DEFAULT_JOBS, MOST_JOBS))
    stated_nodes = _count(spec, "nodes", 0, MOST_HOSTS)
    spec.findings.raise_errors()
    basis = _draw_basis(draws, context, context.nodes or stated_nodes or None)
    nodes = context.nodes or stated_nodes or basis.nodes
    notes = list(basis.notes)

    sizes = _whole(draws.column("size", basis.sizes), 1, nodes or MOST_HOSTS, "nodes", notes)
    most_gpus = MAX_GPUS if context.gpus_per_node is None else context.gpus_per_node
    gpus = draws.column("gpus_per_node", basis.gpus_per_node)
    gpus = _whole(gpus, 0, most_gpus, "GPUs per node", notes)
    with np.errstate(all="ignore"):
        run_times = _rounded(draws.column("run_time", basis.run_times))
        limits = _draw_limits(draws, basis, run_times)
        submits = _rounded(draw_arrivals(draws, basis, float(sizes @ run_times), nodes))
    if not all(times.max() < _LATEST for times in (run_times, limits, submits)):
        spec.refuse(f"it gives times beyond the limit of {_LATEST:g} s")
        spec.findings.raise_errors()

    columns = (column.tolist() for column in (submits, sizes, run_times, limits, gpus))
    rows = zip(*columns, _draw_attributes(draws, basis), strict=True)
    jobs = [
        replay_job(number, submit, size, time, walltime=limit, gpus_per_node=gpu, attributes=of_job)
        for number, (submit, size, time, limit, gpu, of_job) in enumerate(rows)
    ]
    origin = {"unit": basis.unit} if spec.has("log") else {}
    workload = Workload(jobs, context.source, nodes, int(gpus.max()), origin, tuple(notes))
    workload = mix_types(workload, draws)
    spec.refuse_unknown_keys(spec.values)
    return workload


def _count(spec: Fields, key: str, default: int, most: int) -> int:
    if (count := spec.integer(key, default, least=1)) > most:
        spec.refuse(f"it is above the limit of {most:,}", key)
    return min(count, most)


def _draw_basis(draws: Draws, context: Context, nodes: int | None) -> Basis:
    spec = draws.spec
    if spec.has("preset") and spec.has("log"):
        spec.refuse("give 'preset' or 'log', not both")
    if spec.has("preset"):
        preset = spec.choice("preset", PRESETS)
        spec.findings.raise_errors()
        assert preset
        return draw_preset(preset, draws, nodes, context.gpus_per_node)
    return _draw_from_log(draws, context) if spec.has("log") else Basis()


def _draw_from_log(draws: Draws, context: Context) -> Basis:
    from elastisim_py.formats.text_tables import is_parquet
    from elastisim_py.workloads.generators.batch.histograms import draw_like

    spec, options = draws.spec, None
    path = context.files.find(spec.text("log"), context.path, spec.place("log"))
    if fields := spec.child("log_options"):
        options = read_log_options(fields)
        fields.refuse_unknown_keys(fields.values)
    if path:
        context.files.name_encoding(path, options.encoding if options else "")
    text = context.files.read_text(path) if path and not is_parquet(path) else None
    spec.findings.raise_errors()
    assert path
    return draw_like(read_log(path, options, text), draws)


def _whole(values: Floats, least: int, most: int, what: str, notes: list[str]) -> np.ndarray:
    nearest = np.floor(values + 0.5)
    if cut := np.count_nonzero(nearest > most):
        notes.append(f"{cut:,} jobs drew more than {most:,} {what}, and were cut to that")
    return np.clip(nearest, least, most).astype(int)


def _rounded(times: Floats) -> Floats:
    return np.round(times, _DIGITS)


def _draw_limits(draws: Draws, basis: Basis, run_times: Floats) -> Floats:
    spec = draws.spec
    factors = draws.column("limit_factor", 1.0)
    if factors.min() < 1:
        spec.refuse("it must not fall below 1; give it 'min: 1'", "limit_factor")
    limits = _rounded(run_times * factors)
    if basis.limits is not None and not (spec.has("limit_factor") or spec.has("run_time")):
        limits = np.where(basis.limits > 0, basis.limits, run_times)
    steps = np.sort([as_number(step) for step in spec.sequence("limit_steps")])
    if not np.all(steps > 0):
        spec.refuse("expected a list of seconds above 0", "limit_steps")
    elif len(steps):
        above = np.minimum(np.searchsorted(steps, limits), len(steps) - 1)
        limits = np.maximum(steps[above], run_times)
    return limits


def _draw_attributes(draws: Draws, basis: Basis) -> list[dict[str, str]]:
    """The k-th user submits in proportion to k^-skew."""
    names = basis.users or [""] * draws.jobs
    skew = draws.spec.number("user_skew", 1.0)
    if count := _count(draws.spec, "users", 0, MOST_JOBS):
        ranks = np.arange(1.0, count + 1)
        drawn = weighted(ranks, ranks**-skew).sample(draws.stream("users"), draws.jobs)
        names = [f"user{rank:.0f}" for rank in drawn]
    attributes = {name: {"user": name} if name else {} for name in set(names)}
    return [attributes[name] for name in names]
