"""Sets two models up to run alike: which inputs take the same array, and which outputs belong together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ckptscope.analyzers.diff.compare import Comparison, compare
from ckptscope.analyzers.diff.nodes import GraphComparison
from ckptscope.analyzers.diff.pairing import Pairing
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.errors import UnsupportedError
from ckptscope.graphs.interface import find_interface
from ckptscope.live.feeds import Input, inputs_for, make_up_arrays, match_arrays
from ckptscope.live.process import Worker, local_path
from ckptscope.live.running import GraphRun
from ckptscope.live.taps import Probe, Tap, find_tap
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, node_name
from ckptscope.readers.opening import open_path

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Matchup:
    comparison: Comparison  # of the graphs that run
    nodes: GraphComparison
    a: GraphRun
    b: GraphRun
    outputs: dict[str, tuple[Tap, Tap]]
    can_share_weights: bool
    shares_weights: bool


def check_runnable(artifact: Artifact) -> None:
    local_path(artifact.path)
    if not artifact.graphs and not (artifact.keras and artifact.keras.config):
        raise UnsupportedError(artifact.path, "holds no graph and no Keras model, so --live has nothing to run")


def _traced(
    worker: Worker, artifact: Artifact, letter: str, weights: Artifact | None
) -> tuple[Artifact, dict[str, str]]:
    """A Keras file as a frozen graph, with its outputs. Anything else stays as it is."""
    if artifact.graphs:
        return artifact, {}
    path, source = str(worker.scratch / f"{letter}.pb"), weights and local_path(weights.path)
    reply = worker.do(artifact.path, "freeze_keras", path=local_path(artifact.path), weights=source, output=path)
    return open_path(path), {str(position): name for position, name in enumerate(reply["outputs"])}


def _outputs(graph: Graph, other: Graph) -> dict[str, str]:
    """Those of the default signature, else of one that both have, else the inferred ones."""
    others = other.signatures
    chosen = min(graph.signatures, key=lambda name: (name not in others, name != "serving_default"), default=None)
    return dict(find_interface(graph, graph.file.file.path, chosen).outputs)


def _feeds_of_b(
    inputs_a: list[Input], inputs_b: list[Input], feeds: dict[str, NDArray[Any]], partners: dict[str, str], path: str
) -> dict[str, NDArray[Any]]:
    pairing = Pairing([found for found in inputs_a if found.node in feeds], inputs_b)
    pairing.match(lambda found: (found.names[0], found.is_required))
    pairing.match(lambda found: partners.get(found.node), lambda found: found.node)
    pairing.match(lambda found: found.is_required or None)
    return match_arrays(inputs_b, {y.node: feeds[x.node] for x, y in pairing.pairs.items()}, path)


def match_up(worker: Worker, found: Comparison, arrays: dict[str, NDArray[Any]] | None, path: str | None) -> Matchup:
    tensors, are_traced = found.tensors, not (found.a.graphs or found.b.graphs)
    are_restored = bool(found.graphs) and all(one.format.holds_variables and one.tensors for one in (found.a, found.b))
    fits = tensors is not None and all(
        t.change == "values" or (are_traced and t.change == "name") for t in tensors.changes
    )
    can_share = fits and (are_traced or are_restored)
    shares = can_share and found.structure_only
    if found.structure_only and not shares:
        found.unchecked.append("a run of B on A's weights, which do not fit it or are constants; each ran on its own")
    (a, outputs_a), (b, outputs_b) = (
        _traced(worker, found.a, "a", None),
        _traced(worker, found.b, "b", found.a if shares else None),
    )
    # A change outside the scope can still explain a divergence inside it.
    running = found
    if not found.graphs or found.scope.names:
        running = compare(a, b, Scope(()), found.tolerance, found.structure_only)
        running.scope = found.scope
    graph_a, graph_b, nodes = running.graphs[0]
    partners = nodes.node_pairs[None, None]
    outputs_a, outputs_b = outputs_a or _outputs(graph_a, graph_b), outputs_b or _outputs(graph_b, graph_a)
    pairing = Pairing(outputs_a, outputs_b)
    pairing.match(lambda key: key)
    pairing.match(lambda key: partners.get(node_name(outputs_a[key])), lambda key: node_name(outputs_b[key]))
    pairing.match(lambda key: True)
    taps = {
        x: (tap_a, tap_b)
        for x, y in pairing.pairs.items()
        if (tap_a := find_tap(graph_a, Probe(None, outputs_a[x]))) and tap_a.output.can_be_tapped
        if (tap_b := find_tap(graph_b, Probe(None, outputs_b[y]))) and tap_b.output.can_be_tapped
    }
    if not taps:
        raise UnsupportedError(found.a.path, f"has no output that {found.b.path} has too, so --live has nothing to run")
    targets_a, targets_b = ([pair[side].output.tensor for pair in taps.values()] for side in (0, 1))
    inputs_a, inputs_b = inputs_for(graph_a, targets_a), inputs_for(graph_b, targets_b)
    feeds = match_arrays(inputs_a, make_up_arrays(inputs_a, found.a.path) if arrays is None else arrays, path or "")
    run_b = GraphRun(
        b,
        graph_b,
        targets_b,
        _feeds_of_b(inputs_a, inputs_b, feeds, partners, path or found.b.path),
        a if shares else b,
    )
    return Matchup(running, nodes, GraphRun(a, graph_a, targets_a, feeds, a), run_b, taps, can_share, shares)
