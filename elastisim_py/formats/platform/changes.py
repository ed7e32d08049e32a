"""Sets attributes and properties of a platform's elements, as a sweep varies them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.platform.hardware import PROPERTIES
from elastisim_py.formats.platform.schema import attributes_of
from elastisim_py.model.errors import did_you_mean, listed

_NAMED_AFTER_OTHERS = ("prop", "link_ctn", "host_link")
_HOSTS = ("host", "cluster")


def apply_changes(root: Element, changes: Mapping[str, str]) -> None:
    """Each key is `ID.NAME`. What fits no element is refused."""
    by_id: dict[str, list[Element]] = {}
    for element in _elements(root):
        by_id.setdefault(element["id"], []).append(element)
    for key, value in changes.items():
        owner, _, name = key.rpartition(".")
        place = f"{root.file}: platform.{key}"
        if owner not in by_id:
            hint = did_you_mean(owner, by_id) or f"; there are {listed(by_id, 20)}"
            root.findings.error(place, f"no element has the id '{owner}'{hint}")
        elif not [each for each in by_id[owner] if _set(each, name, value)]:
            element = by_id[owner][0]
            known = [*attributes_of(element.tag), *_properties(element)]
            hint = did_you_mean(name, known) or f"; it can have {listed(known, 40)}"
            cause = f"<{element.tag}> has no attribute or property '{name}'{hint}"
            root.findings.error(place, cause)


def _elements(parent: Element) -> Iterator[Element]:
    for child in parent.children:
        if child["id"] and child.tag not in _NAMED_AFTER_OTHERS:
            yield child
        yield from _elements(child)


def _properties(element: Element) -> list[str]:
    """Those that it has, and those that we would heed."""
    own = [prop["id"] for prop in element.all("prop")]
    return list(dict.fromkeys([*own, *(PROPERTIES if element.tag in _HOSTS else ())]))


def _set(element: Element, name: str, value: str) -> bool:
    """False if the element can have nothing of this name."""
    if name in attributes_of(element.tag):
        element.attributes[name] = value
    elif name in _properties(element):
        props = [prop for prop in element.all("prop") if prop["id"] == name]
        for prop in props or [element.add("prop", id=name)]:
            prop.attributes["value"] = value
    else:
        return False
    return True
