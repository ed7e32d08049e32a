"""XML text to a tree of elements that know their lines, and back."""

from __future__ import annotations

import re
from xml.parsers import expat

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.units import Dimension

MAX_DEPTH = 64

_PROLOG = '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_COMMENT_OR_ENTITY = re.compile(r"<!--.*?-->|&(?!#|(?:amp|lt|gt|quot|apos);)([^\s;&]+);", re.DOTALL)


class Element:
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
        name = f" id={self['id']!r}" if self["id"] else ""
        return f"{self.file}:{self.line}: <{self.tag}{name}>"

    def refuse(self, cause: str) -> None:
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

    def all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]


def parse_xml(text: str, file: str, findings: Findings) -> Element | None:
    """Entities are refused, and no DTD is fetched."""
    body = text.lstrip()
    blank_lines = text.count("\n", 0, len(text) - len(body))
    parser = expat.ParserCreate("utf-8")
    stack = [Element("", {}, file, 0, findings)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            raise ValueError(f"elements are nested more than {MAX_DEPTH} deep")
        element = Element(tag, attributes, file, parser.CurrentLineNumber + blank_lines, findings)
        stack[-1].children.append(element)
        stack.append(element)

    def characters(data: str) -> None:
        if stack[-1].tag == "trace":
            stack[-1].text += data

    def refuse_entity(name: str, *_: object) -> None:
        raise ValueError(f"the entity '{name}' is refused: XML entities are never expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = characters
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(body.encode(errors="replace"), True)
    except expat.ExpatError as error:
        place = f"{file}:{error.lineno + blank_lines}:{error.offset + 1}"
        findings.error(place, f"broken XML: {expat.ErrorString(error.code)}")
        return None
    except ValueError as error:
        findings.error(f"{file}:{parser.CurrentLineNumber + blank_lines}", str(error))
        return None
    # Expat drops an undeclared entity from an attribute without a word.
    for match in _COMMENT_OR_ENTITY.finditer(text):
        if match[1]:
            line = text.count("\n", 0, match.start()) + 1
            findings.error(f"{file}:{line}", f"the entity '{match[1]}' is not expanded")
            return None
    return stack[0].children[0]


def write_xml(root: Element) -> str:
    """Each element keeps its line, so that SimGrid's messages point into the user's file."""
    parts = [_PROLOG]
    line = 1

    def write(element: Element) -> None:
        nonlocal line
        attributes = "".join(
            f' {key}="{value.translate(_ESCAPES)}"' for key, value in element.attributes.items()
        )
        parts.append("\n" * (element.line - line) + f"<{element.tag}{attributes}>")
        parts.append(element.text.translate(_ESCAPES))
        line = max(line, element.line) + element.text.count("\n")
        for child in element.children:
            write(child)
        parts.append(f"</{element.tag}>")

    write(root)
    return "".join(parts) + "\n"
