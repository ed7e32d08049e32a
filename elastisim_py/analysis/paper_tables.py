"""A table of text as LaTeX or Markdown. What a user wrote stays text in both."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

import pandas as pd

from elastisim_py.analysis.pages.quantities import UNKNOWN
from elastisim_py.model.errors import InputError

_IN_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # `\\[` and `\\*` are commands
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "µ": r"$\mu$",
        UNKNOWN: "--",
    }
)
# An underscore within a word is no markup, and policies' names are full of them.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])")
_FIGURE = re.compile(rf"[-+]?\d.*|{UNKNOWN}")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_HEADER_WIDTH = 11  # so that a ranking fits across a page


def table_text(table: pd.DataFrame, caption: str, path: Path) -> str:
    """In the format that the suffix of `path` names. Raises `InputError`."""
    suffix = path.suffix.lower()
    if suffix == ".tex":
        return as_latex(table, caption)
    if suffix == ".md":
        return as_markdown(table, caption)
    raise InputError(f"{path}: name the table FILE.tex for LaTeX, or FILE.md for Markdown")


def as_latex(table: pd.DataFrame, caption: str) -> str:
    """A `tabular` with the rules of the package booktabs, under its caption as a comment."""

    def cell(text: str) -> str:
        return _MINUS.sub("$-$", _one_line(text).translate(_IN_LATEX))

    sides = ["r" if is_figure else "l" for is_figure in _figure_columns(table)]
    headers = []
    for name, side in zip(table.columns, sides, strict=True):
        lines = textwrap.wrap(name, _HEADER_WIDTH, break_long_words=False, break_on_hyphens=False)
        header = r" \\ ".join(map(cell, lines))
        if len(lines) > 1:
            header = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{header}\end{{tabular}}"
        headers.append(header)
    rows = [" & ".join(map(cell, row)) + r" \\" for row in table.to_numpy()]
    head = [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", " & ".join(headers) + r" \\"]
    lines = [f"% {_one_line(caption)}", r"% Needs \usepackage{booktabs}.", *head, r"\midrule"]
    return "\n".join([*lines, *rows, r"\bottomrule", r"\end{tabular}", ""])


def as_markdown(table: pd.DataFrame, caption: str) -> str:
    """A pipe table, followed by its caption."""

    def cell(text: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _one_line(text))

    columns = []
    for name, is_figure in zip(table.columns, _figure_columns(table), strict=True):
        cells = [cell(name), *map(cell, table[name])]
        width = max(3, *map(len, cells))
        if is_figure:
            cells = [text.rjust(width) for text in cells]
            cells.insert(1, ":".rjust(width, "-"))
        else:
            cells = [text.ljust(width) for text in cells]
            cells.insert(1, "-" * width)
        columns.append(cells)
    rows = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([*rows, "", cell(caption), ""])


def _figure_columns(table: pd.DataFrame) -> list[bool]:
    return [all(map(_FIGURE.fullmatch, table[name])) for name in table.columns]


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
