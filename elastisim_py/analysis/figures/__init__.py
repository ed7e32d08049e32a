"""`elastisim plot`: one chart of a run, a comparison or a sweep, drawn by matplotlib."""

from elastisim_py.analysis.figures.plotting import plot

__all__ = ["plot"]
