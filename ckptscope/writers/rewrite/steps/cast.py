"""`--cast DTYPE`: floats are stored in another dtype, and the model still computes in its own."""

from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.protos import SavedObjectGraph
from ckptscope.keras.reading import generation_of
from ckptscope.model import wording
from ckptscope.model.tensor import Tensor
from ckptscope.weights.relevance import is_training_state
from ckptscope.writers.casting import Caster
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import keras_metadata, savers, variable_types

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_SLOTS_ADVICE = "Optimizers divide by their slots, so do not resume training from it. --drop optimizer leaves them out."


def cast(draft: Draft, dtype: str) -> None:
    artifact, tensors = draft.artifact, draft.tensors
    names = {name for name, tensor in tensors.items() if _is_cast(tensor, dtype)}
    model = artifact.keras if draft.is_keras_file else None
    if names and dtype == "bfloat16" and model and (model.layout != "positional" or generation_of(model) < 3):
        message = "Only Keras 3 reads bfloat16 from HDF5, and only from .keras and .weights.h5 files of its own."
        raise Refusal(codes.CANNOT_CAST, message, fix="Cast to float16, or convert the model for Keras 3 first.")
    names = _adapt_graphs(draft, names, dtype)
    if not names:
        return
    caster, before = Caster(), sum(tensors[name].nbytes for name in names)
    if not artifact.graphs and not artifact.keras and not artifact.format.is_port:
        draft.findings.append(codes.CAST_NEEDS_DTYPE(cast=dtype))
    tensors.update({name: caster.cast(tensors[name], dtype) for name in names})
    after = sum(tensors[name].nbytes for name in names)
    what = (
        f"Store {wording.counted(len(names), 'tensor')} as {dtype} ({wording.size(before)} to {wording.size(after)})."
    )
    position = len(draft.changes)
    draft.record("cast", what, sorted(names))

    def report_losses() -> None:
        wider = "Cast to bfloat16, which has the range of float32, or --drop them." if dtype == "float16" else None
        if caster.overflowed:
            overflow = caster.overflow(dtype, wider)
            raise Refusal(overflow.code, overflow.message, overflow.subjects, overflow.fix)
        worst = max(caster.losses.values(), key=lambda loss: loss.largest_error)
        draft.largest_error = worst.largest_error
        cost = (
            f"The largest error is {worst.largest_error:.3g}, in {worst.label}."
            if worst.largest_error
            else "It is exact."
        )
        draft.changes[position] = draft.changes[position]._replace(description=f"{what} {cost}")
        in_slots = any(artifact.tensors[n].purpose == "slot" for n, loss in caster.losses.items() if loss.flushed)
        draft.findings += caster.underflow(dtype, _SLOTS_ADVICE if in_slots else None)

    draft.after_writing.append(report_losses)


def _is_cast(tensor: Tensor, dtype: str) -> bool:
    """A learning rate, a loss scale or a metric's count would save a few bytes, and may not survive it."""
    is_setting = is_training_state(tensor) and (not tensor.shape or tensor.purpose == "metric") and item_size(dtype) < 4
    return tensor.dtype in _FLOATS and tensor.dtype != dtype and not is_setting and tensor.purpose != "table"


def _adapt_graphs(draft: Draft, names: set[str], dtype: str) -> set[str]:
    """Returns those of `names` that the graphs can take in `dtype`."""
    for graph in draft.graphs:
        if graph.meta and graph.meta.object_graph_def.nodes and draft.objects is not None:
            # tf.saved_model.load restores without the graph's saver, into variables of the dtype that is declared.
            retyped, objects = variable_types.retype(graph, draft.objects, names, dtype)
            if stay := sorted(names - retyped):
                draft.findings.append(codes.NOT_CAST(stay, labels=[draft.tensors[name].label for name in stay]))
            names = retyped
            saved = graph.meta.object_graph_def
            declared = sorted(saved.nodes[number].variable.name for number in objects)
            draft.record_graph_edit("cast", f"Declare the variables as {dtype}, and cast at each use.", declared)
            _adapt_layers(draft, saved, objects)
    changed = [name for graph in draft.graphs for name in savers.store_as(graph, names, dtype)]
    draft.record_graph_edit("cast", "Make the saver cast what it restores and saves.", changed)
    return names


def _adapt_layers(draft: Draft, saved: SavedObjectGraph, variables: list[int]) -> None:
    """From its config, Keras would build a layer with variables of the old dtype."""
    edited, stuck = keras_metadata.revive_from_functions(draft, saved, variables)
    if stuck:
        message = (
            f"The model was saved without the traces of {wording.listed(stuck)}, so Keras could only build them from "
            "their configs, with variables of the old dtype."
        )
        raise Refusal(codes.CANNOT_CAST, message, stuck, "Save it with save_traces=True, or cast a .keras file of it.")
    if edited:
        draft.findings.append(codes.LAYERS_FROM_FUNCTIONS())
