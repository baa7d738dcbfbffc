"""Writes ckptscope/formats/protos.pyi, the types of the messages in schema.desc. Run it after harvest_schema.py."""

import keyword
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

FORMATS = Path(__file__).resolve().parent.parent / "ckptscope" / "formats"
HEAD = """\
# Written by scripts/make_proto_stubs.py from schema.desc. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf.internal.containers import MessageMap as _MessageMap
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer as _Messages
from google.protobuf.internal.containers import RepeatedScalarFieldContainer as _Scalars
from google.protobuf.internal.containers import ScalarMap as _ScalarMap
from google.protobuf.message import Message as _Message
"""
PREFIXES = {"third_party.py.tf_keras.protobuf": "Keras"}  # Keras has a SavedObject and a VersionDef of its own
SCALARS = {"DOUBLE": "float", "FLOAT": "float", "BOOL": "bool", "STRING": "str", "BYTES": "bytes"}


def item_type(field, packages):
    """An enum is its number."""
    if field.type != FieldDescriptorProto.TYPE_MESSAGE:
        return "_b." + SCALARS.get(FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_"), "int")
    package = max((name for name in packages if field.type_name.startswith(f".{name}.")), key=len)
    return PREFIXES.get(package, "") + field.type_name.removeprefix(f".{package}.")


def field_type(field, maps, packages):
    if entry := maps.get(field.type_name.rpartition(".")[2]):
        key, value = entry.field
        container = "_MessageMap" if value.type == FieldDescriptorProto.TYPE_MESSAGE else "_ScalarMap"
        return f"{container}[{item_type(key, packages)}, {item_type(value, packages)}]"
    if field.label == FieldDescriptorProto.LABEL_REPEATED:
        container = "_Messages" if field.type == FieldDescriptorProto.TYPE_MESSAGE else "_Scalars"
        return f"{container}[{item_type(field, packages)}]"
    return item_type(field, packages)


def class_lines(message, packages, prefix=""):
    maps = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    fields = [field for field in message.field if not keyword.iskeyword(field.name)]
    body = [line for nested in message.nested_type if nested.name not in maps for line in class_lines(nested, packages)]
    body += [f"{field.name}: {field_type(field, maps, packages)}" for field in fields]
    if fields:
        body.append(
            f"def __init__(self, *, {', '.join(f'{field.name}: _t.Any = ...' for field in fields)}) -> None: ..."
        )
        names = ", ".join(f'"{field.name}"' for field in [*message.field, *message.oneof_decl])
        body.append(f"def HasField(self, field_name: _t.Literal[{names}]) -> _b.bool: ...")
    return [f"class {prefix}{message.name}(_Message):", *(f"    {line}" for line in body or ["..."])]


def stubs():
    files = FileDescriptorSet.FromString((FORMATS / "schema.desc").read_bytes()).file
    packages = {file.package for file in files}
    classes = [
        class_lines(message, packages, PREFIXES.get(file.package, ""))
        for file in files
        for message in file.message_type
    ]
    return HEAD + "".join("\n" + "\n".join(lines) + "\n" for lines in sorted(classes))


if __name__ == "__main__":
    (FORMATS / "protos.pyi").write_text(stubs(), encoding="utf-8")
