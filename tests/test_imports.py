"""The shape of the package's imports. Those inside functions and for types count too."""

from graphlib import TopologicalSorter

import grimp
import pytest

PACKAGE = "elastisim_py"


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_there_is_no_import_circle(imports):
    order = list(TopologicalSorter(imports).static_order())  # its CycleError names the circle
    assert f"{PACKAGE}.project.loading" in order


def test_only_the_public_names_import_a_feature_from_outside(imports):
    features = f"{PACKAGE}.features"
    importers = {
        module
        for module, used in imports.items()
        if not module.startswith(features) and any(name.startswith(features) for name in used)
    }
    assert importers == {PACKAGE}
