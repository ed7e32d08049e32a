"""JSON and YAML files as plain Python values."""

from __future__ import annotations

from pathlib import Path

import msgspec

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import UnreadableError


def read_document(path: Path, files: InputFiles) -> Fields | None:
    """The mapping at the top of a file. Its name decides the format, or its first character."""
    text = files.read_text(path)
    if text is None:
        return None
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    is_json = not suffixes & {".yaml", ".yml"} and (
        ".json" in suffixes or text[:1000].lstrip().startswith(("{", "["))
    )
    try:
        if not text or text.isspace():
            raise UnreadableError("the file is empty")
        document = _parse_json(text) if is_json else _parse_yaml(text)
    except UnreadableError as error:
        files.findings.error(f"{path}{error.position}", str(error))
    except RecursionError:
        files.findings.error(str(path), "its lists and mappings are nested too deeply")
    else:
        return Fields.of(document, str(path), "", files.findings)
    return None


def _parse_json(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        import json  # slower, but it says where the fault is, and lets NaN reach its field's check

        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise UnreadableError(f"broken JSON: {error.msg}", error.lineno, error.colno) from None
        except ValueError as error:
            raise UnreadableError(f"broken JSON: {error}") from None


def _parse_yaml(text: str) -> object:
    from elastisim_py.formats.yaml_text import parse_yaml

    return parse_yaml(text)
