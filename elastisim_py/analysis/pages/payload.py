"""Figures and tables as the page's script reads them: escaped, compressed, and in base 64."""

from __future__ import annotations

import base64
import gzip
import html
import json
import re
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from elastisim_py.analysis.pages.look import TEMPLATE

_MARKUP_KEYS = ("hovertemplate", "texttemplate")
_NOT_IN_SVG = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def compressed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


def as_markup(text: str) -> str:
    """Plotly reads tags, entities and `%{...}` in its labels. It shows this as `text`."""
    text = _NOT_IN_SVG.sub("\N{REPLACEMENT CHARACTER}", text)
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("\n", "<br>")


def packed_chart(figure: Figure, data: pd.DataFrame, **more: object) -> str:
    drawing = json.loads(figure.to_json())
    drawing["layout"].pop("template", None)
    drawing = _escaped(drawing)
    drawing["layout"]["template"] = TEMPLATE
    return packed_table(data, **drawing, **more)


def packed_table(table: pd.DataFrame, **more: object) -> str:
    """A line of JSON, then each column as numbers; text is a place in a list.

    A column is a bit for each row, set where the value changes, and then those values. Neighbours
    share their leading bytes, so all first bytes come first, which compresses far better.
    """
    columns, blocks = [], []
    for name, column in table.items():
        values, texts = _as_numbers(column)
        bits = np.ascontiguousarray(values, "<f8").view("<u8")
        is_new = np.append(True, bits[1:] != bits[:-1])[: len(bits)]
        columns.append({"name": str(name), "texts": texts, "changes": int(is_new.sum())})
        blocks.append(np.packbits(is_new, bitorder="little").tobytes())
        blocks.append(bits[is_new].view(np.uint8).reshape(-1, 8).T.tobytes())
    head = json.dumps({"rows": len(table), "columns": columns, **more})
    return compressed(b"".join([head.encode(), b"\n", *blocks]))


def _as_numbers(column: pd.Series[Any]) -> tuple[np.ndarray[Any, Any], list[str] | None]:
    column = column.infer_objects()
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=float, na_value=np.nan), None
    codes, texts = pd.factorize(column)
    return np.where(codes < 0, np.nan, codes), [str(text) for text in texts]


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return as_markup(value)
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    if isinstance(value, dict):
        return {key: item if key in _MARKUP_KEYS else _escaped(item) for key, item in value.items()}
    return value
