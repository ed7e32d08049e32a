"""The shape of the package's imports. Those inside functions and for types count too."""

from graphlib import TopologicalSorter

import grimp
import pytest

PACKAGE = "elastisim_py"
# Their circles are known, and not checked.
EXEMPT = (f"{PACKAGE}.engine", f"{PACKAGE}.scheduling")


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_there_is_no_import_circle(imports):
    checked = {module: used for module, used in imports.items() if not module.startswith(EXEMPT)}
    order = list(TopologicalSorter(checked).static_order())  # its CycleError names the circle
    assert f"{PACKAGE}.project.loading" in order
