"""Ask the running TensorFlow what it knows. Runs on Python 3.6+ and TensorFlow 1.8+.

probe_tensorflow.py release OUT.json SAMPLES    its ops, kernels and versions, and which of SAMPLES it reads
probe_tensorflow.py addon OUT.json FOLDER       the ops that the libraries under FOLDER add
probe_tensorflow.py samples FOLDER              write one checkpoint for each dtype
"""

import base64
import ctypes
import glob
import json
import os
import re
import sys
import tempfile

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import kernel_def_pb2, op_def_pb2, types_pb2
from tensorflow.python.framework import op_def_registry, versions

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
v1 = tf.compat.v1 if VERSION >= (2, 0) else tf
PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(op_def_registry.__file__)))


def c_registry():
    if VERSION >= (2, 2):
        from tensorflow.python.client import pywrap_tf_session as api
    else:
        from tensorflow.python import pywrap_tensorflow as api
    return {op.name: op for op in op_def_pb2.OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op}


def logged_kernels():
    """The oldest releases have no call that lists kernels, only one that logs them."""
    library = ctypes.CDLL(os.path.join(PACKAGE, "libtensorflow_framework.so"))
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        library._ZN10tensorflow23LogAllRegisteredKernelsEv()
        os.dup2(stderr, 2)
        log.seek(0)
        texts = re.findall(r"OpKernel \('(.*)'\)", log.read().decode())
    return [text_format.Merge(text, kernel_def_pb2.KernelDef()) for text in texts]


def cpu_kernels():
    """Op name to the type constraints of each of its kernels."""
    try:
        from tensorflow.python.framework.kernels import get_all_registered_kernels

        kernels = get_all_registered_kernels().kernel
    except ImportError:
        kernels = logged_kernels()
    found = {}
    for kernel in kernels:
        # A labelled kernel serves only nodes that ask for it.
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label:
            found.setdefault(kernel.op, []).append(
                {c.name: list(c.allowed_values.list.type) for c in kernel.constraint}
            )
    return found


def in_child(function, *arguments):
    """Whether the function ends well. TensorFlow aborts the process on some inputs."""
    pid = os.fork()
    if pid == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            function(*arguments)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def read_sample(prefix):
    reader = v1.train.NewCheckpointReader(prefix)
    assert np.size(reader.get_tensor(min(reader.get_variable_to_shape_map()))) == 2


def readable_dtypes(samples):
    numbers = sorted(int(name.split(".")[0]) for name in os.listdir(samples) if name.endswith(".index"))
    return [number for number in numbers if in_child(read_sample, os.path.join(samples, str(number)))]


def library_ops(folder):
    """Load every library under the folder, and return the path of the one that added each new op."""
    known, added = set(c_registry()), {}
    for path in sorted(glob.glob(os.path.join(folder, "**", "*.so"), recursive=True)):
        if in_child(tf.load_op_library, path):
            tf.load_op_library(path)
            added.update((name, os.path.relpath(path, folder)) for name in set(c_registry()) - known)
            known.update(added)
    return added


def release(samples):
    ops = c_registry()
    # Up to 1.14 the importer looks ops up in a second, Python registry, and raises KeyError for a missing one.
    in_python = op_def_registry.get_registered_ops() if VERSION < (1, 15) else ops
    answer = {
        "facts": {
            "version": tf.__version__,
            "graph_def_version": versions.GRAPH_DEF_VERSION,
            "min_consumer": versions.GRAPH_DEF_VERSION_MIN_CONSUMER,
            "min_producer": versions.GRAPH_DEF_VERSION_MIN_PRODUCER,
            "dtypes": sorted(number for number in types_pb2.DataType.values() if 0 < number < 100),
            "readable_dtypes": readable_dtypes(samples),
            "ops_missing_in_python": sorted(name for name in ops if name not in in_python),
        },
        "kernels": cpu_kernels(),
    }
    contrib = library_ops(os.path.join(PACKAGE, "contrib"))
    answer["contrib"] = {name: "tf.contrib." + path.split(os.sep)[0] for name, path in contrib.items()}
    answer["ops"] = base64.b64encode(op_def_pb2.OpList(op=c_registry().values()).SerializeToString()).decode()
    return answer


def write_samples(folder):
    os.makedirs(folder, exist_ok=True)
    for number in types_pb2.DataType.values():
        if 0 < number < 100 and number not in (types_pb2.DT_RESOURCE, types_pb2.DT_VARIANT):
            dtype = tf.as_dtype(number)
            value = tf.constant(["a", "b"] if dtype == tf.string else np.zeros(2, dtype.as_numpy_dtype), dtype)
            prefix = os.path.join(folder, str(number))
            tf.raw_ops.SaveV2(prefix=prefix, tensor_names=["x"], shape_and_slices=[""], tensors=[value])


def main(job, out, *arguments):
    if job == "samples":
        return write_samples(out)
    answer = {"release": release, "addon": library_ops}[job](*arguments)
    with open(out, "w") as sink:
        return json.dump(answer, sink)


if __name__ == "__main__":
    main(*sys.argv[1:])
