"""What a loader has to find and fill before a graph can run: its tags, its inputs, its variables and its tables."""

from collections.abc import Iterator, Mapping

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.importer import at_nodes
from ckptscope.findings import codes
from ckptscope.formats.dtypes import shape_of
from ckptscope.graphs import entry_points, shapes
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.inference import TABLE_OPS, Inference, differing_in_case, left_empty, unfed_placeholders
from ckptscope.graphs.ops import CALL_OPS
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.model.graph import Graph, attribute
from ckptscope.model.saver import SavedEntry, saved_entries
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import listed


def run_blockers(
    index: GraphIndex,
    inference: Inference | None,
    tensors: Mapping[str, Tensor] | None,
    is_saved_model: bool,
    eager: bool,
) -> Iterator[Blocker]:
    """Without a checkpoint, the variables are the user's to initialize."""
    graph = index.graph
    if is_saved_model:
        yield from _tag_blockers(graph)
    if eager and graph.meta and graph.meta.HasField("object_graph_def"):
        return
    if inference:
        yield from _input_blockers(inference)
    if eager:
        yield from _renamed_outputs(index)
    if tensors:
        yield from _restore_blockers(graph, tensors)
    needed = inference.predicting if inference else index.top.wiring.nodes
    empty = left_empty(needed, _fillers(index, is_saved_model=is_saved_model, eager=eager))
    checks_variables = bool(tensors or is_saved_model) and inference is not None
    yield from _empty_blockers(graph, [n for n in empty if checks_variables or n.op in TABLE_OPS], is_saved_model)


def _tag_blockers(graph: Graph) -> Iterator[Blocker]:
    if "serve" in graph.tags:
        return
    way_out = f"Load it with tags={list(graph.tags)}."
    if len(graph.tags) > 1 and all(len(tag) == 1 for tag in graph.tags):
        message = f"Its tags are the letters of {''.join(graph.tags)}, because a string was given for a list. Whatever "
        yield Blocker(codes.UNUSUAL_TAGS, "unknown", message + "asks for the word will not find the graph.", way_out)
    else:
        message = (
            f"Its graph has {f'the tags {listed(graph.tags)}' if graph.tags else 'no tags'}, and TensorFlow Serving "
        )
        yield Blocker(codes.UNUSUAL_TAGS, "yes", message + "asks for serve.", way_out)


def _input_blockers(inference: Inference) -> Iterator[Blocker]:
    if unfed := unfed_placeholders(inference):
        message = "The outputs of a signature need a placeholder that is not among its inputs."
        way_out = "Export it again with that placeholder in the signature, or with a default for it."
        yield at_nodes((node.name for node in unfed), codes.UNFED_PLACEHOLDER, "no", message, way_out)


def _renamed_outputs(index: GraphIndex) -> Iterator[Blocker]:
    wiring = index.top.wiring
    for signature in index.graph.signatures.values():
        outputs = wiring.named(entry_points.nodes_of(signature.outputs))
        twins = set(differing_in_case([node.name for node in ancestors(outputs)]))
        if named := [node.name for node in outputs if node.name in twins]:
            message = "An output's name differs from another node's only in case, and tf.saved_model.load can lose it."
            way_out = "Load it into a Session, or make a copy with convert --to saved-model."
            yield at_nodes(named, codes.BROKEN_OP, "unknown", message, way_out)
            return


def _fillers(index: GraphIndex, *, is_saved_model: bool, eager: bool) -> list[Node]:
    graph, wiring = index.graph, index.top.wiring
    # Without a stored saver, the loader makes one for the collection.
    names = [*(entry_points.restore_nodes(graph) or graph.collected_nodes("variables")), *entry_points.main_op(graph)]
    # After import_meta_graph these are the user's to run. tf.saved_model.load runs them where there is no main op.
    if not is_saved_model or (eager and not entry_points.main_op(graph)):
        names += [*graph.collected_nodes(entry_points.TABLE_INITIALIZERS), *graph.collected_nodes("local_variables")]
    if is_saved_model:
        return wiring.named(names)
    initializers = {
        op for op in wiring.ops if op.startswith(("InitializeTable", "LookupTableImport")) or op in CALL_OPS
    }
    return [*wiring.named(names), *wiring.with_op(initializers)]


def _empty_blockers(graph: Graph, empty: list[Node], is_saved_model: bool) -> Iterator[Blocker]:
    if tables := [node.name for node in empty if node.op in TABLE_OPS]:
        message = "The outputs need a lookup table that nothing initializes."
        kept = "as the main op" if is_saved_model else "among the outputs"
        yield at_nodes(
            tables, codes.TABLE_NOT_INITIALIZED, "no", message, f"Export it with tf.tables_initializer() {kept}."
        )
    if variables := [node.name for node in empty if node.op not in TABLE_OPS]:
        message = "The outputs need a variable that nothing restores or initializes."
        way_out = "Save again, with a Saver for all of tf.global_variables()."
        if graph.meta and graph.meta.HasField("object_graph_def"):
            message = (
                "The signature reads variables that the restore of a Session loader, as in Serving, does not fill."
            )
            way_out = "Load it with tf.saved_model.load. To serve a Keras 3 model, save it with model.export(PATH)."
        yield at_nodes(variables, codes.VARIABLE_LEFT_EMPTY, "no", message, way_out)


def _fits(entry: SavedEntry, tensor: Tensor | None) -> bool:
    if tensor is None or tensor.dtype != entry.dtype:
        return False
    # A resource variable takes any shape. The oldest variable op spells an unknown one like that of a scalar.
    is_checked = entry.variable is not None and entry.variable.op == "VariableV2" and not entry.slice_spec
    shape = attribute(entry.variable, "shape") if is_checked else None
    return shape is None or shape.shape.unknown_rank or shapes.agree(shape_of(shape.shape), tensor.shape)


def _restore_blockers(graph: Graph, tensors: Mapping[str, Tensor]) -> Iterator[Blocker]:
    entries = saved_entries(graph) if entry_points.restore_nodes(graph) else ()
    if unfit := [entry.key for entry in entries if entry.key and not _fits(entry, tensors.get(entry.key))]:
        message = "The graph's saver asks for a tensor that the checkpoint lacks, or has in another shape or dtype."
        yield at_nodes(
            unfit, codes.VARIABLE_LEFT_EMPTY, "no", message, "Use the graph that was saved with this checkpoint."
        )
