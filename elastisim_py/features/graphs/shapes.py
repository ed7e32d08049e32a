"""Random task trees and layered DAGs, as the vertices of our own graph format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from elastisim_py.features.graphs.graph import MAX_VERTICES, GraphError
from elastisim_py.formats.fields import Fields, as_number, shown
from elastisim_py.workloads.distributions import Distribution, read_distribution

Vertices = list[dict[str, Any]]
Shape = Callable[[Generator], Vertices]
_Parents = Callable[[Generator], list[int]]  # of vertices 1, 2, ...; the root is 0


def read_shape(spec: Fields) -> Shape | None:
    read = spec.choice("shape", _SHAPES)
    return read(spec) if read else None


def check_size(vertices: float) -> None:
    if vertices > MAX_VERTICES:
        raise GraphError(f"it asks for more than the limit of {MAX_VERTICES:,} vertices")


def _counts(distribution: Distribution, rng: Generator, number: int) -> list[int]:
    """Rounded, and at least 1."""
    drawn = np.clip(np.rint(distribution.sample(rng, number)), 1, MAX_VERTICES + 1)
    return list(map(int, drawn))


def _tree(spec: Fields, draw_parents: _Parents) -> Shape:
    values = {"init": read_distribution(spec, "init")}
    values |= {
        key: read_distribution(spec, key, 0) for key in ("aggregate", "descriptor", "result")
    }

    def draw(rng: Generator) -> Vertices:
        parents = [None, *draw_parents(rng)]
        columns = [value.sample(rng, len(parents)).tolist() for value in values.values()]
        rows = zip(range(len(parents)), parents, *columns, strict=True)
        return [dict(zip(("id", "parent", *values), row, strict=True)) for row in rows]

    return draw


def _regular(spec: Fields) -> Shape:
    """`children` has a number for each level, or one for all `depth` levels below the root."""
    if isinstance(spec.get("children"), list | tuple):
        fan_outs = [as_number(value) for value in spec.sequence("children")]
        if not all(number >= 1 and number.is_integer() for number in fan_outs):
            found = shown(spec.get("children"))
            spec.refuse(f"expected whole numbers of at least 1, found {found}", "children")
            fan_outs = []
    else:
        check_size(depth := spec.integer("depth"))
        fan_outs = [spec.integer("children", least=1)] * depth
    parents: list[int] = []
    level = range(1)
    for fan_out in map(int, fan_outs):
        check_size(level.stop + len(level) * fan_out)
        parents += [parent for parent in level for _ in range(fan_out)]
        level = range(level.stop, len(parents) + 1)
    return _tree(spec, lambda _: parents)


def _random(spec: Fields) -> Shape:
    """A random recursive tree: each vertex picks its parent evenly among those before it."""
    vertices = read_distribution(spec, "vertices")

    def draw(rng: Generator) -> list[int]:
        [size] = _counts(vertices, rng, 1)
        check_size(size)
        return list(map(int, rng.random(size - 1) * np.arange(1, size)))

    return _tree(spec, draw)


def _unbalanced(spec: Fields) -> Shape:
    """The binomial tree of the Unbalanced Tree Search benchmark (Olivier et al., 2006)."""
    children = spec.integer("children", least=1)
    root_children = spec.integer("root_children", children, least=1)
    probability = spec.number("probability")
    if probability * children >= 1:
        spec.refuse(f"must be below 1 / {children}, or the tree may never end", "probability")
    check_size(root_children)

    def draw(rng: Generator) -> list[int]:
        parents, level = [0] * root_children, range(1, root_children + 1)
        while level:
            fertile = (level.start + np.flatnonzero(rng.random(len(level)) < probability)).tolist()
            check_size(level.stop + len(fertile) * children)
            parents += [parent for parent in fertile for _ in range(children)]
            level = range(level.stop, len(parents) + 1)
        return parents

    return _tree(spec, draw)


def _layered(spec: Fields) -> Shape:
    """Each vertex picks its parents evenly from the layer before."""
    layers, width = read_distribution(spec, "layers"), read_distribution(spec, "width")
    in_degree = read_distribution(spec, "parents", 2)
    work, size = read_distribution(spec, "work"), read_distribution(spec, "bytes", 0)

    def draw(rng: Generator) -> Vertices:
        [depth] = _counts(layers, rng, 1)
        check_size(depth)
        widths = _counts(width, rng, depth)
        check_size(total := sum(widths))
        vertices = [{"id": n, "work": w} for n, w in enumerate(work.sample(rng, total).tolist())]
        wanted, before, edges = _counts(in_degree, rng, total), range(widths[0]), 0
        for count in widths[1:]:
            layer = range(before.stop, before.stop + count)
            degrees = [min(wanted[number], len(before)) for number in layer]
            if (edges := edges + sum(degrees)) > 4 * MAX_VERTICES:
                raise GraphError(f"it asks for more than the limit of {4 * MAX_VERTICES:,} edges")
            sizes = iter(size.sample(rng, sum(degrees)).tolist())
            for number, degree in zip(layer, degrees, strict=True):
                chosen = sorted(rng.choice(len(before), degree, replace=False).tolist())
                vertices[number]["parents"] = {str(before[i]): next(sizes) for i in chosen}
            before = layer
        return vertices

    return draw


_SHAPES: dict[str, Callable[[Fields], Shape]] = {
    "regular": _regular,
    "random": _random,
    "unbalanced": _unbalanced,
    "layered": _layered,
}
