"""The look of a figure for a paper: one column wide, and legible in grey."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from elastisim_py.analysis.pages import look
from elastisim_py.formats.staged_file import replacing
from elastisim_py.model.errors import InputError

COLUMN_WIDTH = 3.3  # inches; a column is 3.33 in ACM's template and 3.5 in IEEE's
FONT_SIZE = 8

SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "figure.labelsize": FONT_SIZE,
    "legend.fontsize": FONT_SIZE - 1,
    "xtick.labelsize": FONT_SIZE - 1,
    "ytick.labelsize": FONT_SIZE - 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "hatch.linewidth": 0.5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "elastisim",
}
# Without a date, the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2))
_MARKERS = "osD^vPX"
_CHARACTER_WIDTH = 0.058  # inches, in a legend
_LEGEND_KEY_WIDTH = 0.45
_LEGEND_ROW_HEIGHT = 0.14


class PaperFigure(Figure):
    """A matplotlib figure that is saved with fonts fit for print, and shows in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=150)
        return picture.getvalue()


def new_figure(width: float, height: float) -> PaperFigure:
    """The sizes are in inches, and the saved file has exactly these."""
    return PaperFigure(figsize=(width, height), layout="constrained")


def format_of(path: Path) -> str:
    """Raises `InputError` unless the suffix is that of a picture."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise InputError(f"{path}: name the figure FILE.pdf, FILE.svg or FILE.png")
    return kind


def save(figure: Figure, path: Path) -> None:
    """An earlier file is replaced only by a whole one."""
    kind = format_of(path)
    with replacing(path) as staged:
        figure.savefig(staged, format=kind, metadata=_METADATA[kind])


def plain(text: str) -> str:
    """So that matplotlib reads no formula in a user's text."""
    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    return printable.replace("$", r"\$")


def line(index: int) -> dict[str, Any]:
    """Each series differs from the others in its dashes too."""
    return {"color": look.color(index), "linestyle": (0, _DASHES[index % len(_DASHES)])}


def marker(index: int) -> dict[str, Any]:
    """Each series has its own shape, and every second one is hollow."""
    fill = "white" if index % 2 else look.color(index)
    return {"marker": _MARKERS[index % len(_MARKERS)], "markerfacecolor": fill}


def plain_ticks(axis: Axis) -> None:
    """Such as 20,000 and 0.5, also on a logarithmic axis."""

    def text(value: float, _: object) -> str:
        return f"{round(value, 12) + 0.0:,.12g}".replace("-", "\N{MINUS SIGN}")

    axis.set_major_formatter(FuncFormatter(text))
    axis.set_minor_formatter(NullFormatter())


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Names down the side, the first at the top. A long one is broken after its options."""
    labels = []
    for name in names:
        if len(name) > 18:
            name = name.replace(":", ":\n", 1).replace(", ", ",\n")
        labels.append(plain(name))
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Above the axes, where it hides nothing. The figure grows by its height."""
    width, height = figure.get_size_inches()
    widest = max(map(len, names)) * _CHARACTER_WIDTH + _LEGEND_KEY_WIDTH
    columns = max(1, min(len(names), int(width / widest)))
    figure.set_size_inches(width, height + -(-len(names) // columns) * _LEGEND_ROW_HEIGHT)
    figure.legend(
        handles,
        list(map(plain, names)),
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        handlelength=2.8,
        handletextpad=0.5,
        columnspacing=1,
        labelspacing=0.3,
        borderpad=0,
    )
