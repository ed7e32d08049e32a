"""YAML text as plain Python values, without YAML 1.1's surprises."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import yaml

from elastisim_py.formats.findings import UnreadableError

if TYPE_CHECKING:
    _Base = yaml.SafeLoader
else:
    _Base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 20_000_000


class _Loader(_Base):
    def construct_number(self, node: yaml.ScalarNode) -> object:
        """`0100` is not 64, and `10:00` is no number of seconds: both stay text."""
        if re.search(r":|^[-+]?0[0-9_]+$", node.value):
            return node.value
        is_whole = node.tag.endswith(":int")
        return self.construct_yaml_int(node) if is_whole else self.construct_yaml_float(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen and node not in self.merged:
                    raise _at(key.start_mark, f"the key '{key.value}' stands twice")
                seen.add(key.value)
                if key.value.lower() in ("on", "off"):  # as a key, it is a word and not a flag
                    key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """A merge rewrites the node with the keys of both sides, which are then no duplicates."""
        if any(key.value == "<<" for key, _ in node.value):
            self.merged.add(node)
        super().flatten_mapping(node)

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.merged: set[yaml.MappingNode] = set()


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


def parse_yaml(text: str) -> object:
    try:
        _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _at(error.problem_mark, f"broken YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableError(f"broken YAML: {' '.join(str(error).split())}") from None
    except (LookupError, AttributeError, TypeError):
        raise UnreadableError("broken YAML: a value does not fit its !!tag") from None


def _at(mark: Any, cause: str) -> UnreadableError:
    return (
        UnreadableError(cause, mark.line + 1, mark.column + 1) if mark else UnreadableError(cause)
    )


def _check_limits(text: str) -> None:
    """Deep nesting overflows the loader's stack, and aliases can make a small file endless."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, _Base):
        values += 1
        cause = ""
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            if len(opened) > MAX_DEPTH:
                cause = f"lists and mappings are nested more than {MAX_DEPTH} deep"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if any(anchor == event.anchor for anchor, _ in opened):
                cause = f"the alias *{event.anchor} stands inside its own value"
            elif aliased > MAX_ALIASED_VALUES:
                cause = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
        if cause:
            raise _at(event.start_mark, cause)
