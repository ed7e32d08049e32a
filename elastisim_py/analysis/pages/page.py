"""A page, built from top to bottom."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import groupby
from numbers import Integral, Real
from pathlib import Path

import pandas as pd
from plotly.graph_objects import Figure

from elastisim_py.analysis.pages.payload import compressed, packed_chart
from elastisim_py.analysis.pages.quantities import UNKNOWN, number
from elastisim_py.analysis.pages.timeline import packed_timeline
from elastisim_py.formats.staged_file import replacing

# With this, the browser itself refuses every request that would leave the file.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)
_CHART_HEIGHT = 360
_NARROW = '<figure class="narrow"'


class Page:
    """Charts that follow each other stand two abreast, unless they are `wide`."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def figures(self, figures: Mapping[str, str]) -> None:
        """Headline figures: for each label, its value with the unit."""
        cards = (
            f"<div><dt>{escape(label)}</dt><dd>{escape(text)}</dd></div>"
            for label, text in figures.items()
        )
        self._parts.append(f"<dl>{''.join(cards)}</dl>")

    def table(self, frame: pd.DataFrame) -> None:
        """Numbers are rounded for reading. The index is not shown."""
        head = "".join(f"<th>{escape(str(name))}</th>" for name in frame.columns)
        rows = "".join(
            f"<tr>{''.join(f'<td>{escape(_cell(value))}</td>' for value in row)}</tr>"
            for row in frame.itertuples(index=False, name=None)
        )
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
        self._parts.append(f'<div class="table">{table}</div>')

    def chart(
        self, title: str, figure: Figure, data: pd.DataFrame, *, wide: bool = False, clock: str = ""
    ) -> None:
        """`data` is what the reader saves as CSV. Charts of one `clock` zoom together along x."""
        height = figure.layout.height or _CHART_HEIGHT
        self._add_chart(title, packed_chart(figure, data), height, wide, clock)

    def timeline(
        self,
        title: str,
        bars: pd.DataFrame,
        *,
        lane_title: str,
        lanes: Sequence[str] | None = None,
        color_by: str | None = None,
        shows_resizes: bool = False,
        span: tuple[float, float] | None = None,
        clock: str = "",
    ) -> None:
        """Bars on lanes; it stays light with several 100,000 of them.

        `bars` has `start` and `end` in seconds, `lane` (a name, or a number from 0), and perhaps
        `height`, in lanes. Hovering shows its other columns. `lanes` names them from the bottom
        up. With `shows_resizes`, the bars of one `color_by` are one job, and a stroke marks those
        that begin later or end sooner than it. The axis covers `span`, in its `time_unit`.
        """
        packed, height = packed_timeline(
            bars, lane_title, lanes, color_by, shows_resizes=shows_resizes, span=span
        )
        self._add_chart(title, packed, height, True, clock)

    def write(self, path: Path | str) -> None:
        """Makes the folder if need be. An earlier page is replaced only by a whole one."""
        html = self._html().encode(errors="replace")  # a file's name may be no Unicode
        with replacing(Path(path)) as staged:
            staged.write_bytes(html)

    def _add_chart(self, title: str, packed: str, height: int, wide: bool, clock: str) -> None:
        buttons = "".join(
            f'<button data-save="{kind}" title="Save {what}">{kind.upper()}</button>'
            for kind, what in (("svg", "this view"), ("csv", "the data"))
        )
        self._parts.append(
            f'{"<figure" if wide else _NARROW} data-clock="{escape(clock)}">'
            f"<figcaption><h3>{escape(title)}</h3>{buttons}</figcaption>"
            f'<div class="frame" style="height:{height}px"><div class="plot"></div></div>'
            f'<script type="text/plain">{packed}</script></figure>'
        )

    def _html(self) -> str:
        body = []
        for is_narrow, parts in groupby(self._parts, lambda part: part.startswith(_NARROW)):
            text = "\n".join(parts)
            body.append(f'<div class="abreast">{text}</div>' if is_narrow else text)
        assets = files(__package__)
        style, *scripts = (
            assets.joinpath(name).read_text("utf-8")
            for name in ("page.css", "timeline.js", "page.js")
        )
        return "\n".join(
            [
                '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f'<title>{escape(self._title)}</title><link rel="icon" href="data:,">',
                f"<style>{style}</style></head><body><main><h1>{escape(self._title)}</h1>",
                "<noscript><p>The charts need JavaScript.</p></noscript>",
                *body,
                "</main><!-- plotly.js, by Plotly, Inc., under the MIT license -->",
                f'<script type="text/plain" id="plotly">{_plotly()}</script>',
                f"<script>{''.join(scripts)}</script></body></html>\n",
            ]
        )


@cache
def _plotly() -> str:
    return compressed(files("plotly").joinpath("package_data/plotly.min.js").read_bytes())


def _cell(value: object) -> str:
    if value is None or value is pd.NA:
        return UNKNOWN
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{int(value):,}" if isinstance(value, Integral) else number(float(value))
    return str(value)
