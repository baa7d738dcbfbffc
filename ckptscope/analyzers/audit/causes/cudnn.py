"""Recurrent layers in CuDNN's layout, which no renaming turns into plain ones."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, keys, rewrite
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.tensor import Tensor
from ckptscope.weights.recurrent import RecurrentLayer, contrib_cudnn_weights, cudnn_layers, recurrent_layers

SAME_LAYER = "Build the same recurrent layer on every machine; never choose it by whether there is a GPU."
_RESTORE_FIRST = " Under 1.12, such a GRU is right only if it is restored before its first call."


def _classes(layers: list[RecurrentLayer], prefix: str = "") -> str:
    return wording.listed(dict.fromkeys(prefix + layer.kind for layer in layers))


def _conversion(side: VariableSet) -> str:
    return rewrite(side.path, "plain", "--convert-cudnn")


def _arguments(layers: list[RecurrentLayer]) -> str:
    extra = ", and a GRU reset_after=True" if any(layer.kind == "GRU" for layer in layers) else ""
    return f"To compute the same, the plain layer needs recurrent_activation='sigmoid'{extra}."


def stored_layouts(side: VariableSet) -> Iterator[Cause]:
    if layers := cudnn_layers(side.variables, side.graph):
        harm = (
            "Keras 2 converts these weights as it loads them; Keras 3 does not."
            if side.layout == "named"
            else "A plain layer keeps its weights under other keys, so a restore into one skips them without an error."
        )
        yield Cause(
            codes.CUDNN_LAYOUT,
            f"It was trained with {_classes(layers, 'CuDNN')} ({wording.listed(layer.scope for layer in layers)}).",
            f"{harm} {_arguments(layers)}",
            keys(weight for layer in layers for weight in layer.weights),
            _conversion(side),
            SAME_LAYER,
        )
    if weights := contrib_cudnn_weights(side.weights):
        yield _contrib(keys(weights))


def _contrib(subjects: tuple[str, ...]) -> Cause:
    return Cause(
        codes.CUDNN_LAYOUT,
        "It was trained with a layer of tf.contrib.cudnn_rnn.",
        "That layer runs only on a GPU, and saves its weights under the names of the CudnnCompatible cells.",
        subjects,
        "On a CPU, build CudnnCompatibleLSTMCell or CudnnCompatibleGRUCell inside the scope that the keys show.",
        SAME_LAYER,
    )


def other_layer(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if not missed or plan.refusal:
        return
    missing, spare = set(keys(missed)), set(keys(plan.unused))
    wanted = [
        layer for layer in recurrent_layers(plan.model.variables, plan.model.graph) if layer.weights[2].name in missing
    ]
    offered = [
        layer for layer in recurrent_layers(plan.saved.variables, plan.saved.graph) if layer.weights[2].name in spare
    ]

    def signature(layer: RecurrentLayer, is_cudnn: bool) -> tuple[object, ...]:
        return is_cudnn, layer.weights[0].shape, layer.weights[1].shape

    counterparts = {signature(layer, not layer.is_cudnn) for layer in offered}
    for is_cudnn in (False, True):
        layers = [one for one in wanted if one.is_cudnn == is_cudnn and signature(one, is_cudnn) in counterparts]
        if not layers:
            continue
        plain, cudnn = _classes(layers), _classes(layers, "CuDNN")
        saved, built = (plain, cudnn) if is_cudnn else (cudnn, plain)
        yield Cause(
            codes.CUDNN_LAYOUT,
            f"The checkpoint was trained with {saved}, and the model has {built}.",
            f"CuDNN arranges its kernels and biases differently, so renaming is not enough. {_arguments(layers)}"
            # Only 1.12 and 1.13 store configs.
            + (_RESTORE_FIRST if plan.model.configs and "GRU" in plain else ""),
            keys(weight for layer in layers for weight in layer.weights),
            f"Build the model with {plain}, as it was trained." if is_cudnn else _conversion(plan.saved),
            SAME_LAYER,
        )
    cells = [tensor for tensor in missed if "lstm" in tensor.name.lower() or "gru" in tensor.name.lower()]
    if (
        cells
        and spare.intersection(keys(contrib_cudnn_weights(plan.saved.weights)))
        and not contrib_cudnn_weights(plan.model.weights)
    ):
        yield _contrib(keys(cells))
