"""`--convert-cudnn`: the weights of Keras's CuDNNGRU and CuDNNLSTM as those of the plain layers."""

from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.keras.cudnn import PLAIN_ARGUMENTS, plain_values
from ckptscope.keras.editing import cudnn_configs, replace_cudnn
from ckptscope.model import wording
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_CONFIG, ObjectGraph
from ckptscope.model.tensor import Tensor
from ckptscope.releases import Release
from ckptscope.weights.recurrent import PARTS, RecurrentLayer, cudnn_layers
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import object_pruning
from ckptscope.writers.rewrite.steps.drop import drop
from ckptscope.writers.rewrite.steps.rename import apply_renames, with_companions

FIRST_WITH_EXACT_GRU = Release(1, 13)
_NO_REPAIR = (
    "For TensorFlow 1.12 no exact repair is known: in eager mode, its GRU with reset_after=True gives other numbers "
    "unless the restore comes before the layer's first call"
)
_NO_REPAIR_FIX = "Upgrade to 1.13 or later, or train with the plain GRU."


def has_layers(draft: Draft) -> bool:
    return draft.is_keras_file and bool(cudnn_configs(draft.keras.config))


def convert_cudnn(draft: Draft, target: Release | None) -> None:
    layers = cudnn_layers(draft.tensors, None if draft.objects is None else ObjectGraph(draft.objects))
    _require_weights(draft, layers)
    if not layers:
        message = f"{draft.artifact.path} holds no weights of a CuDNNGRU or a CuDNNLSTM."
        draft.tell(codes.NO_CUDNN_WEIGHTS, "note", message)
        return
    if target and target < FIRST_WITH_EXACT_GRU and (grus := [x.weights[0].name for x in layers if x.kind == "GRU"]):
        raise Refusal(codes.NO_EXACT_REPAIR, f"{_NO_REPAIR}.", grus, _NO_REPAIR_FIX)
    for layer in layers:
        for part, weight in zip(PARTS, layer.weights, strict=True):
            _convert(draft, weight, part, layer.gates)
    for kind in PLAIN_ARGUMENTS:
        if names := [layer.weights[0].label.rpartition("/")[0] for layer in layers if layer.kind == kind]:
            draft.record(
                "convert-cudnn", f"Reorder the weights of {wording.counted(len(names), f'CuDNN{kind} layer')}.", names
            )
            _tell_arguments(draft, kind, names)
    if draft.is_keras_file:
        _convert_configs(draft)
    elif draft.objects is not None:
        _move_into_cells(draft, layers)


def _require_weights(draft: Draft, layers: list[RecurrentLayer]) -> None:
    """A graph that runs cuDNN cannot use the converted weights."""
    nodes = [node.name for graph in draft.graphs for node in graph.graph_def.node if node.op.startswith("CudnnRNN")]
    if draft.artifact.format.is_checkpoint:
        if nodes and layers:
            file = draft.artifact.graphs[0].file.file
            draft.omitted.add(file)
            draft.graph_file, draft.graph_edited = None, False
            draft.record(
                "convert-cudnn", "Leave out the .meta, whose cuDNN ops cannot use the new weights.", [file.path]
            )
    elif draft.graphs:
        message = f"--convert-cudnn converts weights, and the graph in {draft.artifact.path} would not follow."
        fix = "Convert the training checkpoint or the .h5 file, load it into the plain layers, and export that."
        raise Refusal(codes.NO_CPU_FORM, message, nodes, fix)


def _convert(draft: Draft, weight: Tensor, part: str, gates: int) -> None:
    """The weight, and its slots and averages, which have a value for each of its elements."""
    for name, tensor in list(draft.tensors.items()):
        if tensor is weight or (tensor.slot_of == weight.name and tensor.shape == weight.shape):
            values = plain_values(tensor.read(), part, gates)
            if (part, gates, tensor.role) == ("bias", 4, "optimizer"):
                values = values / 2  # both halves of the bias get the gradient of their sum, so their slots are equal
            draft.set_values(name, values.tobytes(), values.shape)


def _tell_arguments(draft: Draft, kind: str, names: list[str]) -> None:
    call = f"{kind}(units, {', '.join(f'{key}={value!r}' for key, value in PLAIN_ARGUMENTS[kind].items())})"
    verb = "The config now builds" if has_layers(draft) else "Build"
    message = f"{verb} {wording.listed(names)} as {call}. Other arguments give other numbers."
    if kind == "GRU":
        message += f" {_NO_REPAIR}. {_NO_REPAIR_FIX}"
    draft.tell(codes.LAYER_ARGUMENTS, "note", message, names)


def _convert_configs(draft: Draft) -> None:
    replace_cudnn(draft.keras.config)
    # Nothing says for sure which of an optimizer's datasets belongs to which weight.
    if any(tensor.role == "optimizer" for tensor in draft.tensors.values()):
        drop(draft, [], optimizer=True)


def _move_into_cells(draft: Draft, layers: list[RecurrentLayer]) -> None:
    """A plain layer's weights belong to its cell. The stored config, which names the CuDNN class, goes."""
    renames, configs = {}, set()
    for key in (weight.name for layer in layers for weight in layer.weights):
        path, marker, attribute = key.rpartition(ATTRIBUTES)
        holder, _, part = path.rpartition("/")
        if holder.rpartition("/")[2] != "cell":
            renames[key] = f"{holder}/cell/{part}{marker}{attribute}".lstrip("/")
            configs.add(f"{holder}{ATTRIBUTES}{OBJECT_CONFIG}")
    if draft.objects is not None:
        object_pruning.forget_keys(draft.objects, configs)
    for key in configs:
        draft.tensors.pop(key, None)
    if renames:
        apply_renames(draft, with_companions(draft, renames))
        draft.record("convert-cudnn", "Move the weights to the layers' cells, where the plain layers keep them.")
