"""`--cpu`: all that keeps a model from running in a process without a GPU."""

from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.keras.reading import read_model
from ckptscope.keras.variables import is_channels_first
from ckptscope.model import wording
from ckptscope.model.graph import Graph
from ckptscope.releases import tensorflow_releases
from ckptscope.writers.rewrite import judging
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import layout
from ckptscope.writers.rewrite.editing.body_editor import body_editors
from ckptscope.writers.rewrite.editing.nccl import replace_nccl
from ckptscope.writers.rewrite.editing.pruning import Pruner
from ckptscope.writers.rewrite.steps.devices import remove_pins

_REBUILD = "Build the model from code with layers that run on a CPU, load the weights into it, and export that."
_REBUILD_RECURRENT = (
    "Build the model with the plain GRU or LSTM, convert its checkpoint with --convert-cudnn, and export that."
)
# Their ops run on a CPU whatever the layout.
_LAYOUT_FREE = ("Flatten", "Global", "ZeroPadding", "Cropping", "UpSampling", "SpatialDropout")


def run_on_cpu(draft: Draft) -> None:
    _check_layers(draft)
    remove_pins(draft)
    for graph in draft.graphs:
        _replace_ops(draft, graph)
    for graph in draft.graphs:
        _prune(draft, graph)
    if not draft.graphs:
        return
    found = judging.blockers(draft, tensorflow_releases()[-1])
    stuck = [
        b
        for b in found
        if b.answer == "no" and b.code in (codes.NO_CPU_KERNEL, codes.CHANNELS_FIRST) and not b.first_release
    ]
    if stuck:
        fix = _REBUILD_RECURRENT if any("RNN" in (blocker.op or "") for blocker in stuck) else _REBUILD
        raise Refusal(codes.NO_CPU_FORM, f"No CPU form exists. {judging.told(stuck)}", judging.subjects(stuck), fix)


def _check_layers(draft: Draft) -> None:
    """Keras builds layers from their configs, and a config has no place for a transpose."""
    model = draft.artifact.keras and read_model(draft.artifact.keras, draft.artifact.path)
    layers = [
        layer.name
        for layer in (model.walk() if model else ())
        if is_channels_first(layer) and not layer.kind.startswith(_LAYOUT_FREE)
    ]
    message = f"Keras builds {wording.listed(layers)} with channels_first, which a CPU runs only with oneDNN or XLA."
    if layers and draft.is_keras_file:
        fix = "Export it as a SavedModel where it runs, and use --cpu on that."
        raise Refusal(codes.NO_CPU_FORM, message, layers, fix)
    if layers:
        fix = "Load the copy with tf.saved_model.load, which runs the converted graph."
        draft.tell(codes.KERAS_LAYERS_UNCHANGED, "warning", message, layers, fix)


def _replace_ops(draft: Draft, graph: Graph) -> None:
    converted, replaced = [], []
    for body in body_editors(graph):
        with body.editing():
            replaced += replace_nccl(body)
        converted += layout.all_to_channels_last(body)
    what = wording.counted(len(converted), "channels-first op")
    draft.record_graph_edit("cpu", f"Run {what} in NHWC, between transposes.", converted)
    what = wording.counted(len(replaced), "Nccl op")
    draft.record_graph_edit("cpu", f"Replace {what} with plain arithmetic.", replaced)


def _prune(draft: Draft, graph: Graph) -> None:
    """Only signatures can tell that a node is not needed."""
    stuck = [
        node
        for node in graph.graph_def.node
        if node.op.startswith(judging.GPU_ONLY) or layout.layout_of(node) == "NCHW_VECT_C"
    ]
    if not stuck:
        return
    pruner = Pruner(graph)

    def is_needed(names: list[str]) -> bool:
        doomed = pruner.dependents(names)
        return not graph.signatures or bool(pruner.serving_loss(doomed)) or pruner.breaks_restoring(doomed)

    if is_needed([node.name for node in stuck]):
        needed = [node for node in stuck if is_needed([node.name])]
        named = wording.listed((f"{node.name} ({node.op})" for node in needed), 5)
        fix = _REBUILD_RECURRENT if any("RNN" in node.op for node in needed) else _REBUILD
        raise Refusal(codes.NO_CPU_FORM, f"No CPU form exists of {named}.", (node.name for node in needed), fix)
    removed = sorted(pruner.remove(pruner.dependents(node.name for node in stuck)))
    what = wording.counted(len(stuck), "GPU-only op")
    draft.record_graph_edit("cpu", f"Remove {what} that no signature needs, with all that depends on them.", removed)
