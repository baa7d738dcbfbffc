"""The model loads, and the program fails as it runs it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ckptscope.diagnosis import snippets
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.misfits import sizes_in
from ckptscope.diagnosis.loading import load_code, signature_line
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape, dtype_name, shape_of
from ckptscope.model import wording
from ckptscope.model.graph import Graph, attribute, node_name

if TYPE_CHECKING:
    from ckptscope.graphs.interface import Interface

_IMPORT_SCOPE = "import/"


def _interface(case: Case, graph: Graph) -> Interface:
    from ckptscope.graphs.interface import find_interface

    return find_interface(graph, case.path)


def _stored_name(graph: Graph, told: str) -> str | None:
    """The node that a message names, with or without the scope that the graph was imported into."""
    name = node_name(told)
    return next((one for one in (name, name.partition("/")[2]) if one in graph.nodes), None)


def unknown_signature(case: Case) -> Iterator[Explanation]:
    graph, error = case.artifact.graph, case.error
    if graph is None or not case.artifact.format.is_saved_model or not error.has("unknown-signature"):
        return
    asked = error.details("unknown-signature").get("name")
    is_lookup = error.has("key-error") and asked != "serving_default" and not error.mentions("signatures")
    if is_lookup or asked in graph.signatures:
        return
    has = f"only {wording.listed(graph.signatures, 6)}" if graph.signatures else "none at all"
    if "TFSMLayer" in error.calls and graph.signatures:
        lines = [f"model = keras.layers.TFSMLayer({case.path!r}, call_endpoint={next(iter(graph.signatures))!r})"]
    else:
        lines = [f"model = tf.saved_model.load({case.path!r})", signature_line(case, "function", "model")]
    headline = (
        f"{case.path} has no signature {f'named {asked}' if asked else 'that the loader could choose'}; it has {has}."
    )
    yield Explanation(codes.UNKNOWN_SIGNATURE, headline, (), case.code(*lines), subjects=(case.path,))


def unknown_tensor(case: Case) -> Iterator[Explanation]:
    graph, told = case.artifact.graph, case.error.details("unknown-tensor").get("name")
    if graph is None or not told:
        return
    stored = _stored_name(graph, told)
    is_graph_def = case.artifact.format.holds_constants
    opening = snippets.import_graph(case.artifact, case.path) if is_graph_def else []
    if stored == node_name(told):
        headline = f"The file does have {stored}, so the program imported it under a scope or into another graph."
        evidence = f"import_graph_def puts {_IMPORT_SCOPE} before every name, unless it is given name=''."
        yield Explanation(
            codes.UNKNOWN_TENSOR, headline, (evidence,) if is_graph_def else (), load_code(case), subjects=(told,)
        )
        return
    ends = _interface(case, graph)
    inputs, outputs = list(ends.inputs.values()), list(ends.outputs.values())
    close = [stored] if stored else wording.nearest(node_name(told), graph.nodes)
    yield Explanation(
        codes.UNKNOWN_TENSOR,
        f"The graph in {case.path} has no node named {node_name(told)}.",
        (
            f"Its inputs are {wording.listed(inputs) or 'none'}, and its outputs {wording.listed(outputs) or 'none'}.",
            *([f"The nearest names are {wording.listed(close)}."] if close else []),
        ),
        case.code(*opening, f"inputs, outputs = {inputs!r}, {outputs!r}"),
        subjects=(told,),
    )


def unfed(case: Case) -> Iterator[Explanation]:
    graph, told = case.artifact.graph, case.error.details("unfed").get("name")
    if graph is None or not told or not (name := _stored_name(graph, told)):
        return
    dtype, shape = _declared(graph, name)
    is_keep = dtype.startswith("float") and not shape and "keep" in name.lower()
    is_switch = (dtype == "bool" or "learning_phase" in name) and not shape
    found = Explanation(
        codes.UNFED_PLACEHOLDER,
        f"The output needs the placeholder {name} ({dtype}, {wording.shape_text(shape)}), and nothing feeds it.",
        fix=f"Add {told}:0 to feed_dict. {wording.command('graph', case.path)} lists every input.",
        subjects=(name,),
    )
    if is_switch or is_keep:
        evidence = "It switches between training and inference." if is_switch else "It is dropout's keep probability."
        found = replace(
            found, evidence=(evidence,), fix=case.code(f"feed_dict[{told + ':0'!r}] = {1.0 if is_keep else False}")
        )
    yield found


def _declared(graph: Graph, name: str) -> tuple[str, Shape | None]:
    dtype, shape = (attribute(graph.nodes[name], key) for key in ("dtype", "shape"))
    known = shape_of(shape.shape) if shape is not None and not shape.shape.unknown_rank else None
    return dtype_name(dtype.type) if dtype is not None else "?", known


def _inputs(case: Case) -> dict[str, tuple[str, Shape | None]]:
    if case.model and (declaring := [layer for layer in case.model.children if layer.input_shape]):
        inputs = [layer for layer in declaring if layer.kind == "InputLayer"] or declaring[:1]
        return {layer.name: (layer.dtype, layer.input_shape) for layer in inputs}
    if (graph := case.artifact.graph) is None:
        return {}
    if told := _stored_name(graph, case.error.details("other-input").get("name", "")):
        return {told: _declared(graph, told)}
    return {key: _declared(graph, node_name(tensor)) for key, tensor in _interface(case, graph).inputs.items()}


def other_input(case: Case) -> Iterator[Explanation]:
    if not case.error.has("other-input") or {"load_model", "load_weights"} & set(case.error.calls):
        return
    if not (inputs := _inputs(case)):
        return
    takes = wording.listed(f"{name} ({dtype}, {wording.shape_text(shape)})" for name, (dtype, shape) in inputs.items())
    headline = f"The program feeds something other than the model takes, which is {takes}."
    found = Explanation(
        codes.INPUT_DIFFERS, headline, (), "Give the input that shape and dtype.", subjects=tuple(inputs)
    )
    (dtype, shape), *others = inputs.values()
    told = case.error.details("other-input").get("given")
    given = sizes_in(told or "")
    if others or not shape or None in shape[1:]:
        yield found
    elif told and len(given) in (len(shape) - 1, len(shape) - 2) and given[-1:] == shape[-1:]:
        yield replace(
            found,
            evidence=("The input lacks the batch axis.",),
            fix=case.code("x = np.expand_dims(x, 0)  # your input"),
        )
    elif not told:
        yield replace(found, fix=case.code(f"x = tf.reshape(tf.cast(x, {dtype!r}), {[-1, *shape[1:]]})  # your input"))
    else:
        yield replace(found, evidence=(f"It was given ({told}).",))


def index_too_large(case: Case) -> Iterator[Explanation]:
    told = case.error.details("index-too-large")
    tables = [t for t in case.saved.weights if told and len(t.shape) == 2 and t.shape[0] == int(told["size"])]
    if tables:
        table = next((one for one in tables if one.purpose == "embedding"), tables[0])
        yield Explanation(
            codes.INPUT_DIFFERS,
            f"The program looks up row {told['index']} of {table.label}, which has {told['size']}.",
            ("So its tokenizer or vocabulary is not the one that the model was trained with.",),
            "Use the vocabulary that was saved in training, not one that is fitted again.",
            subjects=(table.name,),
        )


def table_not_ready(case: Case) -> Iterator[Explanation]:
    graph = case.artifact.graph
    if not case.error.has("table-not-ready") or graph is None:
        return
    fillers = [
        node.name for node in graph.nodes.values() if node.op.startswith(("InitializeTable", "LookupTableImport"))
    ]
    fillers = [name for name in fillers if not name.startswith("save")]
    if fillers and not case.artifact.format.is_saved_model:
        headline = "A lookup table is filled by its initializer, not by the restore, and the program did not run that."
        yield Explanation(
            codes.NOT_RESTORED, headline, (), case.code(f"sess.run({fillers!r})"), subjects=tuple(fillers)
        )
    else:
        headline = "The model was exported without the initializer of a lookup table."
        fix = "Export it again with tables_initializer() as its main op, or with the table among the outputs to freeze."
        yield Explanation(codes.NOT_RESTORED, headline, (), fix, subjects=(case.path,))


def uninitialized(case: Case) -> Iterator[Explanation]:
    name, artifact = case.error.details("uninitialized").get("name"), case.artifact
    if not name:
        return
    if artifact.format.is_graph_only:
        yield _not_frozen(case, name)
    elif artifact.format.is_saved_model and case.saved.graph:
        yield _untracked(case, name)
    elif name in case.saved.own_names.values():
        headline = f"The checkpoint has {name}, but the program did not restore it in the session that runs the model."
        yield Explanation(codes.NOT_RESTORED, headline, (), load_code(case), subjects=(name,))
    else:
        headline = f"The checkpoint does not hold {name}, and nothing initialized it."
        fix = case.code(
            "empty = {name.decode() for name in sess.run(v1.report_uninitialized_variables())}",
            "every = v1.global_variables() + v1.local_variables()",
            "sess.run([v.initializer for v in every if v.op.name in empty])",
        )
        yield Explanation(codes.NOT_IN_CHECKPOINT, headline, (), fix, subjects=(name,))


def _not_frozen(case: Case, name: str) -> Explanation:
    from ckptscope.readers.discover import discover

    found = Explanation(
        codes.NO_WEIGHTS,
        f"{case.path} is a graph that was never frozen, so it has no value for {name}.",
        fix="Find the checkpoint that was saved with it, and freeze that with ckptscope convert --to frozen.",
        subjects=(name,),
    )
    for checkpoint in discover(case.artifact.location.folder).checkpoints[-1:]:
        output = wording.output_beside(case.path, "frozen").removesuffix("txt").replace(".meta", ".pb")
        command = wording.command("convert", checkpoint.path, "--to", "frozen", "-o", output)
        if case.rehearse(command):
            then = case.code(*snippets.import_graph(None, output))
            return replace(found, evidence=(f"The values are in {checkpoint.path}.",), fix=command, then=then)
    return found


def _untracked(case: Case, name: str) -> Explanation:
    """Keras 3's variables are no `tf.Variable`s, and `tf.saved_model.save` stores copies of them."""
    output = wording.output_beside(case.path, "served")
    found = Explanation(
        codes.VARIABLE_LEFT_EMPTY,
        f"The signature reads a variable {name} that the SavedModel's restore never fills.",
        ("tf.saved_model.save does that to a Keras 3 model. Only loaders with a session, such as Serving, fail.",),
        "Export the Keras model again with model.export(path).",
        subjects=(name,),
    )
    command = wording.command("convert", case.path, "--to", "saved-model", "-o", output)
    then = case.code(*snippets.load_in_session(output, ["serve"]))
    return found if not case.rehearse(command) else replace(found, fix=command, then=then)
