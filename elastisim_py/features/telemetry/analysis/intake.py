"""Gives each sample its job, stores it, and accounts for those that get none."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.job_join import NO_JOB, SEVERAL_JOBS, Allocations
from elastisim_py.features.telemetry.analysis.store import Store
from elastisim_py.features.telemetry.formats.columns import COMPUTE, GPU, JOB, NODE, TIME, TURN_TIME
from elastisim_py.features.telemetry.formats.files import Source
from elastisim_py.features.telemetry.formats.reader import Reader, ReadOptions
from elastisim_py.features.telemetry.formats.values import Ratios
from elastisim_py.model.errors import InputError, listed

ONE_JOB = "all"
COUNTS = ("used", "without_value", "without_job", "on_shared_nodes", "not_allocated", "repeated")


class Intake:
    """`counts` says what became of the samples of GPU utilization."""

    def __init__(self, store: Store, allocations: Allocations | None, notes: list[str]) -> None:
        self.counts = Counter(dict.fromkeys(COUNTS, 0))
        self.has_joined = False
        self.has_zone = False
        self._store = store
        self._allocations = allocations
        self._notes = notes
        self._ratios = Ratios()
        self._span = math.inf, -math.inf
        self._named_by_file: list[str] = []
        self._guessed_spans: list[pd.DataFrame] = []

    def take(self, source: Source, options: ReadOptions, advance: Callable[[int], object]) -> None:
        if self._allocations and (host := self._allocations.host_of(source.path)):
            source = source._replace(node=host)
        reader = Reader(source, options, self._ratios, self._notes)
        for samples in reader.samples():
            advance(len(samples))
            if JOB not in samples:
                if COMPUTE in samples and not {NODE, GPU} <= reader.headings.keys():
                    spans = samples.groupby([NODE, GPU])[TIME].agg(["min", "max"])
                    self._guessed_spans.append(spans.reset_index().assign(path=str(source.path)))
                samples = samples.assign(**{JOB: self._jobs_of(samples, reader, source)})
            has_job = samples[JOB].notna()
            if COMPUTE in samples:
                self.counts["without_job"] += int((~has_job).sum())
                self.counts["without_value"] += int(samples[COMPUTE][has_job].isna().sum())
            self._store.add(samples if has_job.all() else samples[has_job])
        if reader.headings and NODE not in reader.headings:
            self._named_by_file.append(source.node)

    def _jobs_of(
        self, samples: pd.DataFrame, reader: Reader, source: Source
    ) -> pd.Categorical[str]:
        if self._allocations is None:
            return pd.Categorical.from_codes(np.zeros(len(samples), int), pd.Index([ONE_JOB]))
        if reader.headings[TIME] == TURN_TIME:
            raise InputError(f"{source.path}: it has no times, so it cannot be joined to a job log")
        times = samples[TIME]
        self.has_joined, self.has_zone = True, self.has_zone or reader.has_zone
        self._span = min(self._span[0], times.min()), max(self._span[1], times.max())
        rows = self._allocations.holders(samples[NODE], times.to_numpy())
        if COMPUTE in samples:
            shared = int(np.count_nonzero(rows == SEVERAL_JOBS))
            self.counts.update(on_shared_nodes=shared, without_job=-shared)
        codes, ids = self._allocations.ids
        return pd.Categorical.from_codes(np.where(rows > NO_JOB, codes[rows.clip(0)], -1), ids)

    def close(self) -> None:
        if self._guessed_spans:
            _refuse_twins(pd.concat(self._guessed_spans))
        if len(self._named_by_file) > 1:
            names = listed(dict.fromkeys(self._named_by_file), 4)
            self._notes.append(f"files without a column of nodes are taken for the nodes {names}")
        if self._allocations and self._allocations.unknown_nodes:
            names = listed(sorted(self._allocations.unknown_nodes), 4)
            self._notes.append(f"no GPU job of the log ran on {names}")

    def why_empty(self) -> str:
        allocations, counts = self._allocations, self.counts
        if counts["on_shared_nodes"]:
            return "every sample is of a node with no job or several; give the telemetry a job_id"
        if allocations and self.has_joined and counts["without_job"]:
            unknown = listed(sorted(allocations.unknown_nodes), 3)
            nodes = f" The log lacks {unknown}; it has {listed(allocations.hosts, 3)}."
            return (
                f"no sample falls into a job. In UTC, the samples run {_between(*self._span)}, and "
                f"the jobs {_between(*allocations.times[[0, -1]])}.{nodes if unknown else ''} "
                "If the log's dates are local, give --timezone"
            )
        if counts["without_job"]:
            return f"no sample has a {JOB}"
        return f"there is no sample of {COMPUTE}"


def _refuse_twins(pieces: pd.DataFrame) -> None:
    """Two files that mostly cover the same time are not of one GPU, as their names suggested."""
    spans = pieces.groupby([NODE, GPU, "path"]).agg({"min": "min", "max": "max"})
    spans = spans.reset_index("path").sort_values("min", kind="stable")
    before = spans.groupby([NODE, GPU]).shift()
    is_twin = (before["max"] > (spans["min"] + spans["max"]) / 2).to_numpy()
    if is_twin.any():
        at = int(is_twin.argmax())
        node, gpu = spans.index[at]
        raise InputError(
            f"{before['path'].iloc[at]} and {spans['path'].iloc[at]} would both be GPU {gpu} of "
            f"the node {node!r} at the same time; give them the columns {NODE} and {GPU}"
        )


def _between(first: float, last: float) -> str:
    return "from {} to {}".format(*np.array([first, last]).astype("datetime64[s]"))
