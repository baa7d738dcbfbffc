"""Writes tests/data/ports: one small model as the real converters port it, with what TF.js reads from its own files.

Run it in an environment with TensorFlow, tf_keras, tf2onnx and tensorflowjs, and with TF_USE_LEGACY_KERAS=1.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflowjs import read_weights
from tensorflowjs.converters import keras_h5_conversion, tf_saved_model_conversion_v2

OUTPUT = Path(__file__).resolve().parent.parent / "tests" / "data" / "ports"


def build():
    tf.keras.utils.set_random_seed(1)
    layers = tf.keras.layers
    start = {"bias_initializer": "random_normal"}
    return tf.keras.Sequential(
        [
            layers.Conv2D(8, 3, input_shape=(6, 6, 2), name="conv", **start),
            layers.Flatten(),
            layers.Dense(9, name="dense", **start),
        ]
    )


def tflite(model, kind):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [] if kind == "float32" else [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: ([np.full((1, 6, 6, 2), n, "float32")] for n in (-1, 1))
    (OUTPUT / f"{kind}.tflite").write_bytes(converter.convert())


def tfjs(model):
    keras_h5_conversion.save_keras_model(model, str(OUTPUT / "tfjs_layers"), weight_shard_size_bytes=2050)
    with tempfile.TemporaryDirectory() as saved:
        tf.saved_model.save(model, saved)
        quantized = {"uint8": ["*MatMul*"], "float16": ["*Conv2D*"]}
        tf_saved_model_conversion_v2.convert_tf_saved_model(
            saved, str(OUTPUT / "tfjs_graph"), quantization_dtype_map=quantized
        )
    truth = {}
    for name in ("tfjs_layers", "tfjs_graph"):
        manifest = json.loads((OUTPUT / name / "model.json").read_text())["weightsManifest"]
        truth[name] = {
            weight["name"]: {
                "shape": weight["data"].shape,
                "sum": float(np.abs(weight["data"]).sum()),
                "sha256": hashlib.sha256(weight["data"].tobytes()).hexdigest(),
            }
            for weight in read_weights.read_weights(manifest, str(OUTPUT / name), flatten=True)
        }
    (OUTPUT / "tfjs_truth.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    OUTPUT.mkdir(exist_ok=True)
    source = build()
    for precision in ("float32", "float16", "int8"):
        tflite(source, precision)
    tf2onnx.convert.from_keras(source, output_path=str(OUTPUT / "model.onnx"))
    tfjs(source)
