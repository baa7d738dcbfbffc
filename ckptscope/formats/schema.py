"""TensorFlow's protobuf messages, in a private pool that cannot clash with TensorFlow in the same process."""

from __future__ import annotations

import os
from functools import cache
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory

from ckptscope.formats.wire import iter_fields

# The classes exist only at run time, so their fields have no static types.
Message: TypeAlias = Any

KERAS_PACKAGE = "third_party.py.tf_keras.protobuf"


@cache
def pool() -> descriptor_pool.DescriptorPool:
    with open(os.path.join(os.path.dirname(__file__), "schema.desc"), "rb") as stream:
        descriptors = stream.read()
    private = descriptor_pool.DescriptorPool()
    for file in iter_fields(descriptors, 0, len(descriptors)):
        private.AddSerializedFile(descriptors[file.body : file.end])
    return private


@cache
def message_class(name: str, package: str = "tensorflow") -> Any:
    """The class of a message, such as `GraphDef`."""
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(f"{package}.{name}"))
