"""Reads a file of telemetry in pieces, whatever its layout."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.formats.columns import (
    COMPUTE,
    GPU,
    JOB,
    METRIC,
    NODE,
    RATIO,
    TIME,
    VALUE,
    Meaning,
    meaning_of,
)
from elastisim_py.features.telemetry.formats.dmon import dmon_chunks, is_dmon
from elastisim_py.features.telemetry.formats.files import Source
from elastisim_py.features.telemetry.formats.turns import check_turns, gpus_in_turn
from elastisim_py.features.telemetry.formats.values import (
    Ratios,
    distinct,
    ends_in_a_value,
    has_numbers,
    measured,
)
from elastisim_py.formats.tables import cell_text
from elastisim_py.formats.text_tables import (
    as_times,
    decimal_mark,
    is_day_first,
    is_missing,
    is_parquet,
    table_chunks,
)
from elastisim_py.model.errors import InputError, listed

_ROLES = (TIME, JOB, NODE, GPU, METRIC, VALUE)
_ZONED = re.compile(r"[-+]?[\d.,e+]+|.*:\d\d([.,]\d+)? ?(z|utc|gmt|[-+]\d).*", re.IGNORECASE)
_CUT = "that end too soon"
_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


class ReadOptions(NamedTuple):
    """`zone` is that of dates which name none. `interval` is for `dcgmi dmon`."""

    zone: str = ""
    day_first: bool | None = None
    gpus_per_node: int = 0
    interval: float = 1.0
    encoding: str = ""


class Reader:
    """`headings` has the file's name for each column of ours, once the first rows are read."""

    def __init__(
        self, source: Source, options: ReadOptions, ratios: Ratios, notes: list[str]
    ) -> None:
        self.headings: dict[str, str] = {}
        self.has_zone = False
        self._path, self._node = source
        self._partition = {
            name: value
            for name, value in source.partition().items()
            if meaning_of(name).name in (JOB, NODE, GPU, METRIC)
        }
        self._options = options
        self._ratios = ratios
        self._notes = notes
        self._names: Sequence[str] = ()
        self._in_turn = options.gpus_per_node
        self._rows = 0
        self._decimal_mark = ""
        self._left_out: Counter[str] = Counter()

    def samples(self) -> Iterator[pd.DataFrame]:
        """Frames of `TIME` in Unix seconds, `NODE`, `GPU`, perhaps `JOB`, and metrics as floats."""
        last: list[str] = []
        for chunk in filter(len, self._chunks()):
            above, last = [last, *chunk.tail(2).to_numpy().tolist()][-2:]
            if ends_in_a_value(last, above):
                self._left_out[_CUT] += 1
                chunk = chunk.iloc[:-1]
            if len(chunk):
                yield from self._samples_in(chunk)
                self._rows += len(chunk)
        for what, count in self._left_out.items():
            if count:
                self._notes.append(f"{self._path}: left out {count:,} row(s) {what}")

    def _chunks(self) -> Iterator[pd.DataFrame]:
        path, encoding, notes = self._path, self._options.encoding, self._notes
        if path.is_file() and not is_parquet(path) and is_dmon(path, encoding):
            return dmon_chunks(path, self._options.interval, encoding, notes)
        return table_chunks(
            path, _is_header, encoding=encoding, notes=notes, keep=self._choose, mend=self._mend
        )

    def _choose(self, names: Sequence[str]) -> list[str]:
        meanings = {name: meaning_of(name) for name in (*names, *self._partition)}
        roles = {meaning.name for meaning in meanings.values()}
        is_long = roles >= {METRIC, VALUE} and COMPUTE not in roles
        is_from_prometheus = is_long or "instance" in names
        for name in sorted(meanings, key=lambda name: meanings[name].rank or 0):
            own = meanings[name].name
            is_wanted = own in _ROLES if is_long else own not in ("", METRIC, VALUE)
            # To Prometheus, `job` is the name of the exporter.
            if is_wanted and not (name == "job" and is_from_prometheus):
                self.headings.setdefault(own, name)
                if names.count(name) > 1:
                    raise InputError(f"{self._path}: two columns are named {name!r}")
        for needed in (TIME, VALUE if is_long else COMPUTE):
            if needed not in self.headings:
                raise InputError(
                    f"{self._path}: it has no column {needed}, only {listed(names, 20)}"
                )
        self._names = names
        return [name for name in self.headings.values() if name in names]

    def _mend(self, line: int, names: Sequence[str], cells: list[str], _: str) -> list[str] | None:
        """A logger that is stopped leaves half a line."""
        if any(cells[len(names) :]):
            cause = f"this row has {len(cells)} cells, but the header has {len(names)}"
            raise InputError(f"{self._path}:{line}: {cause}")
        if any(self.headings.get(own) in names[len(cells) :] for own in (*_ROLES, COMPUTE)):
            self._left_out[_CUT] += 1
            return None
        return cells + [""] * (len(names) - len(cells))

    def _samples_in(self, chunk: pd.DataFrame) -> Iterator[pd.DataFrame]:
        if not self._names:
            self._choose(list(chunk.columns))
        chunk = chunk.assign(**{k: v for k, v in self._partition.items() if k not in chunk})
        cells = {own: chunk[heading] for own, heading in self.headings.items()}
        if not self._decimal_mark:
            metrics = (cells[own] for own in cells if own == VALUE or own not in _ROLES)
            self._decimal_mark = decimal_mark(distinct(column)[0] for column in metrics)
        samples = pd.DataFrame({TIME: self._times(cells[TIME])})
        for role in (JOB, NODE, GPU):
            if role in cells:
                samples[role] = _labels(cells[role])
        if NODE not in cells:
            samples[NODE] = pd.Series(self._node, samples.index, "category")
        if GPU not in cells:
            samples[GPU] = self._gpus_by_turn(samples, cells.get(METRIC))
        is_whole = samples[[TIME, NODE, GPU]].notna().all(axis=1)
        self._left_out["without a time, node or GPU"] += int((~is_whole).sum())
        if VALUE in cells:
            for heading, values in cells[VALUE][is_whole].groupby(cells[METRIC], sort=False):
                meaning = meaning_of(str(heading))
                if meaning.name not in ("", *_ROLES):
                    metric = self._metric(meaning, values.rename(heading))
                    yield samples.loc[values.index].assign(**metric)
        else:
            for own in (own for own in cells if own not in _ROLES):
                samples = samples.assign(**self._metric(meaning_of(self.headings[own]), cells[own]))
            yield samples if is_whole.all() else samples[is_whole]

    def _metric(self, meaning: Meaning, cells: pd.Series[str]) -> dict[str, pd.Series[float]]:
        if meaning.rank is None and not has_numbers(cells):
            return {}
        values = measured(cells, meaning, self._path, self._decimal_mark)
        if meaning.unit == RATIO:
            values = self._ratios.as_percent(values, cells, self._path, self._notes)
        return {meaning.name: values}

    def _times(self, cells: pd.Series[str]) -> pd.Series[float]:
        texts, places = distinct(cells)
        if not self._rows:
            self.has_zone = bool(_ZONED.fullmatch(texts.iloc[0]))
            if self._options.day_first is None:
                self._options = self._options._replace(day_first=is_day_first([texts], self._path))
        zone, day_first = self._options[:2]
        seconds = as_times(
            texts, self._path, day_first=day_first, zone=zone, mark=self._decimal_mark
        ).to_numpy()
        if (unit := meaning_of(str(cells.name)).unit) in _PER_SECOND:
            # Unix times are in seconds by now, whatever their unit was.
            seconds = np.where(seconds < 1e9, seconds / _PER_SECOND[unit], seconds)
        return pd.Series(seconds[places], cells.index)

    def _gpus_by_turn(self, samples: pd.DataFrame, metrics: object) -> pd.Categorical[str]:
        if metrics is not None or JOB in samples or samples[NODE].nunique() > 1:
            raise InputError(
                f"{self._path}: it has no column {GPU}, only {listed(self._names, 20)}"
            )
        times = samples[TIME].to_numpy()
        if not self._in_turn:
            self._in_turn = gpus_in_turn(times) or 0
            if not self._in_turn:
                raise InputError(
                    f"{self._path}: its rows name no GPU, and their times do not show how many "
                    "take turns; give --gpus-per-node"
                )
            self._notes.append(
                f"{self._path}: its rows name no GPU; their times show {self._in_turn} GPU(s)"
            )
        count, skipped = self._in_turn, -self._rows % self._in_turn
        check_turns(times[skipped:], samples.index.to_numpy()[skipped:], count, self._path)
        turns = (self._rows + np.arange(len(times))) % count
        return pd.Categorical.from_codes(turns, pd.Index(list(map(str, range(count)))))


def _is_header(names: list[str]) -> bool:
    """Two known names are enough, so that a missing column can be named."""
    meanings = [meaning for meaning in map(meaning_of, names) if meaning.rank is not None]
    return len({meaning.name for meaning in meanings}) >= max(2, len(names) / 10) and any(
        meaning.name == TIME or len(meanings) > 2 for meaning in meanings
    )


def _labels(cells: pd.Series[str]) -> pd.Series[str]:
    """A column of whole numbers with gaps is often saved as 12.0. What is missing becomes NaN."""
    texts, places = distinct(cells)
    names = texts.str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    if names.str.startswith("'").any():
        names = names.map(cell_text)
    merged, labels = pd.factorize(names.mask(is_missing(names)))
    return pd.Series(pd.Categorical.from_codes(merged[places], labels), cells.index)
