"""All result tables by name, and how values are written in them."""

from __future__ import annotations

from elastisim_py.model.features import hooks
from elastisim_py.model.tables import COMMON_TABLES, Cell, Table
from elastisim_py.model.text import number_text

TABLES: dict[str, Table] = {
    table.name: table for tables in (COMMON_TABLES, *hooks("tables")) for table in tables
}
UNKNOWN = -1.0

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guarded(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name such as `=cmd()`."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def text_cell(text: str) -> str:
    if not text or text.isalnum():
        return text
    text = guarded(text)
    if "," in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def any_cell(value: Cell) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return text_cell(value)
    return number_text(value)


def cell_text(cell: str) -> str:
    """Undoes the apostrophe of `guarded`."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell
