"""The page of `elastisim validate dl`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from elastisim_py.analysis.pages import Chart, Page, bars, percent, scatter
from elastisim_py.features.training.analysis.errors import (
    HELD_OUT,
    SEEN,
    UNEQUAL,
    Validation,
    epoch_table,
)

_METHOD = (
    "Each network was calibrated on the seen node counts alone. Then one epoch of every "
    "configuration was simulated, without the initial I/O. The error of a row is "
    "|simulated - real| / real on the step time, and that of all networks is the plain mean of "
    "theirs."
)
_TERMS = {
    "Unseen": "a node count that was kept out of the calibration, so that it tests a prediction.",
    "Epoch": "one pass of training over all the samples.",
}


_UNEQUAL_TERM = {
    "Unequal": "a job with unequal numbers of GPUs on its nodes. No such row is in the calibration."
}


def validation_page(validation: Validation, source: str) -> Page:
    page, summary = Page(f"Simulated and measured training: {source}"), validation.summary()
    page.define(_TERMS)
    answer, of_unequal = _answer(summary), {}
    if summary[UNEQUAL]["rows"]:
        error = percent(summary[UNEQUAL]["mean_error"])
        page.define(_UNEQUAL_TERM)
        answer += f" With unequal numbers of GPUs on a job's nodes, the mean error is {error}."
        of_unequal = {"Mean error, unequal": error, "Unequal rows": f"{summary[UNEQUAL]['rows']:,}"}
    page.answer(answer)
    page.figures(
        {
            "Mean error, unseen": percent(summary[HELD_OUT]["mean_error"]),
            "Mean error, seen": percent(summary[SEEN]["mean_error"]),
            "Unseen rows": f"{summary[HELD_OUT]['rows']:,}",
            "Seen rows": f"{summary[SEEN]['rows']:,}",
            **of_unequal,
        }
    )
    for text in (_METHOD, *validation.notes):
        page.paragraph(text)
    page.table(validation.error_table())
    for name in validation.networks:
        caption, rows = validation.scaling_of(name)
        page.heading(name)
        page.paragraph(f"The bars and the table show {caption}. The dots are single rows.")
        about = {"Network": name}
        page.chart("Time per epoch", *_epoch_bars(rows), about=about)
        page.chart("Simulated against real", *_all_epochs(validation.rows_of(name)), about=about)
        if len(unequal := validation.unequal_rows_of(name)):
            page.chart("Unequal GPUs on the nodes", *_unequal_epochs(unequal), about=about)
        page.table(epoch_table(rows))
    page.heading("Calibrated parameters")
    parameters = {name: model["parameters"] for name, model in summary["models"].items()}
    page.table(pd.DataFrame(parameters).T.reset_index(names="Network"))
    return page


def _answer(summary: dict[str, Any]) -> str:
    errors = {
        name: model[HELD_OUT]["mean_error"]
        for name, model in summary["models"].items()
        if model[HELD_OUT]["rows"]
    }
    if not errors:
        return (
            f"The model fits the measured step times with a mean error of "
            f"{percent(summary[SEEN]['mean_error'])}. No node count was kept out of the "
            "calibration, so this does not show how well it predicts."
        )
    text = (
        "On unseen node counts, the model predicts step times with a mean error of "
        f"{percent(summary[HELD_OUT]['mean_error'])}."
    )
    if len(errors) > 1:
        worst = max(errors, key=errors.__getitem__)
        text += f" It is furthest off for {worst}, by {percent(errors[worst])}."
    return text


def _epoch_bars(rows: pd.DataFrame) -> Chart:
    x, y = "Nodes \N{MULTIPLICATION SIGN} GPUs per node (* unseen)", "Time per epoch (s)"
    sizes = [
        f"{nodes}\N{MULTIPLICATION SIGN}{gpus}{'*' if split == HELD_OUT else ''}"
        for nodes, gpus, split in rows[["nodes", "gpus_per_node", "split"]].to_numpy()
    ]
    series = (
        pd.DataFrame({x: sizes, y: rows[f"{kind}_epoch_time"], "Kind": kind})
        for kind in ("real", "simulated")
    )
    return bars(pd.concat(series, ignore_index=True), x, y, by="Kind")


def _unequal_epochs(rows: pd.DataFrame) -> Chart:
    x, y = "Real epoch (s)", "Simulated epoch (s)"
    sizes = zip(rows["placement"], rows["batch_size"], strict=True)
    data = {
        x: rows["real_epoch_time"],
        y: rows["simulated_epoch_time"],
        "Configuration": [f"{placement} GPUs, batch {size:g}" for placement, size in sizes],
    }
    return scatter(
        pd.DataFrame(data), x, y, label="Configuration", diagonal=True, log_x=True, log_y=True
    )


def _all_epochs(rows: pd.DataFrame) -> Chart:
    rows = rows.sort_values("split", ascending=False, kind="stable")
    data = epoch_table(rows)
    data["Configuration"] = [
        f"{nodes} nodes of {gpus} GPUs, batch {size:g}"
        for nodes, gpus, size in zip(
            rows["nodes"], rows["gpus_per_node"], rows["batch_size"], strict=True
        )
    ]
    axes = "Real epoch (s)", "Simulated epoch (s)"
    return scatter(
        data, *axes, by="In the fit", label="Configuration", diagonal=True, log_x=True, log_y=True
    )
