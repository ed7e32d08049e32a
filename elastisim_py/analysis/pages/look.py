"""The look of all charts."""

from __future__ import annotations

from typing import Any

# Okabe and Ito's colours, which stay apart under colour blindness. Grey stands in for their black,
# and a darker yellow for theirs, which is faint on white.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a7f87", "#c9bd2a")
INK = "#24292f"
# The strokes on a timeline. No bar has these colours.
PREEMPTION, FAILURE = "#5b1a8f", "#e0001b"
OFF = "#e1e4e8"  # a node that is switched off
# A timeline falls back on these where a job touches others of all the colours above.
TINTS = ("#80b9d9", "#f3cf80", "#80cfb9", "#e6bcd3", "#abdaf4", "#eaaf80", "#bdbfc3", "#e4de95")

_DASHES = ("solid", "7px,3px", "2px,2px", "8px,2px,2px,2px", "13px,4px")
_PATTERNS = ("", "/", ".", "x", "\\", "-", "+")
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
    """Dashes tell the lines apart in grey, and once the colours are used up."""
    return {"color": color(index), "dash": _DASHES[index % len(_DASHES)], "width": 1.8}


def bar(index: int) -> dict[str, Any]:
    """A faint hatching tells the bars apart in grey."""
    shape = _PATTERNS[index % len(_PATTERNS)]
    hatching = {"shape": shape, "fgcolor": "white", "fgopacity": 0.55, "size": 6, "solidity": 0.2}
    return {"color": color(index), "pattern": hatching | {"bgcolor": color(index)}}


def marker(index: int) -> dict[str, Any]:
    return {"color": color(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 7}
