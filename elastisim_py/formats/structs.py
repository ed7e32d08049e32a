"""Reads a mapping into a msgspec struct, whose annotations say what each key may hold.

msgspec checks a strictly spelt mapping in one call. Any other is gone through key by key, which
accepts looser spellings, such as `yes` or `"1e9"`, and names every fault and not just the first.
"""

from __future__ import annotations

from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from elastisim_py.formats.fields import Fields
from elastisim_py.model.bounds import FieldError

_Struct = TypeVar("_Struct", bound=Struct)


def read_struct(kind: type[_Struct], fields: Fields, **given: Any) -> _Struct | None:
    """`given` has values that the caller has read in another way. Faults go to the findings.

    A wrong value leaves its field at the default. The result is None if that cannot be.
    Unknown keys are left to the caller to note or refuse.
    """
    fields.allow(*(name for name in kind.__struct_fields__ if name not in given))
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert({**fields.values, **given}, kind)
    values = dict(given)
    is_sound = is_whole = True
    for field in _fields_of(kind):
        if field.name in given:
            continue
        if field.required and fields.require(field.name) is None:
            is_whole = False
        elif fields.has(field.name):
            refusals = fields.findings.refusals
            value = _read_value(fields, field.name, field.type)
            if fields.findings.refusals == refusals:
                values[field.name] = value
            else:
                is_sound = False
                is_whole &= not field.required
    try:
        return kind(**values) if is_whole else None
    except FieldError as error:
        if is_sound:  # or it may be about a default that stands in for a wrong value
            fields.refuse(str(error), error.key)
        return None


def read_closed_struct(kind: type[_Struct], fields: Fields) -> _Struct | None:
    """As `read_struct`, but an unknown key is an error."""
    value = read_struct(kind, fields)
    fields.refuse_unknown_keys(fields.values)
    return value


@cache
def _fields_of(kind: type[Struct]) -> tuple[inspect.Field, ...]:
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    return info.fields


def _read_value(fields: Fields, key: str, kind: inspect.Type) -> Any:
    match kind:
        case inspect.UnionType(types=(first, inspect.NoneType())):
            return _read_value(fields, key, first)
        case inspect.Metadata(extra={"unit": "s"}):
            return fields.seconds(key)
        case inspect.BoolType():
            return fields.flag(key, False)
        case inspect.IntType(ge=least):
            return fields.integer(key, least=least or 0)
        case inspect.FloatType(ge=least):
            return fields.number(key, least=least or 0)
        case inspect.StrType():
            return fields.text(key)
        case inspect.EnumType(cls=options):
            return fields.choice(key, _spellings(options))
        case inspect.LiteralType(values=words):
            return fields.choice(key, {str(word): word for word in words})
        case inspect.StructType(cls=inner):
            child = fields.child(key)
            return read_closed_struct(inner, child) if child else None
        case inspect.VarTupleType(item_type=inspect.StructType(cls=inner)):
            return tuple(read_closed_struct(inner, entry) for _, entry in fields.children(key))
        case inspect.VarTupleType(item_type=inspect.StrType()):
            return fields.texts(key)
        case inspect.DictType():
            return fields.text_map(key)
        case inspect.AnyType():
            return fields.get(key)
    raise TypeError(f"the field '{key}' has a type that cannot be read from a file")


def _spellings(options: type[Enum]) -> dict[str, Enum]:
    spellings = {}
    for option in options:
        spellings[option.value] = spellings[option.value.replace("_", "-")] = option
    return spellings
