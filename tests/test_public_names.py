"""Programs that use a release keep working: no name in data/public_names.json may go."""

import inspect
import json

import click

import ckptscope
from ckptscope.cli.main import COMMANDS
from ckptscope.cli.main import ckptscope as group
from ckptscope.findings import codes
from ckptscope.findings.code import Code
from tests.support import DATA, ROOT

MEMBERS = {
    "Artifact": "kind path producer tensors find_tensor findings is_whole",
    "Tensor": "name label dtype shape role slot_of nbytes read arrays sha256",
    "Finding": "code severity message subjects fix bytes",
    "Report": "command path result findings unchecked ignored to_text to_json to_dict rows exit_status ignoring",
}


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return [f"{p.name}=" if p.kind is p.KEYWORD_ONLY else f"{number}:{p.name}" for number, p in enumerate(parameters)]


def keys(schema, definitions, prefix, seen=()):
    """Every path of JSON keys, which is what a program relies on; the names of the types may change."""
    if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in seen:
        yield from keys(definitions[name], definitions, prefix, (*seen, name))
    for key, inner in schema.get("properties", {}).items():
        yield f"{prefix}.{key}"
        yield from keys(inner, definitions, f"{prefix}.{key}", seen)
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items"), schema.get("additionalProperties")])]:
        yield from keys(inner, definitions, prefix, seen)


def public_names():
    exported = {name: getattr(ckptscope, name) for name in ckptscope.__all__}
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    results = {
        command: case["then"]["properties"]["result"] for command, case in zip(COMMANDS, schema["allOf"], strict=True)
    }
    options = {
        name: [p for p in group.get_command(None, name).params if isinstance(p, click.Option)] for name in COMMANDS
    }
    return {
        "exports": sorted(exported),
        "arguments": [
            f"{name} {a}" for name, value in exported.items() if inspect.isfunction(value) for a in arguments(value)
        ],
        "members": [
            f"{name}.{member}"
            for name, members in MEMBERS.items()
            for member in members.split()
            if hasattr(exported[name], member) or member in exported[name].__dataclass_fields__
        ],
        "flags": [f"{name} {flag}" for name, found in options.items() for option in found for flag in option.opts],
        "keys": sorted(
            {key for name, root in {"": schema, **results}.items() for key in keys(root, schema["$defs"], name)}
        ),
        "codes": sorted(code for code in vars(codes).values() if isinstance(code, Code)),
    }


def lacking(wanted, offered):
    return [(kind, name) for kind, names in wanted.items() for name in sorted(set(names) - set(offered[kind]))]


def test_no_released_name_is_gone():
    released, present = json.loads((DATA / "public_names.json").read_text()), public_names()
    assert lacking(released, present) == []


def test_every_name_is_listed():
    assert lacking(public_names(), json.loads((DATA / "public_names.json").read_text())) == []


def test_no_module_hides_a_function():
    assert not {path.stem for path in (ROOT / "ckptscope").iterdir()}.intersection(ckptscope.__all__)
