"""The nodes that a meta graph names for a loader and its users: signatures, the saver and the init op."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ckptscope.formats.protos import SignatureDef, TensorInfo
from ckptscope.graphs import shapes
from ckptscope.model.graph import Graph, node_name

INIT_SIGNATURE, TRAINING_SIGNATURE = "__saved_model_init_op", "__saved_model_train_op"
MAIN_OP_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
TABLE_INITIALIZERS = "table_initializer"


def dense_tensors(infos: Mapping[str, TensorInfo]) -> Iterator[tuple[str, str, shapes.MaybeShape]]:
    """The key, tensor and shape of a signature's inputs or outputs. A sparse or a ragged one has several."""
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name"), None
        elif info.HasField("composite_tensor"):
            for number, component in enumerate(info.composite_tensor.components):
                yield f"{key}/{number}", component.name, None
        else:
            yield key, info.name, shapes.from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None


def nodes_of(*sides: Mapping[str, TensorInfo]) -> list[str]:
    return [node_name(tensor) for infos in sides for _, tensor, _ in dense_tensors(infos) if tensor]


def output_nodes(graph: Graph) -> list[str]:
    """Of every signature that users can call."""
    return nodes_of(*(signature.outputs for signature in graph.signatures.values()))


def main_op(graph: Graph) -> list[str]:
    """What a SavedModel's loader runs after the restore, by whichever of the three ways it is named."""
    signature = graph.meta.signature_def.get(INIT_SIGNATURE) if graph.meta else None
    named = (name for key in MAIN_OP_COLLECTIONS for name in graph.collected_nodes(key))
    return [*nodes_of((signature or SignatureDef()).outputs), *named]


def init_nodes(graph: Graph) -> list[str]:
    """The main op, and what `tf.tables_initializer()` runs after an import."""
    return [*main_op(graph), *graph.collected_nodes(TABLE_INITIALIZERS)]


def restore_nodes(graph: Graph) -> list[str]:
    return [node_name(name)] if graph.meta and (name := graph.meta.saver_def.restore_op_name) else []


def saver_nodes(graph: Graph) -> set[str]:
    saver = graph.meta.saver_def if graph.meta else None
    names = (saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name) if saver else ()
    return {node_name(name) for name in names if name}
