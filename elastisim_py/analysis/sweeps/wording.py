"""A sweep's cases, metrics and ranking in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.metrics import metric_of
from elastisim_py.analysis.pages.quantities import (
    common_time_unit,
    counted,
    in_a_row,
    number,
    rough_percent,
)
from elastisim_py.analysis.sweeps.data import (
    MAIN_METRICS,
    SweepData,
    differing_metrics,
    keys_of,
    measured_metrics,
)
from elastisim_py.analysis.sweeps.ranking import is_more_better
from elastisim_py.formats.sweeps.folder import describe, label_text

_LOSSES = {"rejected": "rejects", "killed": "kills", "failed": "fails"}
_LARGER_UNITS = {"J": {"kWh": 3.6e6, "MWh": 3.6e9, "GWh": 3.6e12}, "W": {"kW": 1e3, "MW": 1e6}}


class Scale(NamedTuple):
    """How a metric is shown: its values, divided by `divisor`, are in `unit`."""

    label: str
    unit: str
    divisor: float

    @property
    def title(self) -> str:
        return with_unit(self.label, self.unit)

    def text(self, value: float, digits: int = 3) -> str:
        return f"{number(value / self.divisor, digits)} {self.unit}".replace(" %", "%").strip()


def scale_of(metric: str, values: Iterable[float | None] = ()) -> Scale:
    """The scale that suits these values of the metric."""
    label, kind = metric_of(metric)
    if kind == "s":
        return Scale(label, *common_time_unit(values))
    if kind == "node-s":
        unit, seconds = common_time_unit(values)
        return Scale(label, f"node-{unit}", seconds)
    if kind in _LARGER_UNITS:
        most = max((abs(value) for value in values if value), default=0.0)
        fitting = [(unit, size) for unit, size in _LARGER_UNITS[kind].items() if size <= most]
        return Scale(label, *(fitting[-1] if fitting else (kind, 1.0)))
    if kind == "share":
        return Scale(label, "%", 0.01)
    return Scale(label, "" if kind == "count" else kind, 1.0)


def difference_scale(rows: pd.DataFrame) -> Scale:
    """For one metric's differences: that of its means, unless all would be mere fractions."""
    metric = rows["metric"].iloc[0]
    scale = scale_of(metric, rows["mean"])
    if 0 < rows["difference"].abs().max() < scale.divisor:
        scale = scale_of(metric, rows["difference"])
    return scale._replace(unit=scale.unit.replace("%", "percentage points"))


def with_unit(label: str, unit: str) -> str:
    """The title of an axis or a column."""
    if not unit:
        return label
    return f"{label} ({unit})"


def in_sentence(label: str) -> str:
    """A metric's label without its capital, unless that belongs to a word such as GPU."""
    if label[1:2].isupper():
        return label
    return label[:1].lower() + label[1:]


def case_names(rows: pd.DataFrame, keys: list[str], *, with_keys: bool = False) -> list[str]:
    """A name for each row. Text speaks for itself, but a number needs its key."""
    parts = []
    for key in keys:
        labels = rows[key].tolist()
        if with_keys or not all(isinstance(label, str) for label in labels):
            parts.append([describe({key: label}) for label in labels])
        else:
            parts.append([label_text(label) for label in labels])
    return [", ".join(words) for words in zip(*parts, strict=True)] or [""] * len(rows)


def by_setting(sweep: SweepData, ranking: pd.DataFrame) -> list[pd.DataFrame]:
    """The parts of a ranking that were ranked apart."""
    if setting_keys := keys_of(sweep)[1]:
        return [rows for _, rows in ranking.groupby(setting_keys, sort=False)]
    return [ranking]


def answer(sweep: SweepData, metric: str | None = None) -> str:
    """Which case is best, and how sure that is, in one or two sentences."""
    if not measured_metrics(sweep):
        return "No run of this sweep is done, so there is nothing to compare."
    ranking = _named_ranking(sweep, metric)
    if len(ranking) == 1:
        return _of_one_case(ranking)
    setting_keys = keys_of(sweep)[1]
    if not setting_keys:
        return " ".join(_of_one_setting(ranking))
    overall = _named_ranking(sweep, metric, overall=True)
    if len(overall) < 2:
        return "Too many runs are missing to rank the cases over all settings."
    count = counted(overall["settings"].iloc[0], "setting")
    opening = f"Averaged over {count} of {in_a_row(setting_keys)}, "
    return " ".join(_of_one_setting(overall, opening))


def caveats(sweep: SweepData, metric: str | None = None) -> list[str]:
    """What speaks against the case that the answer names: a sentence for each point."""
    if not measured_metrics(sweep):
        return []
    ranking, overall = _named_ranking(sweep, metric), _named_ranking(sweep, metric, overall=True)
    sentences = [*_lost_jobs(sweep, ranking)]
    if "wait" in ranking["metric"].iloc[0] and "mean_interrupted_time" in differing_metrics(sweep):
        sentences.append(
            "Mind that a wait ends at the first start, which favours a case that interrupts jobs; "
            "mean_turnaround_time counts the interruptions too."
        )
    if len(overall) > 1:
        leader = overall["name"].iloc[0]
        if losses := ((ranking["name"] == leader) & (ranking["verdict"] == "worse")).sum():
            settings = counted(losses, "setting")
            sentences.append(f"In {settings}, {leader} is clearly behind another.")
        sentences += _other_winners(sweep, leader)
    return sentences


def _named_ranking(sweep: SweepData, metric: str | None, *, overall: bool = False) -> pd.DataFrame:
    ranking = sweep.ranking(metric, overall=overall)
    return ranking.assign(name=case_names(ranking, keys_of(sweep)[0]))


def _superlative(metric: str) -> str:
    extreme = "highest" if is_more_better(metric) else "lowest"
    label = in_sentence(scale_of(metric).label)
    if metric_of(metric).unit == "count":
        return f"{extreme} number of {label}"
    return f"{extreme} {label}".replace("lowest greatest", "lowest maximum")


def _of_one_case(ranking: pd.DataFrame) -> str:
    only = ranking.iloc[0]
    scale = scale_of(only["metric"], [only["mean"]])
    text = f"One case has results. Its {in_sentence(scale.label)} is {scale.text(only['mean'])}"
    if only["mean_high"] > only["mean_low"]:
        text += f" (95% interval {scale.text(only['mean_low'])} to {scale.text(only['mean_high'])})"
    return text + "."


def _of_one_setting(ranking: pd.DataFrame, opening: str = "") -> Iterator[str]:
    best = ranking.iloc[0]
    names = {verdict: rows["name"].tolist() for verdict, rows in ranking.groupby("verdict")}
    leaders = [best["name"], *names.get("same", ())]
    value = scale_of(best["metric"], [best["mean"]]).text(best["mean"])
    if len(leaders) == len(ranking):
        label = in_sentence(scale_of(best["metric"]).label)
        yield f"{opening}{'all' if opening else 'All'} cases have the same {label}, {value}."
        return
    verb = "has" if len(leaders) == 1 else "share"
    yield f"{opening}{in_a_row(leaders)} {verb} the {_superlative(best['metric'])}, {value}."
    behind = ranking[ranking["verdict"].isin(["worse", "unclear"])]
    second, seeds = behind.iloc[0], counted(best["seeds"], "seed")
    gap = f"the next, {second['name']}, is {_gap(second)}"
    if behind["difference_low"].isna().all():
        yield f"How sure that is cannot be told from one seed; {gap}."
    elif (behind["difference_low"] == behind["difference_high"]).all():
        yield f"All seeds give the same differences, so this holds for one workload only; {gap}."
    elif "unclear" not in names:
        yield f"Over {seeds}, the lead over all others is clear: {gap}."
    else:
        rivals = in_a_row(names["unclear"])
        if "worse" in names:
            clear = in_a_row(names["worse"])
            text = f"Over {seeds}, the lead is clear over {clear}, but not over {rivals}"
        else:
            text = f"But {seeds} do not show a clear lead over {rivals}"
        unclear = behind[behind["verdict"] == "unclear"]
        if (unclear["seeds_behind"] == unclear["seeds"]).all():
            text += ", although it holds in each seed; more seeds would tell"
        yield f"{text}."


def _gap(row: pd.Series) -> str:
    if pd.isna(row["difference"]):
        return "measured on other seeds"
    sign = -1 if is_more_better(row["metric"]) else 1
    low, high = sorted([sign * row["difference_low"], sign * row["difference_high"]])
    scale = difference_scale(pd.DataFrame([row]).assign(mean=row["difference"]))
    details = []
    if pd.notna(row["relative_difference"]) and scale.divisor != 0.01:
        details.append(rough_percent(row["relative_difference"]))
    if high > low:
        details.append(f"95% interval {number(low / scale.divisor, 2)} to {scale.text(high, 2)}")
    text = f"{scale.text(sign * row['difference'], 2)} behind"
    if details:
        text += f" ({'; '.join(details)})"
    return text


def _other_winners(sweep: SweepData, leader: str) -> Iterator[str]:
    """The main metrics by which `leader` is clearly not the best. A low mean can hide a tail."""
    labels_by_winner: dict[str, list[str]] = {}
    for metric in differing_metrics(sweep):
        if metric in (*MAIN_METRICS, "max_wait_time", "goodput", "energy", "emissions", "cost"):
            other = _named_ranking(sweep, metric, overall=True)
            if ((other["name"] == leader) & (other["verdict"] == "worse")).any():
                label = in_sentence(scale_of(metric).label)
                labels_by_winner.setdefault(other["name"].iloc[0], []).append(label)
    for winner, labels in labels_by_winner.items():
        yield f"In {in_a_row(labels)}, {leader} is clearly behind {winner}."


def _lost_jobs(sweep: SweepData, ranking: pd.DataFrame) -> Iterator[str]:
    """A case can look good just because it runs fewer jobs."""
    compared, setting_keys = keys_of(sweep)
    keys = [*compared, *setting_keys]
    winners = ranking.loc[ranking["verdict"] == "best", [*keys, "name"]]
    for metric, verb in _LOSSES.items():
        if metric in differing_metrics(sweep) and metric != ranking["metric"].iloc[0]:
            losses = winners.merge(sweep.ranking(metric), on=keys)
            if names := losses["name"][losses["rank"] > 1].unique().tolist():
                subject = in_a_row(names) if len(names) == 1 else f"each of {in_a_row(names)}"
                yield f"Mind that {subject} {verb} more jobs than another case does."
