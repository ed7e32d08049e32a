"""A sweep's figures as tables of text, for a page, a terminal or a paper."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from elastisim_py.analysis.pages.quantities import UNKNOWN, number
from elastisim_py.analysis.sweeps.data import (
    LOST_JOBS,
    MAIN_METRICS,
    SweepData,
    differing_metrics,
    keys_of,
    measured_metrics,
)
from elastisim_py.analysis.sweeps.wording import (
    by_setting,
    case_names,
    difference_scale,
    scale_of,
    with_unit,
)
from elastisim_py.formats.sweeps.folder import label_text

_VERDICTS = {
    "best": "best",
    "same": "the same",
    "worse": "clearly worse",
    "unclear": "cannot tell",
}


def ranking_table(sweep: SweepData, ranking: pd.DataFrame) -> pd.DataFrame:
    """A row for each row of `ranking`."""
    compared, setting_keys = keys_of(sweep)
    setting_keys = [key for key in setting_keys if key in ranking]  # an overall ranking has none
    scale = scale_of(ranking["metric"].iloc[0], ranking["mean"])
    is_best = ranking["verdict"] == "best"
    ranking = ranking.assign(difference=ranking["difference"].mask(is_best))
    gap_scale = difference_scale(ranking)
    gaps, intervals = _differences(ranking, gap_scale.divisor)
    columns = {
        **_key_columns(ranking, setting_keys),
        "Rank": ranking["rank"].astype(str).tolist(),
        **_key_columns(ranking, compared),
        scale.title: _means(ranking, scale.divisor),
        with_unit("Difference from the best", gap_scale.unit): gaps,
        "Its 95% interval": intervals,
        "Seeds behind": [
            UNKNOWN if verdict == "best" or seeds == 1 else f"{behind:,} of {seeds:,}"
            for verdict, behind, seeds in ranking[["verdict", "seeds_behind", "seeds"]].to_numpy()
        ],
        "Verdict": ranking["verdict"].map(_VERDICTS).tolist(),
    }
    return _without_empty_columns(pd.DataFrame(columns))


def winners_table(sweep: SweepData, ranking: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting: its best case, and how far the next is behind."""
    compared, setting_keys = keys_of(sweep)
    settings = by_setting(sweep, ranking)
    best = ranking.loc[[rows.index[0] for rows in settings]]
    second = ranking.loc[[rows.index[:2][-1] for rows in settings]]
    is_alone = (second["verdict"] == "best").to_numpy()
    scale = scale_of(ranking["metric"].iloc[0], best["mean"])
    gap_scale = difference_scale(second)
    gaps, intervals = _differences(second, gap_scale.divisor)
    rivals = pd.DataFrame(
        {
            "Next": case_names(second, compared),
            with_unit("Its difference", gap_scale.unit): gaps,
            "95% interval": intervals,
            "Clear lead over": [
                f"{(rows['verdict'] == 'worse').sum():,} of {len(rows) - 1:,}" for rows in settings
            ],
        }
    )
    rivals.loc[is_alone] = UNKNOWN
    leaders = {"Best": case_names(best, compared), scale.title: _means(best, scale.divisor)}
    table = pd.DataFrame(_key_columns(best, setting_keys) | leaders).join(rivals)
    table.loc[(second["verdict"] == "same").to_numpy(), "Best"] += " (tied)"
    return _without_empty_columns(table)


def case_table(sweep: SweepData, metrics: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each case: each metric's mean, and its difference from the baseline.

    By default it has the main metrics, and the goodput and the lost jobs if they differ.
    """
    if not metrics:
        measured = measured_metrics(sweep)
        differing = differing_metrics(sweep)
        losses = [name for name in ("goodput", *LOST_JOBS) if name in differing]
        wanted = (*MAIN_METRICS, "energy", "emissions", "cost", *losses)
        metrics = [name for name in wanted if name in measured] or measured[:4]
    columns: dict[str, list[str]] = {}
    for metric in metrics:
        rows = sweep.table[sweep.table["metric"] == metric]
        columns |= _key_columns(rows, [key for axis in sweep.axes for key in axis])
        scale = scale_of(metric, rows["mean"])
        columns[scale.title] = _means(rows, scale.divisor)
        if rows["difference"].notna().any():
            scale = difference_scale(rows)
            title = with_unit(f"{scale.label} against the baseline", scale.unit)
            columns[title] = _means(rows, scale.divisor, "difference")
    return pd.DataFrame(columns)


def _key_columns(rows: pd.DataFrame, keys: list[str]) -> dict[str, list[str]]:
    return {key: [label_text(label) for label in rows[key].tolist()] for key in keys}


def _means(rows: pd.DataFrame, divisor: float, column: str = "mean") -> list[str]:
    """Each with half the width of its interval: "12.3 ± 1.4"."""
    means, highs = rows[column] / divisor, rows[f"{column}_high"] / divisor
    is_difference = column == "difference"
    decimals = _decimals(means, 2 if is_difference else 3)
    texts = []
    for mean, high in zip(means, highs, strict=True):
        text = _fixed(mean, decimals, signed=is_difference)
        if high > mean:
            text += f" ± {_fixed(high - mean, decimals)}"
        texts.append(text)
    return texts


def _differences(rows: pd.DataFrame, divisor: float) -> tuple[list[str], list[str]]:
    """The differences, as in "+5.2 (+42%)", and their intervals."""
    scaled = rows[["difference", "difference_low", "difference_high"]] / divisor
    decimals = _decimals(scaled["difference"], 2)
    gaps, intervals = [], []
    for values, share in zip(scaled.to_numpy(), rows["relative_difference"], strict=True):
        gap, low, high = (_fixed(value, decimals, signed=True) for value in values)
        if abs(values[0]) > 0 and pd.notna(share):
            gap += f" ({'+' * (share > 0)}{number(100 * share, 2)}%)"
        gaps.append(gap)
        intervals.append(f"{low} to {high}" if values[2] > values[1] else UNKNOWN)
    return gaps, intervals


def _decimals(values: pd.Series[float], digits: int) -> int:
    """Enough to give the smallest value its `digits`, but the largest at most two more."""
    sizes = values.abs()[values.abs() > 0]
    if (sizes % 1 == 0).all():
        return 0
    for_least, for_most = (
        digits - 1 - math.floor(math.log10(s)) for s in sizes.agg(["min", "max"])
    )
    return max(0, min(for_least, for_most + 2))


def _fixed(value: float, decimals: int, *, signed: bool = False) -> str:
    if math.isnan(value):
        return UNKNOWN
    if value == 0:
        return "0"
    if round(value, decimals) == 0:  # "0.0" would hide that it is something
        return f"{value:{'+' * signed}.1g}"
    return f"{value:{'+' * signed},.{decimals}f}"


def _without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != UNKNOWN).any()]
