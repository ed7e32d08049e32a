"""JSON and YAML files as plain Python values."""

from __future__ import annotations

from pathlib import Path

import msgspec

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles

MAX_YAML_DEPTH = 100
MAX_YAML_ALIASED_VALUES = 20_000_000


class _UnreadableError(Exception):
    def __init__(self, cause: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause)
        self.position = f":{line}:{column}" if line else ""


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
            raise _UnreadableError("the file is empty")
        document = _parse_json(text) if is_json else _parse_yaml(text)
    except _UnreadableError as error:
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
            raise _UnreadableError(f"broken JSON: {error.msg}", error.lineno, error.colno) from None
        except ValueError as error:
            raise _UnreadableError(f"broken JSON: {error}") from None


def _parse_yaml(text: str) -> object:
    import yaml

    try:
        _check_yaml_limits(text)
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (0, 0)
        raise _UnreadableError(f"broken YAML: {error.problem}", line, column) from None
    except (yaml.YAMLError, ValueError) as error:
        raise _UnreadableError(f"broken YAML: {' '.join(str(error).split())}") from None


def _check_yaml_limits(text: str) -> None:
    """Deep nesting overflows the loader's stack, and aliases can make a small file endless."""
    import yaml

    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        values += 1
        cause = ""
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            if len(opened) > MAX_YAML_DEPTH:
                cause = f"lists and mappings are nested more than {MAX_YAML_DEPTH} deep"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if any(anchor == event.anchor for anchor, _ in opened):
                cause = f"the alias *{event.anchor} stands inside its own value"
            elif aliased > MAX_YAML_ALIASED_VALUES:
                cause = f"aliases expand to more than {MAX_YAML_ALIASED_VALUES:,} values"
        if cause and event.start_mark:
            raise _UnreadableError(cause, event.start_mark.line + 1, event.start_mark.column + 1)
