"""A page, built from top to bottom."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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
from elastisim_py.analysis.pages.terms import Glossary
from elastisim_py.analysis.pages.timeline import Marks, packed_timeline
from elastisim_py.formats.staged_file import replacing
from elastisim_py.model.errors import InputError

# With this, the browser itself refuses every request that would leave the file.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)
_PRINT_HINT = "print the page from a browser, or draw one chart with `elastisim plot`"
_OTHER_FORMATS = {
    ".pdf": _PRINT_HINT,
    **dict.fromkeys((".svg", ".png", ".jpg", ".jpeg", ".eps"), "use `elastisim plot`"),
    **dict.fromkeys((".tex", ".md"), "save a sweep's table with `elastisim table`"),
    ".json": "use --json",
    ".csv": "use the button CSV of a chart on the page",
}
_CHART_HEIGHT = 360
_NARROW = '<figure class="narrow"'


class Page:
    """One HTML file. Charts that follow each other stand two abreast, unless they are `wide`.

    A term is explained below the first part that uses it. The headings become a menu.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []
        self._glossary = Glossary()

    def define(self, terms: Mapping[str, str]) -> None:
        """Adds to `terms.COMMON_TERMS`, for the parts that follow."""
        self._glossary.define(terms)

    def answer(self, text: str) -> None:
        """What the reader came to learn, in a sentence or two. Every page opens with it."""
        self._add(f'<p class="answer">{escape(text)}</p>', [text])

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        if text:
            self._add(f"<p>{escape(text)}</p>", [text])

    def figures(self, figures: Mapping[str, str]) -> None:
        """Headline figures: for each label, its value with the unit."""
        cards = (
            f"<div><dt>{escape(label)}</dt><dd>{escape(text)}</dd></div>"
            for label, text in figures.items()
        )
        self._add(f"<dl>{''.join(cards)}</dl>", figures)

    def table(self, frame: pd.DataFrame, caption: str = "", *, narrow: bool = False) -> None:
        """Numbers are rounded for reading. The index is not shown.

        Short tables that are `narrow` stand side by side.
        """
        cells = [list(map(_cell, row)) for row in frame.itertuples(index=False, name=None)]
        head = "".join(f"<th>{escape(str(name))}</th>" for name in frame.columns)
        rows = "".join(
            f"<tr>{''.join(f'<td>{escape(text)}</td>' for text in row)}</tr>" for row in cells
        )
        table = f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody>"
        if caption:
            table = f"<caption>{escape(caption)}</caption>{table}"
        row_names = [row[0] for row in cells if row]
        html = f'<div class="{"narrow table" if narrow else "table"}"><table>{table}</table></div>'
        self._add(html, [caption, *frame.columns, *row_names])

    def chart(
        self,
        title: str,
        figure: Figure,
        data: pd.DataFrame,
        *,
        wide: bool = False,
        clock: str = "",
        about: Mapping[str, str] | None = None,
    ) -> None:
        """`data` is what the reader saves as CSV. Charts of one `clock` zoom together along x.

        `about` has what the title leaves to the page, such as `{"Network": "ResNet-50"}`. A saved
        file has it in its name and in its content.
        """
        height = figure.layout.height or _CHART_HEIGHT
        packed = packed_chart(figure, data, about=dict(about or {}))
        self._add_chart(title, packed, height, wide, clock)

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
        focus: float | None = None,
        clock: str = "",
        marks: Sequence[Marks] = (),
    ) -> None:
        """Bars on lanes; it stays light with several 100,000 of them.

        `bars` has `start` and `end` in seconds, `lane` (a name, or a number from 0), and perhaps
        `height`, in lanes. Hovering shows its other columns, and lights up the bars of the same
        `color_by`. If there is a `height`, those bars are one job, and hovering tells its sizes,
        unless `timeline.PARTIAL` says that some are missing. With `shows_resizes`, a stroke marks
        each change. `lanes` names the lanes from the bottom up.

        The axis covers `span`. If the bars would be too thin to read, the chart opens on a part
        of that, around the time `focus`, and says so.
        """
        packed, height, remark = packed_timeline(
            bars,
            lane_title,
            lanes,
            color_by,
            shows_resizes=shows_resizes,
            span=span,
            focus=focus,
            marks=marks,
        )
        self._add_chart(title, packed, height, True, clock, remark)

    def write(self, path: Path | str) -> None:
        """Makes the folder if need be. An earlier page is replaced only by a whole one."""
        check_page_name(Path(path))
        html = self._html().encode(errors="replace")  # a file's name may be no Unicode
        with replacing(Path(path)) as staged:
            staged.write_bytes(html)

    def _add(self, html: str, texts: Iterable[object]) -> None:
        self._parts.append(html + self._glossary.explain(texts))

    def _add_chart(
        self, title: str, packed: str, height: int, wide: bool, clock: str, remark: str = ""
    ) -> None:
        buttons = "".join(
            f'<button data-save="{kind}" title="Save {what}">{kind.upper()}</button>'
            for kind, what in (("svg", "this view"), ("csv", "the data"))
        )
        notes = self._glossary.explain([title])
        if remark:
            buttons = f"<button data-whole>Whole period</button>{buttons}"
            notes += f'<p class="terms">{escape(remark)}</p>'
        self._parts.append(
            f'{"<figure" if wide else _NARROW} data-clock="{escape(clock)}">'
            f"<figcaption><h3>{escape(title)}</h3>{buttons}</figcaption>"
            f'<div class="frame" style="height:{height}px"><div class="plot"></div></div>'
            f'<script type="text/plain">{packed}</script>{notes}</figure>'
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


def check_page_name(path: Path) -> None:
    """Raises `InputError` if the file's suffix promises another format than HTML."""
    if hint := _OTHER_FORMATS.get(path.suffix.lower()):
        raise InputError(f"{path}: a report is a page, so name it FILE.html; or else {hint}")


@cache
def _plotly() -> str:
    return compressed(files("plotly").joinpath("package_data/plotly.min.js").read_bytes())


def _cell(value: object) -> str:
    if value is None or value is pd.NA:
        return UNKNOWN
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{int(value):,}" if isinstance(value, Integral) else number(float(value), 3)
    return str(value)
