"""The real converters. Each takes a Keras model and a folder, and returns the path of the port."""

import tempfile
from functools import partial

import numpy as np
import tensorflow as tf


def _served(model):
    start = model.inputs[0]
    spec = tf.TensorSpec(start.shape, start.dtype)
    return tf.function(lambda x: model(x, training=False), input_signature=[spec], autograph=False), spec


def _export(model, folder):
    module = tf.Module()
    module.serve, _ = _served(model)
    module.held = list(module.serve.get_concrete_function().variables)
    tf.saved_model.save(module, folder, signatures=module.serve)


def tflite(precision, model, folder):
    with tempfile.TemporaryDirectory() as saved:
        _export(model, saved)
        converter = tf.lite.TFLiteConverter.from_saved_model(saved)
        converter.optimizations = [] if precision == "float32" else [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            spec, rng = _served(model)[1], np.random.default_rng(0)
            values = rng.uniform(*((0, 50) if spec.dtype.is_integer else (-1, 1)), (4, *spec.shape))
            if spec.dtype.is_integer:  # the converter clips an embedding to the rows that it has seen
                values = np.resize(np.arange(50), (7, *spec.shape))
            converter.representative_dataset = lambda: ([x.astype(spec.dtype.name)] for x in values)
        (folder / "port.tflite").write_bytes(converter.convert())
    return "port.tflite"


def onnx(model, folder):
    import tf2onnx

    function, spec = _served(model)
    tf2onnx.convert.from_function(function, [spec], output_path=str(folder / "port.onnx"))
    return "port.onnx"


def tfjs_layers(model, folder):
    from tensorflowjs.converters import keras_h5_conversion

    keras_h5_conversion.save_keras_model(model, str(folder / "port"))
    return "port"


def tfjs_graph(model, folder):
    from tensorflowjs.converters import tf_saved_model_conversion_v2

    with tempfile.TemporaryDirectory() as saved:
        _export(model, saved)
        tf_saved_model_conversion_v2.convert_tf_saved_model(saved, str(folder / "port"), control_flow_v2=True)
    return "port"


CONVERTERS = {
    **{f"tflite-{kind}": partial(tflite, kind) for kind in ("float32", "float16", "dynamic", "int8")},
    "onnx": onnx,
    "tfjs-layers": tfjs_layers,
    "tfjs-graph": tfjs_graph,
}
