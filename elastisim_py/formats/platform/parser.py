"""Parses a platform's text with lxml. Entities are refused, and no DTD is fetched."""

from __future__ import annotations

import io
import re

from lxml import etree

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform.elements import Element

MAX_DEPTH = 64

_TOO_DEEP = f"elements are nested more than {MAX_DEPTH} deep"
_MARKUP = re.compile(
    r"""
    <!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:]]>|\Z) | <\?.*?(?:\?>|\Z)
    | <!ENTITY\s+(?:%\s+)?(?P<declared>[^\s>]+)
    | &(?!\#|(?:amp|lt|gt|quot|apos);)(?P<used>[^\s;&]+);
    | (?P<start_tag><)(?![!/])
    """,
    re.DOTALL | re.VERBOSE,
)


def parse_xml(text: str, file: str, findings: Findings) -> Element | None:
    """The root element, or None after a fault."""
    lines = _start_lines(text, file, findings)
    if lines is None:
        return None
    body = text.lstrip()  # XML allows nothing before its declaration
    events = etree.iterparse(
        io.BytesIO(body.encode(errors="replace")),
        events=("start", "end"),
        encoding="utf-8",
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,  # an inline trace can be longer than libxml2's limit of 10 MB
    )
    document = Element("", {}, file, 0, findings)
    open_elements = [document]
    next_lines = iter(lines)
    try:
        for event, node in events:
            if event == "start":
                tag = node.tag.rpartition("}")[2]  # without a namespace
                line = next(next_lines, node.sourceline)
                element = Element(tag, dict(node.attrib), file, line, findings)
                if len(open_elements) > MAX_DEPTH:
                    findings.error(f"{file}:{line}", _TOO_DEEP)
                    return None
                open_elements[-1].children.append(element)
                open_elements.append(element)
            else:
                element = open_elements.pop()
                if element.tag == "trace":
                    element.text = node.text or ""
                node.clear()
    except etree.XMLSyntaxError as error:
        line, column = error.position
        line = max(line, 1) + text.count("\n", 0, len(text) - len(body))
        findings.error(f"{file}:{line}:{max(column, 1)}", f"broken XML: {_cause(error)}")
        return None
    return document.children[0]


def _start_lines(text: str, file: str, findings: Findings) -> list[int] | None:
    """The line on which each start tag begins, or None if the text has an entity.

    lxml knows only the line on which a tag ends, and none above 65,535.
    """
    lines = []
    line, counted = 1, 0
    for match in _MARKUP.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        if match["start_tag"]:
            lines.append(line)
        elif name := match["declared"]:
            cause = f"the entity '{name}' is refused: XML entities are never expanded"
            findings.error(f"{file}:{line}", cause)
            return None
        elif name := match["used"]:
            findings.error(f"{file}:{line}", f"the entity '{name}' is not expanded")
            return None
    return lines


def _cause(error: etree.XMLSyntaxError) -> str:
    cause = re.sub(r"\s*, line \d+, column \d+$", "", str(error.msg))
    if cause.startswith("Excessive depth"):  # libxml2 reads ahead, and has a limit of its own
        return _TOO_DEEP
    if tags := re.fullmatch(r"Opening and ending tag mismatch: (\S+) line \d+ and (\S+)", cause):
        return f"mismatched tag: <{tags[1]}> is closed by </{tags[2]}>"
    return cause.replace("xmlParseEntityRef: no name", "an & must be written as &amp;")
