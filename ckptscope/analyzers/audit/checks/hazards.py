"""Whatever would run code, touch files or reach the network. It is only ever looked at."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.side import Side
from ckptscope.formats.schema import Message
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, attribute, node_name
from ckptscope.model.keras import settings

_TRUST = "Load it only if you trust where it came from."
_SAVER_OPS = re.compile(r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints")
# By finding code: what the ops do, and their names.
_EFFECTS = {
    "runs-code": ("calls Python", r"PyFunc(Stateless)?|EagerPyFunc"),
    "writes-files": (
        "writes files",
        r"WriteFile|Save(V2|Slices)?|MergeV2Checkpoints|SaveDataset(V2)?|(Experimental)?DatasetToTFRecord|"
        r"SnapshotDataset(V2)?|CreateSummary(File|Db)Writer|PrintV2",
    ),
    "uses-network": (
        "contacts other machines",
        r"(Try)?Rpc(Call|Client|Server)?|DataServiceDataset(V\d)?|RegisterDataset(V2)?|Debug(Identity(V\d)?|NanCount|NumericSummary)",
    ),
    "reads-files": (
        "reads files",
        r"ReadFile|(Experimental)?MatchingFiles(Dataset)?|ImmutableConst|Restore(V2|Slice)?|LoadDataset|LoadAndRemapMatrix|"
        r"GenerateVocabRemapping|InitializeTableFromTextFile(V2)?|"
        r"(Experimental)?(TFRecord|TextLine|FixedLengthRecord|CSV|Sql|LMDB|WholeFile)(Dataset|Reader)(V2)?",
    ),
}
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_OWN_MODULES = ("keras", "tf_keras", "tensorflow", "builtins")
_LOADERS = {
    "TFSMLayer": "loads a SavedModel from a path",
    "KerasLayer": "loads a model from a path or a URL",
    "TorchModuleWrapper": "unpickles a PyTorch module",
}
_FILE_FUNCTIONS = ("get_file", "enable_unsafe_deserialization")


def _effect(op: str) -> str | None:
    return next((code for code, (_, pattern) in _EFFECTS.items() if re.fullmatch(pattern, op)), None)


def _is_armed(node: Message) -> bool:
    """Printing and debugging ops are harmless until they are given a destination."""
    if node.op == "PrintV2":
        stream = attribute(node, "output_stream")
        return stream is not None and bool(stream.s.startswith(b"file://"))
    urls = attribute(node, "debug_urls")
    return not node.op.startswith("Debug") or (urls is not None and bool(urls.list.s))


def _callees(node: Message) -> Iterator[str]:
    yield node.op
    for name in node.attr:
        value = node.attr[name]
        yield from (function.name for function in (value.func, *value.list.func))


def _reached(graph: Graph, roots: Iterable[str], functions: Iterable[str] = ()) -> set[tuple[str | None, str]]:
    """The nodes, each with its function, that running `roots` or calling `functions` may run."""
    seen: set[tuple[str | None, str]] = set()
    called = graph.functions.keys() & functions
    work: list[tuple[str | None, Message]] = [
        (name, node) for name in called for node in graph.functions[name].node_def
    ]
    work += [(None, graph.nodes[name]) for name in map(node_name, roots) if name in graph.nodes]
    while work:
        function, node = work.pop()
        if (function, node.name) in seen:
            continue
        seen.add((function, node.name))
        if function is None:
            work += [(None, graph.nodes[name]) for name in map(node_name, node.input) if name in graph.nodes]
        for name in _callees(node) if graph.functions else ():
            if name in graph.functions and name not in called:
                called.add(name)
                work += [(name, inner) for inner in graph.functions[name].node_def]
    return seen


def _init_roots(graph: Graph) -> list[str]:
    roots = [name for key in _INIT_COLLECTIONS for name in graph.collected_nodes(key)]
    if graph.meta and "__saved_model_init_op" in graph.meta.signature_def:
        roots += [output.name for output in graph.meta.signature_def["__saved_model_init_op"].outputs.values()]
    return roots


def _in_graph(graph: Graph) -> Iterator[tuple[str, bool, str, str]]:
    """The code, whether loading is enough to set it off, the op and the node."""
    effects: dict[str, str | None] = {}
    suspects = [
        (function, node, code)
        for function, node in graph.iter_nodes()
        if (code := effects[node.op] if node.op in effects else effects.setdefault(node.op, _effect(node.op)))
        and _is_armed(node)
    ]
    if not suspects:
        return
    saver = graph.meta.saver_def if graph.meta else None
    initializing = _reached(graph, _init_roots(graph))
    restoring = _reached(graph, [saver.restore_op_name] if saver else [])
    outputs = (output.name for signature in graph.signatures.values() for output in signature.outputs.values())
    serving = _reached(graph, outputs, graph.meta.object_graph_def.concrete_functions if graph.meta else ())
    for function, node, code in suspects:
        place = function, node.name
        on_load = place in initializing or place in restoring
        # A saver's ops are in every graph, and harmless as long as only saving and restoring lead to them.
        is_astray = place in initializing or place in serving or (place in restoring and code == "writes-files")
        if is_astray or not _SAVER_OPS.fullmatch(node.op):
            yield code, on_load, node.op, f"{node.name}@{function}" if function else node.name


def graph_effects(artifact: Artifact, saved: Side) -> Iterator[Cause]:
    found: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for graph in artifact.graphs:
        for code, on_load, op, node in _in_graph(graph):
            found[code, on_load][node] = op
    for (code, on_load), nodes in found.items():
        sentence = f"{'As it loads' if on_load else 'When it runs'}, the graph {_EFFECTS[code][0]}."
        evidence = f"It has {wording.listed(dict.fromkeys(nodes.values()))} at {wording.listed(nodes, 2)}."
        if code == "reads-files":
            # Vocabularies and input pipelines do so all the time.
            yield Cause(code, "", f"{sentence} {evidence}", tuple(nodes), severity="note")
        else:
            yield Cause(code, sentence, evidence, tuple(nodes), _TRUST)


def _in_config(value: Any, owner: str) -> Iterator[tuple[str, str, str]]:
    """The code, what happens and the layer."""
    if isinstance(value, dict):
        kind, own = value.get("class_name"), settings(value)
        owner = own["name"] if isinstance(own.get("name"), str) else owner
        module = value.get("module")
        if (
            kind == "__lambda__"
            or "lambda" in (value.get("function_type"), value.get("output_shape_type"))
            or (kind == "Lambda" and isinstance(own.get("function"), list))
        ):
            yield "runs-code", "holds Python bytecode", owner
        elif isinstance(kind, str) and kind in _LOADERS:
            yield "runs-code", _LOADERS[kind], owner
        elif (
            isinstance(module, str)
            and module.partition(".")[0] not in _OWN_MODULES
            and value.get("function_type") != "function"
        ):
            yield "runs-code", f"names the module {module[:80]}, which Keras may import", owner
        elif kind == "function" and value.get("config") in _FILE_FUNCTIONS:
            yield "runs-code", f"calls {value['config']}", owner
        if isinstance(vocabulary := own.get("vocabulary"), str):
            yield "reads-files", f"reads its vocabulary from {vocabulary[:120]}", owner
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _in_config(inner, owner)


def keras_effects(artifact: Artifact, saved: Side) -> Iterator[Cause]:
    keras = artifact.keras
    configs = [keras.config, keras.training_config, *(stored.metadata for stored in keras.objects)] if keras else []
    found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for code, what, owner in _in_config(configs, "the model"):
        found[code, what][owner] = None
    for (code, what), owners in found.items():
        detail = f"That is in {wording.listed(owners)}. load_model acts on it; load_weights does not."
        yield Cause(
            code,
            f"Its config {what}.",
            detail,
            tuple(owners),
            f"{_TRUST} Or build the model from code and call load_weights.",
        )
