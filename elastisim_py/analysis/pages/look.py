"""The look of all charts."""

from __future__ import annotations

from typing import Any

# Okabe and Ito's colours, which stay apart under colour blindness. Grey stands in for their black,
# and a darker yellow for theirs, which is faint on white.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a7f87", "#c9bd2a")
INK = "#24292f"

_DASHES = ("solid", "dash", "dot", "dashdot")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star")
_AXIS = {
    "automargin": True,
    "exponentformat": "SI",
    "minexponent": 4,
    "gridcolor": "#e9ecef",
    "linecolor": "#adb5bd",
    "showline": True,
    "tickcolor": "#adb5bd",
    "ticks": "outside",
    "title": {"standoff": 8, "font": {"size": 13}},
    "zeroline": False,
}

TEMPLATE = {
    "layout": {
        "colorway": COLORS,
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "namelength": -1},
        "hovermode": "closest",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "margin": {"l": 70, "r": 36, "t": 30, "b": 50},
        "modebar": {"orientation": "v", "bgcolor": "white", "color": "#adb5bd", "activecolor": INK},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def faint(index: int) -> str:
    red, green, blue = bytes.fromhex(color(index)[1:])
    return f"rgba({red},{green},{blue},0.16)"


def line(index: int) -> dict[str, Any]:
    """Once the colours are used up, dashes tell the lines apart."""
    dash = _DASHES[index // len(COLORS) % len(_DASHES)]
    return {"color": color(index), "dash": dash, "width": 1.8}


def marker(index: int) -> dict[str, Any]:
    return {"color": color(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 7}
