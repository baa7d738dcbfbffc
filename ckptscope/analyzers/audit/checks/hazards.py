"""Whatever would run code, touch files or reach the network. It is only ever looked at."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs import entry_points
from ckptscope.graphs.index import GraphIndex
from ckptscope.keras.effects import effects_in
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, attribute

_TRUST = "Load it only if you trust where it came from."
_SAVER_OPS = re.compile(r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints")
# By finding code: what the ops do, and their names.
_EFFECTS: dict[str, tuple[str, str]] = {
    codes.RUNS_CODE: ("calls Python", r"PyFunc(Stateless)?|EagerPyFunc"),
    codes.WRITES_FILES: (
        "writes files",
        r"WriteFile|Save(V2|Slices)?|MergeV2Checkpoints|SaveDataset(V2)?|(Experimental)?DatasetToTFRecord|"
        r"SnapshotDataset(V2)?|CreateSummary(File|Db)Writer|PrintV2",
    ),
    codes.USES_NETWORK: (
        "contacts other machines",
        r"(Try)?Rpc(Call|Client|Server)?|DataServiceDataset(V\d)?|RegisterDataset(V2)?|Debug(Identity(V\d)?|NanCount|NumericSummary)",
    ),
    codes.READS_FILES: (
        "reads files",
        r"ReadFile|(Experimental)?MatchingFiles(Dataset)?|ImmutableConst|Restore(V2|Slice)?|LoadDataset|LoadAndRemapMatrix|"
        r"GenerateVocabRemapping|InitializeTableFromTextFile(V2)?|"
        r"(Experimental)?(TFRecord|TextLine|FixedLengthRecord|CSV|Sql|LMDB|WholeFile)(Dataset|Reader)(V2)?",
    ),
}


@cache
def _effect(op: str) -> str | None:
    return next((code for code, (_, pattern) in _EFFECTS.items() if re.fullmatch(pattern, op)), None)


def _is_armed(node: NodeDef) -> bool:
    """Printing and debugging ops are harmless until they are given a destination."""
    if node.op == "PrintV2":
        stream = attribute(node, "output_stream")
        return stream is not None and bool(stream.s.startswith(b"file://"))
    urls = attribute(node, "debug_urls")
    return not node.op.startswith("Debug") or (urls is not None and bool(urls.list.s))


def _in_graph(graph: Graph) -> Iterator[tuple[str, bool, str, str]]:
    """The code, whether loading is enough to set it off, the op and the node."""
    suspects = [
        (function, node, code)
        for function, node in graph.iter_nodes()
        if (code := _effect(node.op)) and _is_armed(node)
    ]
    if not suspects:
        return
    index, methods = GraphIndex(graph), graph.meta.object_graph_def.concrete_functions if graph.meta else ()
    initializing = index.run_by(entry_points.init_nodes(graph))
    restoring = index.run_by(entry_points.restore_nodes(graph))
    serving = index.run_by(entry_points.output_nodes(graph), methods)
    for function, node, code in suspects:
        place = function, node.name
        on_load = place in initializing or place in restoring
        # A saver's ops are in every graph, and harmless as long as only saving and restoring lead to them.
        is_astray = place in initializing or place in serving or (place in restoring and code == codes.WRITES_FILES)
        if is_astray or not _SAVER_OPS.fullmatch(node.op):
            yield code, on_load, node.op, f"{node.name}@{function}" if function else node.name


def graph_effects(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    found: dict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for graph in artifact.graphs:
        for code, on_load, op, node in _in_graph(graph):
            found[code, on_load][node] = op
    for (code, on_load), nodes in found.items():
        sentence = f"{'As it loads' if on_load else 'When it runs'}, the graph {_EFFECTS[code][0]}."
        evidence = f"It has {wording.listed(dict.fromkeys(nodes.values()))} at {wording.listed(nodes, 2)}."
        if code == codes.READS_FILES:
            # Vocabularies and input pipelines do so all the time.
            yield Cause(code, "", f"{sentence} {evidence}", tuple(nodes), severity="note")
        else:
            yield Cause(code, sentence, evidence, tuple(nodes), _TRUST)


def keras_effects(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    keras = artifact.keras
    configs = [keras.config, keras.training_config, *(stored.metadata for stored in keras.objects)] if keras else []
    found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for code, what, owner in effects_in(configs, "the model"):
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
