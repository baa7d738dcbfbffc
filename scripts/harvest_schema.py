"""Writes ckptscope/formats/schema.desc, the protobuf descriptors of the messages in model files.

Run it in an environment with the newest TensorFlow and tf_keras.
"""

import importlib
from pathlib import Path

from google.protobuf import descriptor_pb2

OUTPUT = Path(__file__).resolve().parent.parent / "ckptscope" / "formats" / "schema.desc"
MODULES = (
    "tensorflow.core.protobuf.saved_model_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.protobuf.trackable_object_graph_pb2",
    "tensorflow.core.protobuf.control_flow_pb2",
    "tensorflow.core.protobuf.queue_runner_pb2",
    "tensorflow.core.protobuf.fingerprint_pb2",
    "tensorflow.core.framework.variable_pb2",
    "tensorflow.core.util.saved_tensor_slice_pb2",
    "tensorflow.core.util.event_pb2",
    "tensorflow.python.training.checkpoint_state_pb2",
    "tf_keras.protobuf.saved_metadata_pb2",
)


def collect(file, found):
    """Adds `file` after everything that it imports, the order in which a pool takes them."""
    if file.name not in found:
        for dependency in file.dependencies:
            collect(dependency, found)
        proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        proto.ClearField("options")
        found[file.name] = proto


def main():
    found = {}
    for module in MODULES:
        collect(importlib.import_module(module).DESCRIPTOR, found)
    OUTPUT.write_bytes(descriptor_pb2.FileDescriptorSet(file=found.values()).SerializeToString(deterministic=True))
    print(f"{len(found)} files, {OUTPUT.stat().st_size} bytes", {f.package for f in found.values()})


if __name__ == "__main__":
    main()
