"""Which layers are operators."""

from ckptscope.keras.description import Layer

RAGGED_KINDS = frozenset({"InstanceMethod", "InstanceProperty", "ClassMethod"})
_KINDS = RAGGED_KINDS | {"Lambda", "TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}


def is_keras_op(layer: Layer) -> bool:
    return (layer.module or "").startswith(("keras.src.ops.", "keras.ops"))


def is_operator(layer: Layer) -> bool:
    return layer.kind in _KINDS or is_keras_op(layer)
