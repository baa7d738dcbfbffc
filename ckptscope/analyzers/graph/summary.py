"""The answer in a sentence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ckptscope.analyzers.graph.result import GraphMeasure, InputsOf, Scalar, StoredValues
from ckptscope.model.artifact import Artifact
from ckptscope.model.wording import counted, listed, size

_PREFIXES = ((10**15, "P"), (10**12, "T"), (10**9, "G"), (10**6, "M"))


def flops_text(flops: int, unit: str = "") -> str:
    for factor, prefix in _PREFIXES:
        if flops >= factor * 0.9995:
            return f"{flops / factor:.3g} {prefix}{unit}"
    return f"{flops:,} {unit}".rstrip()


def measure_summary(measure: GraphMeasure) -> str:
    if measure.inputs_of:
        return _feeds_summary(measure.inputs_of)
    noun = "layer" if measure.layers else "node"
    if not measure.outputs and not measure.layers:
        return f"None of its {counted(measure.total_nodes, noun)} looks like an output, so nothing was measured."
    if measure.layers and not measure.inputs and not measure.outputs:
        held = f"{counted(len(measure.layers), noun)} with {counted(measure.parameters, 'parameter')}"
        return f"{held}. The file does not say how they are connected, so their shapes and FLOPs are unknown."
    inputs = listed((one.name for one in measure.inputs), 2) or "No input"
    outputs = listed((one.name for one in measure.outputs), 2) or "?"
    text = f"{inputs} → {outputs}: {counted(measure.parameters, 'parameter')}"
    is_partial = measure.uncosted_nodes or any(loop.trips is None for loop in measure.loops)
    if is_partial and not measure.flops:
        is_open = any(one.shape is None or None in one.shape for one in measure.inputs)
        why = "depend on input sizes that the file leaves open" if is_open else "are unknown"
        return f"{text}. Its FLOPs and memory {why}."
    text += f", {'at least ' if is_partial else ''}{flops_text(measure.flops, 'FLOPs')}"
    if measure.activation_bytes:
        text += f" and {size(measure.activation_bytes)} of activations"
    text += f" at batch {measure.batch:,}."
    if measure.uncosted_nodes:
        text += f" The cost of {measure.uncosted_nodes:,} of its {counted(measure.needed_nodes, noun)} is unknown."
    return text


def parameters_note(parameters: int, artifact: Artifact) -> str | None:
    """`info` counts the stored tensors whose role is weight, and this command what the outputs need."""
    elements = Counter[str]()
    for tensor in artifact.tensors.values():
        elements[tensor.role] += tensor.elements
    if not (weights := elements["weight"]) or weights == parameters:
        return None
    if weights + elements["state"] == parameters:
        return (
            f"{weights:,} in weights, as info counts them, and {elements['state']:,} in state such as moving statistics"
        )
    return (
        f"{parameters:,} that the outputs need, moving statistics included; info counts all stored weights, {weights:,}"
    )


def _feeds_summary(found: InputsOf) -> str:
    direct = {feed.source: feed for feed in found.feeds if feed.depth == 1}
    flowing = [name for name, feed in direct.items() if feed.kind in ("input", "computed")]
    stored = [counted(len(direct) - len(flowing), "stored tensor")] if len(direct) > len(flowing) else []
    what = found.nodes[0].op if len(found.nodes) == 1 else counted(len(found.nodes), "node")
    return f"{found.name} ({what}) is fed by {listed([*stored, *flowing]) or 'nothing'}."


def _scalar_text(value: Scalar) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def values_text(values: StoredValues, most: int) -> str:
    """All of a few values; of more, the range and the mean."""
    if values.elements <= most or values.min is None or values.max is None or values.mean is None:
        return ", ".join(map(_scalar_text, values.first[:most])) + (" …" if values.elements > most else "")
    bad = f", {values.not_finite:,} not finite" if values.not_finite else ""
    if values.min == values.max:
        return f"all {values.min:.5g}{bad}"
    return f"{values.min:.4g} to {values.max:.4g}, mean {values.mean:.4g}{bad}"


def settings_text(attributes: Mapping[str, Scalar | tuple[Scalar, ...]]) -> str:
    return ", ".join(f"{name}={list(v) if isinstance(v, tuple) else v}" for name, v in attributes.items())
