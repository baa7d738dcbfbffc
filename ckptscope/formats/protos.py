"""TensorFlow's protobuf messages by name: `from ckptscope.formats.protos import NodeDef`.

The classes are built on first use from `schema.desc`. Their types, for mypy, are generated into `protos.pyi`.
Keras's messages have a prefix, as in `KerasSavedMetadata`.
"""

from contextlib import suppress

from google.protobuf import message_factory

from ckptscope.formats.schema import pool

_KERAS_PACKAGE = "third_party.py.tf_keras.protobuf"


def __getattr__(name: str) -> type:
    for full in (f"tensorflow.{name}", f"{_KERAS_PACKAGE}.{name.removeprefix('Keras')}", f"google.protobuf.{name}"):
        with suppress(KeyError):
            found = globals()[name] = message_factory.GetMessageClass(pool().FindMessageTypeByName(full))
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
