"""What is particular to Slurm's accounting: steps, requeues, TRES, and separators inside text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import pandas as pd

from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.text_tables import column_key, is_missing

_FREE_TEXT = (
    *("jobname", "submitline", "constraints", "comment", "admincomment", "systemcomment"),
    *("workdir", "extra", "name"),
)
_MOST_IN_A_NAME = 10
_OPTION = re.compile(r"""\s(?:-d\s*|--depend\w*[=\s]+)["']?([^\s"']+)""")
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


def mender(tally: Tally) -> Callable[[int, Sequence[str], list[str], str], list[str] | None]:
    """Mends a row with too many or too few cells, or else skips it."""

    def mend(line: int, names: Sequence[str], cells: list[str], separator: str) -> list[str] | None:
        keys = list(map(column_key, names))
        if separator.isspace() and separator != "\t":
            _join_words(keys, cells)
        for row, mended in _rejoined(keys, cells, separator):
            if _fits(keys, row):
                tally.repair_lines([line], f"{separator!r} inside {names[mended]}")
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


def _rejoined(keys: list[str], cells: list[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """The rows that put the surplus cells back into one column of free text, or into two."""

    def join(cells: list[str], at: int, surplus: int) -> list[str]:
        end = at + surplus + 1
        return [*cells[:at], separator.join(cells[at:end]), *cells[end:]]

    texts, surplus = [keys.index(key) for key in _FREE_TEXT if key in keys], len(cells) - len(keys)
    yield from ((join(cells, at, surplus), at) for at in texts if surplus > 0)
    for first, second in combinations(sorted(texts), 2):
        for part in range(1, min(surplus, _MOST_IN_A_NAME)):
            yield join(join(cells, first, part), second, surplus - part), first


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


def dependencies(cells: pd.DataFrame) -> pd.Series[str]:
    """The ids in the column `depends_on`, or else in that option of the `submit_line`."""
    if "depends_on" in cells:
        lists = cells["depends_on"].where(~is_missing(cells["depends_on"]), "")
    else:
        lines = cells["submit_line"]
        lines = lines[lines.str.contains(" -d|--depend")]
        lists = lines.map(_option_in).astype("str").reindex(cells.index, fill_value="")
    given = lists[lists != ""]
    ids = pd.Series(map(_ids_in, given, cells["id"][given.index]), given.index, "str")
    if "raw_id" in cells and len(ids):  # each task of an array has a number of its own, too
        tasks = cells[cells["raw_id"] != cells["id"].str.replace("_.*", "", regex=True)]
        by_raw = dict(zip(tasks["raw_id"], tasks["id"], strict=True))
        ids = ids.map(lambda text: " ".join(by_raw.get(word, word) for word in text.split()))
    return ids.reindex(cells.index, fill_value="")


def _option_in(line: str) -> str:
    """The job's own arguments follow those of sbatch, and may have a `-d` of their own."""
    found = _OPTION.search(line)
    is_slurms = found and re.fullmatch(r"(after|singleton).*|[\d_,:]+", found[1])
    before = line[: found.start()] if found else ""
    return found[1] if found and is_slurms and not re.search(r"\.\w*sh\b|--wrap", before) else ""


def _ids_in(text: str, own_id: str) -> str:
    """`after` and `singleton` wait for no certain job's end, so they stay as ids of no job."""
    ids = []
    for condition in filter(None, re.split(r"[][,;?'\s]+", re.sub(r"\(\w*\)", "", text))):
        kind, *others = condition.replace("_*", "").split(":")
        if kind == "aftercorr" and "_" in own_id:
            ids += [f"{other}_{own_id.partition('_')[2]}" for other in others]
        elif kind in ("afterok", "afterany", "afternotok", "aftercorr"):
            ids += others
        else:
            ids += [condition] if kind == "after" else [kind, *others]
    return " ".join(f"{one}?" if "?" in text else one for one in ids)
