"""A platform as a tree of elements that know their lines, and its text for SimGrid."""

from __future__ import annotations

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.units import Dimension

_PROLOG = '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


class Element:
    """An XML element that reports faults at its own place. An absent attribute reads as empty."""

    __slots__ = ("attributes", "children", "file", "findings", "line", "tag", "text")

    def __init__(
        self, tag: str, attributes: dict[str, str], file: str, line: int, findings: Findings
    ) -> None:
        self.tag = tag
        self.attributes = attributes
        self.file = file
        self.line = line
        self.findings = findings
        self.children: list[Element] = []
        self.text = ""

    def __getitem__(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    @property
    def place(self) -> str:
        """The file, line and tag, for messages."""
        if self["id"]:
            return f"{self.file}:{self.line}: <{self.tag} id={self['id']!r}>"
        return f"{self.file}:{self.line}: <{self.tag}>"

    def refuse(self, cause: str) -> None:
        """Reports an error at this element."""
        self.findings.error(self.place, cause)

    def quantity(self, attribute: str, dimension: Dimension) -> float:
        """0 where the attribute is absent or wrong."""
        try:
            return dimension.parse(self[attribute]) if self[attribute] else 0.0
        except ValueError as error:
            self.refuse(f"{attribute}: {error}")
            return 0.0

    def sibling(self, tag: str, **attributes: str) -> Element:
        """A new element at the same place in the file."""
        return Element(tag, attributes, self.file, self.line, self.findings)

    def add(self, tag: str, **attributes: str) -> Element:
        """Appends a new child, and returns it."""
        child = self.sibling(tag, **attributes)
        self.children.append(child)
        return child

    def all(self, tag: str) -> list[Element]:
        """The children with this tag."""
        return [child for child in self.children if child.tag == tag]


def write_xml(root: Element) -> str:
    """Each element keeps its line, so that SimGrid's messages point into the user's file."""
    parts = [_PROLOG]
    line = 1

    def write(element: Element) -> None:
        nonlocal line
        parts.append("\n" * (element.line - line) + f"<{_tag_and_attributes(element)}>")
        parts.append(element.text.translate(_ESCAPES))
        line = max(line, element.line) + element.text.count("\n")
        for child in element.children:
            write(child)
        parts.append(f"</{element.tag}>")

    write(root)
    return "".join(parts) + "\n"


def indented_xml(element: Element, indent: str = "") -> str:
    """A generated element as text for people to read."""
    if not element.children:
        return f"{indent}<{_tag_and_attributes(element)}/>\n"
    inside = "".join(indented_xml(child, indent + "  ") for child in element.children)
    return f"{indent}<{_tag_and_attributes(element)}>\n{inside}{indent}</{element.tag}>\n"


def _tag_and_attributes(element: Element) -> str:
    pairs = [f'{key}="{value.translate(_ESCAPES)}"' for key, value in element.attributes.items()]
    return " ".join([element.tag, *pairs])
