"""What is particular to Slurm's accounting: steps, requeues, TRES, and separators inside text."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import pandas as pd

from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.untidy import column_key

_FREE_TEXT = (
    *("jobname", "submitline", "constraints", "comment", "admincomment", "systemcomment"),
    *("workdir", "extra", "name"),
)
_TWO_WORDS = {"state": ("by", 3), "nodelist": ("assigned", 2)}
_DATE, _COUNT = r"(?:[a-z]{3,9},? +)*\d.*|unknown|none|", r"\d[\d.]*[kmg]?|"
_SHAPES = {
    **dict.fromkeys(["submit", "start", "end", "eligible"], _DATE),
    **dict.fromkeys(["nnodes", "ncpus", "alloccpus", "reqcpus", "elapsedraw", "uid"], _COUNT),
    "jobid": r"\d\S*",
    "state": r"[a-z_]+( by \d+)?\+?",
    "elapsed": r"[\d:.-]*|invalid",
    "timelimit": r"[\d:-]*|unlimited|partition_limit|invalid",
    "alloctres": r"(\S+=\S+)?",
}
_SUFFIXES = {"k": 1024.0, "m": 1024.0**2}
_REQUEUED = ("requeued", "node_fail", "preempted", "resizing", "boot_fail")


def mender(tally: Tally) -> Callable[[int, Sequence[str], list[str], str], list[str] | None]:
    """Mends a row with too many or too few cells, or else skips it."""

    def mend(line: int, names: Sequence[str], cells: list[str], separator: str) -> list[str] | None:
        keys = list(map(column_key, names))
        if separator.isspace() and separator != "\t":
            _join_words(keys, cells)
        if len(cells) > len(keys):
            for at in (keys.index(key) for key in _FREE_TEXT if key in keys):
                end = at + len(cells) - len(keys) + 1
                if _fits(keys, row := [*cells[:at], separator.join(cells[at:end]), *cells[end:]]):
                    tally.repair_lines([line], f"{separator!r} inside {names[at]}")
                    return row
        row = (cells + [""] * len(keys))[: len(keys)]
        if not any(cells[len(keys) :]) and 2 * len(cells) > len(keys) and _fits(keys, row):
            if len(cells) < len(keys):
                tally.repair_lines([line], "fewer cells than columns: the last count as empty")
            return row
        tally.read += 1
        tally.skip_lines([line], "its cells do not fit the columns")
        return None

    return mend


def _join_words(keys: list[str], cells: list[str]) -> None:
    """Where blanks divide the cells, `CANCELLED by 1000` and `None assigned` fall apart."""
    for at, key in enumerate(keys):
        if key in _TWO_WORDS and cells[at + 1 : at + 2] == [_TWO_WORDS[key][0]]:
            cells[at : at + _TWO_WORDS[key][1]] = [" ".join(cells[at : at + _TWO_WORDS[key][1]])]


def _fits(keys: list[str], row: list[str]) -> bool:
    pairs = zip(keys, row, strict=True)
    return all(re.fullmatch(_SHAPES[key], cell, re.I) for key, cell in pairs if key in _SHAPES)


def is_step(cells: pd.DataFrame) -> pd.Series[bool]:
    """A narrow column cuts `123456789_10.batch` before its dot; a step has no partition or user."""
    blank = pd.Series(False, cells.index)
    for field in {"queue", "user", "limit"}.intersection(cells):
        blank |= cells[field] == ""
    if "name" in cells:
        blank |= cells["name"].str.lower().isin(["batch", "extern"])
    ids = cells["id"]
    return ids.str.contains(".", regex=False) | (ids.str.endswith("+") & blank)


def plain_counts(column: pd.Series[str]) -> pd.Series[str]:
    """Without `--noconvert`, sacct writes 2048 as `2K`."""
    has_suffix = column.str.fullmatch(r"\d{1,9}(?:\.\d+)?[kKmM]")
    counts = column[has_suffix].map(lambda n: str(round(float(n[:-1]) * _SUFFIXES[n[-1].lower()])))
    return column.where(~has_suffix, counts)


def counts_in_tres(tres: pd.Series[str]) -> pd.DataFrame:
    """The nodes, cores and GPUs in lists such as `cpu=8,gres/gpu:a100=1,gres/gpu=1,node=1`."""
    codes, lists = pd.factorize(tres)
    counts = pd.DataFrame(map(_counts, lists), columns=["nodes", "cores", "gpus"], dtype=float)
    return counts.iloc[codes].set_axis(tres.index)


def _counts(tres: str) -> tuple[float | None, float | None, float | None]:
    items = re.findall(
        r"(?:^|[,;])\s*([^,;=]+?)[=:]([0-9]{1,9})(?:\.0+|\(\S*?\))?(?=[,;]|$)", tres.lower()
    )
    counts = {name.removeprefix("gres/").removeprefix("gres:"): float(n) for name, n in items}
    by_model = sum(count for name, count in counts.items() if name.startswith("gpu:"))
    return counts.get("node"), counts.get("cpu"), counts.get("gpu", by_model) if counts else None


def dependencies(text: pd.Series[str]) -> pd.Series[str]:
    """The ids in `afterok:12:13,afterany:14`, which may stand inside a submit line."""

    def ids(line: str) -> str:
        lists = re.findall(r"\bafter(?:ok|any|notok|corr)((?::\d+(?:_\d+)?)+)", line.lower())
        return " ".join("".join(lists).replace(":", " ").split())

    has_any = text.str.contains("after", case=False, regex=False)
    return text[has_any].map(ids).astype("str").reindex(text.index, fill_value="")


def sort_out_attempts(jobs: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """Overlapping dumps repeat a row. Each attempt of a requeued job held nodes, and so is kept."""
    is_named = (jobs["id"] != "") & ~jobs["id"].str.endswith("+")
    is_repeat = jobs.duplicated(["id", "submit", "wait"], keep="last") & is_named
    jobs = tally.skip(jobs, is_repeat, "a later row repeats it")
    again = jobs[jobs["id"].duplicated(keep=False) & is_named[jobs.index]]
    again = again.sort_values(["submit", "wait"], kind="stable")
    follows = (
        again.groupby("id")["status"].shift().isin(_REQUEUED).reindex(jobs.index, fill_value=False)
    )
    tally.repair(follows, "requeued: this attempt is a job that follows the one before")
    own = (jobs["depends_on"] + " " + jobs["id"]).str.strip()
    return jobs.assign(depends_on=jobs["depends_on"].where(~follows, own))
