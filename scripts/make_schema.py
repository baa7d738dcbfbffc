#!/usr/bin/env python3
"""Writes docs/report.schema.json from the type annotations of each command's result."""

import json
import types
import typing
from pathlib import Path

import ckptscope
from ckptscope.api.saved_reports import result_type
from ckptscope.cli.main import COMMANDS
from ckptscope.render.as_json import SCHEMA, keys_of

PATH = Path(__file__).resolve().parent.parent / "docs" / "report.schema.json"
SCALARS = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    float: {"$ref": "#/$defs/number"},
    type(None): {"type": "null"},
    typing.Any: {},
    object: {},
}


def describe(kind, definitions):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in SCALARS:
        return SCALARS[kind]
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [describe(option, definitions) for option in arguments]}
    if origin is dict:
        return {"type": "object", "additionalProperties": describe(arguments[1], definitions)}
    if origin is list or (origin is tuple and arguments[1:] == (...,)):
        return {"type": "array", "items": describe(arguments[0], definitions)}
    if origin is tuple:
        return {
            "type": "array",
            "prefixItems": [describe(item, definitions) for item in arguments],
            "minItems": len(arguments),
        }
    return record(kind, definitions)


def record(kind, definitions):
    name = ".".join([*kind.__module__.split(".")[2:3], kind.__name__])
    if definitions.setdefault(name, (kind, {}))[0] is not kind:
        name = f"{kind.__module__.split('.', 2)[2]}.{kind.__name__}"
    schema = definitions.setdefault(name, (kind, {}))[1]
    if not schema:
        hints, keys = typing.get_type_hints(kind), keys_of(kind)
        schema.update(type="object", required=list(keys.values()))
        schema["properties"] = {key: describe(hints[field], definitions) for field, key in keys.items()}
    return {"$ref": f"#/$defs/{name}"}


def build():
    definitions = {}
    findings = describe(tuple[ckptscope.Finding, ...], definitions)
    properties = {
        "schema": {"const": SCHEMA},
        "command": {"enum": list(COMMANDS)},
        "path": SCALARS[str],
        "result": {"type": "object"},
        "findings": findings,
        "unchecked": describe(tuple[str, ...], definitions),
        "ignored": findings,
    }
    results = [
        {
            "if": {"properties": {"command": {"const": command}}},
            "then": {"properties": {"result": describe(result_type(command), definitions)}},
        }
        for command in COMMANDS
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A ckptscope report",
        "description": "Later releases may add keys, and values to the lists of choices.",
        "type": "object",
        "required": list(properties),
        "properties": {**properties, "unused_rules": describe(tuple[str, ...], definitions)},
        "allOf": results,
        "$defs": {
            "number": {"anyOf": [{"type": "number"}, {"enum": ["nan", "inf", "-inf"]}]},
            **{name: schema for name, (_, schema) in sorted(definitions.items())},
        },
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(build(), indent=1) + "\n")
