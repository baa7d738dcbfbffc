"""Keras's weights under the names, and in the layouts, of the matching `torch.nn` modules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ckptscope.findings import codes
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.keras.classes import present_kind
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.weight import Weight, joined
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.tensor import Tensor
from ckptscope.writers.export.flattening import flattenings
from ckptscope.writers.export.modules import BACKWARD, Module, modules_of, stored_model

Weights = dict[str, Weight]
_NORM_NAMES = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}
_QKV = ("query", "key", "value")
_TORCH_EPSILON = 1e-5


class _NoModuleError(Exception):
    """No module of PyTorch computes the same from these weights."""


def _filled(like: Weight, value: float) -> Weight:
    return Weight.derived(lambda array: np.full_like(array, value), like.shape, like)


def _outputs_first(kernel: Weight) -> Weight:
    """For a transposed convolution this puts the inputs first, which is what PyTorch wants there."""
    last = len(kernel.shape) - 1
    return kernel.transposed(last, last - 1, *range(last - 1))


def _depthwise(kernel: Weight) -> Weight:
    *window, channels, multiplier = kernel.shape
    return _outputs_first(kernel.reshaped(*window, 1, channels * multiplier))


def _linear(weights: Weights, layer: Layer | None) -> Weights:
    kind = present_kind(layer) if layer else "Dense"
    if len(weights["kernel"].shape) < 2 or not kind.startswith(("Dense", "Conv")):
        raise _NoModuleError("PyTorch has no such layer")
    return {"weight": _outputs_first(weights["kernel"])} | {key: w for key, w in weights.items() if key == "bias"}


def _separable(weights: Weights) -> Weights:
    depthwise, bias = _depthwise(weights["depthwise_kernel"]), {k: w for k, w in weights.items() if k == "bias"}
    if "pointwise_kernel" not in weights:
        return {"weight": depthwise} | bias
    pointwise = {"weight": _outputs_first(weights["pointwise_kernel"])} | bias
    return {"depthwise.weight": depthwise} | {f"pointwise.{key}": weight for key, weight in pointwise.items()}


def _norm(weights: Weights) -> Weights:
    """PyTorch has both a scale and a centre, or neither."""
    named = {_NORM_NAMES[key]: weight for key, weight in weights.items()}
    if one := named.get("weight") or named.get("bias"):
        return {"weight": _filled(one, 1), "bias": _filled(one, 0)} | named
    return named


def _recurrent(weights: Weights, layer: Layer | None, suffix: str) -> Weights:
    units, width = weights["recurrent_kernel"].shape
    gates, bias = width // units, weights.get("bias")
    if gates == 3 and (bias.shape == (width,) if bias else layer and not layer.get("reset_after")):
        raise _NoModuleError("PyTorch's GRU resets after its product, and this one before")
    if bias and bias.shape == (2 * width,):
        raise _NoModuleError("it has CuDNN's layout, which rewrite --convert-cudnn changes first")
    order = [1, 0, 2] if gates == 3 else list(range(gates))  # Keras's z, r, h are PyTorch's r, z, n

    def gates_first(weight: Weight, row: int | None = None) -> Weight:
        def make(array: np.typing.NDArray[np.generic]) -> np.typing.NDArray[np.generic]:
            rows = array.reshape(-1, gates, units)[:, order].reshape(-1, width)
            return rows.T if row is None else rows[row]

        return Weight.derived(make, (width, weight.shape[0]) if row is None else (width,), weight)

    named = {"weight_ih": gates_first(weights["kernel"]), "weight_hh": gates_first(weights["recurrent_kernel"])}
    if bias:
        named |= {"bias_ih": gates_first(bias, 0), "bias_hh": gates_first(bias, 1) if gates == 3 else _filled(bias, 0)}
    return {f"{key}_l0{suffix}": weight for key, weight in named.items()}


def _attention(weights: Weights) -> Weights:
    """`MultiheadAttention` needs its heads to add up to the model's width. Otherwise each projection is a `Linear`."""
    kernels = {part: weights[f"{part}/kernel"] for part in (*_QKV, "output")}
    matrices = {part: k.reshaped(k.shape[0], k.shape[1] * k.shape[2]) for part, k in kernels.items() if part in _QKV}
    heads, size, width = kernels["output"].shape
    matrices["output"] = kernels["output"].reshaped(heads * size, width)
    biases = {part: b.reshaped(matrices[part].shape[1]) for part in matrices if (b := weights.get(f"{part}/bias"))}
    if any(matrix.shape != (width, width) for matrix in matrices.values()):
        named = {f"{part}.weight": _outputs_first(matrix) for part, matrix in matrices.items()}
        return named | {f"{part}.bias": bias for part, bias in biases.items()}
    named = {
        "in_proj_weight": _outputs_first(joined([matrices[part] for part in _QKV])),
        "out_proj.weight": _outputs_first(matrices["output"]),
    }
    if biases:
        named |= {"in_proj_bias": joined([biases[part] for part in _QKV]), "out_proj.bias": biases["output"]}
    return named


def _converted(module: Module) -> Weights:
    weights, layer, names = module.weights, module.layer, module.weights.keys() - {"bias"}
    if "recurrent_kernel" in names:
        backward = {key.removeprefix(BACKWARD): weight for key, weight in weights.items() if key.startswith(BACKWARD)}
        return _recurrent(weights, layer, "") | (_recurrent(backward, layer, "_reverse") if backward else {})
    if "query/kernel" in names:
        return _attention(weights)
    if names == {"kernel"}:
        return _linear(weights, layer)
    if names in ({"depthwise_kernel"}, {"depthwise_kernel", "pointwise_kernel"}):
        return _separable(weights)
    if weights.keys() == {"embeddings"}:
        return {"weight": weights["embeddings"]}
    if weights.keys() == {"alpha"} and set(weights["alpha"].shape[:-1]) <= {1}:
        return {"weight": weights["alpha"].reshaped(weights["alpha"].shape[-1])}
    if weights.keys() <= _NORM_NAMES.keys():
        return _norm(weights)
    raise _NoModuleError("no module of PyTorch has such weights")


def _channels_first(weight: Weight, channels: int) -> Weight:
    """Along its first axis."""
    return Weight.derived(lambda a: a.reshape(-1, channels, *a.shape[1:]).swapaxes(0, 1), weight.shape, weight)


def _follow_flatten(model: Model, modules: list[Module]) -> Iterator[Finding]:
    by_layer = {module.layer: module for module in modules}
    for flatten, channels, followers in flattenings(model):
        if followers is None:
            yield codes.FLATTEN_ORDER([flatten.name], what=f"the weights after {flatten.name}")
            continue
        moved = [module for layer in dict.fromkeys(followers) if (module := by_layer.pop(layer, None))]
        for module in moved:
            module.weights |= {key: _channels_first(w, channels) for key, w in module.weights.items() if key != "bias"}
        yield codes.FLATTEN_REORDERED([module.name for module in moved], flatten=flatten.name)


def _settings(modules: list[Module]) -> Iterator[Finding]:
    """What the weights do not carry, and PyTorch would do otherwise."""
    epsilons: dict[float, list[str]] = {}
    for module in modules:
        epsilon = module.layer.get("epsilon") if module.layer else 1e-3 if "gamma" in module.weights else None
        if isinstance(epsilon, float) and epsilon != _TORCH_EPSILON:
            epsilons.setdefault(epsilon, []).append(module.name)
    for epsilon, names in epsilons.items():
        is_stated = all(module.layer for module in modules if module.name in names)
        yield codes.TORCH_EPSILON(
            names, epsilon=f"eps={epsilon:g}" + ("" if is_stated else ", if it had Keras's default")
        )
    gated = (m for m in modules if m.layer and "recurrent_kernel" in m.weights and m.layer.get("recurrent_activation"))
    if unlike := [
        m.name
        for m in gated
        if m.layer and (m.layer.get("activation"), m.layer.get("recurrent_activation")) != ("tanh", "sigmoid")
    ]:
        yield codes.NO_TORCH_MODULE(unlike, reason="PyTorch's recurrent layers have only tanh and sigmoid")


@dataclass
class _Values:
    path: str
    weight: Weight

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if self.weight.is_unchanged:
            return self.weight.sources[0].source.stream(self.weight.sources[0])
        return (array.astype(numpy_dtype(tensor.dtype), copy=False).tobytes() for array in self.weight.arrays())


def in_torch_layout(artifact: Artifact, chosen: list[Tensor]) -> tuple[list[Tensor], list[Finding]]:
    """Each tensor has the name of one that it is made from, and PyTorch's key as its readable name."""
    model, wanted = stored_model(artifact), set(chosen)
    tensors: list[Tensor] = []
    findings: list[Finding] = []
    modules = [m for m in modules_of(artifact, model) if any(wanted & {*w.sources} for w in m.weights.values())]
    ranks = {len(weight.shape) for module in modules for key, weight in module.weights.items() if key == "kernel"}
    if model:
        findings += _follow_flatten(model, modules)
    elif 2 in ranks and max(ranks) > 2:
        findings.append(codes.FLATTEN_ORDER(what="a dense kernel after a Flatten, which only a config would show,"))
    unconverted: dict[str, list[str]] = {}
    for module in modules:
        try:
            named = _converted(module)
        except (_NoModuleError, LookupError, ValueError, ArithmeticError) as error:
            reason = str(error) if isinstance(error, _NoModuleError) else "its weights do not have the usual shapes"
            unconverted.setdefault(reason, []).append(module.name or next(iter(module.weights)))
            named = {key.replace("/", "."): weight for key, weight in module.weights.items()}
        for key, weight in named.items():
            if wanted.issuperset(weight.sources):
                key, values = ".".join(filter(None, [module.name, key])), _Values(artifact.path, weight)
                tensors.append(replace(weight.sources[0], shape=weight.shape, source=values, readable_name=key))
    for reason, names in unconverted.items():
        findings.append(codes.NO_TORCH_MODULE(names, reason=f"{reason}, so they keep TensorFlow's layout"))
    return tensors, [*findings, *_settings(modules)]
