"""Which release wrote an artifact: the stored version, or else bounds from what the file holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.keras.description import Layer
from ckptscope.keras.embedded import config_keys, embedded_layer
from ckptscope.keras.reading import read_model
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.model.keras import settings
from ckptscope.releases import KERAS_3, Release, all_kerases, all_tensorflows, tensorflow_releases

_MOST_CONFIGS = 500
_EMBEDS_CONFIGS = Release(1, 9), Release(1, 13)
_MARKS_VALUES = Release(2, 7), Release(2, 8)  # the last without `has_checkpoint_values`, and the first with it
_FIRST_WITH_POSITIONAL_WEIGHTS = Release(2, 11)
_KERAS_2_WRITERS: dict[str, tuple[Release | None, Release]] = {
    "2.1.6-tf": (Release(1, 9), Release(1, 12)),
    "2.2.4-tf": (Release(1, 13), Release(2, 1)),
    "2.3.0-tf": (Release(2, 1), Release(2, 2)),
    "2.4.0": (Release(2, 3), Release(2, 4)),
}
_FIRST_KERAS_IN_STEP = Release(2, 5)
_NEWEST_OLD_DTYPE = NUMBERS["uint64"]


@dataclass(frozen=True)
class Writer:
    phrase: str
    """Such as `TensorFlow 1.13.1`, `TensorFlow 2.3 or 2.4`, `Keras 3.3.3` or `an unknown release`."""
    oldest: str | None = None
    """The oldest TensorFlow release that can have written it; None where nothing sets a limit."""
    newest: str | None = None
    keras: str | None = None
    """The stored version of Keras."""
    evidence: tuple[str, ...] = ()


class _Bound(NamedTuple):
    oldest: Release | None
    newest: Release | None
    evidence: str


def bound_writer(artifact: Artifact) -> Writer:
    """Reads no values but small layer configs, and no release table where the file stores its version."""
    keras = artifact.keras.version if artifact.keras else None
    stored = artifact.graphs[0].tensorflow_version if artifact.graphs else None
    if release := Release.of(stored):
        return Writer(f"TensorFlow {stored}", str(release), str(release), keras, ("the graph stores the version",))
    if (keras_release := Release.of(keras)) and not (keras and _keras_2_bound(keras)):
        what = "Keras" if keras_release >= KERAS_3 else "standalone Keras"
        return Writer(f"{what} {keras}", keras=keras, evidence=("the file stores the version of Keras",))
    bounds = _consistent(_bounds(artifact))
    oldest, newest = _limits(bounds)
    if oldest and newest and oldest < newest:
        embedded = (embedded_layer(artifact.tensors.get(key)) for key in islice(config_keys(artifact), _MOST_CONFIGS))
        roots = [read_model(artifact.keras, artifact.path)] if artifact.keras else embedded
        bounds += _argument_bound(filter(None, roots), oldest, newest)
        oldest, newest = _limits(bounds)
    evidence = tuple(bound.evidence for bound in bounds)
    return Writer(_phrase(oldest, newest), oldest and str(oldest), newest and str(newest), keras, evidence)


def stated_writer(release: Release, found: Writer) -> Writer:
    return Writer(f"TensorFlow {release}", str(release), str(release), found.keras, ("stated with --source-tf",))


def _limits(bounds: list[_Bound]) -> tuple[Release | None, Release | None]:
    oldest, newest = (b.oldest for b in bounds if b.oldest), (b.newest for b in bounds if b.newest)
    return max(oldest, default=None), min(newest, default=None)


def _consistent(bounds: Iterable[_Bound]) -> list[_Bound]:
    """Those that narrow the range. Tools edit files, so one that contradicts an earlier one is passed over."""
    kept: list[_Bound] = []
    for bound in bounds:
        oldest, newest = limits = _limits([*kept, bound])
        if limits != _limits(kept) and not (oldest and newest and oldest > newest):
            kept.append(bound)
    return kept


def _phrase(oldest: Release | None, newest: Release | None) -> str:
    if not oldest:
        return f"TensorFlow {newest} or earlier" if newest else "an unknown release"
    if not newest:
        return f"TensorFlow {oldest} or later"
    if oldest == newest:
        return f"TensorFlow {oldest}"
    are_neighbours = not any(oldest < release < newest for release in tensorflow_releases())
    return f"TensorFlow {oldest} {'or' if are_neighbours else 'to'} {newest}"


def _bounds(artifact: Artifact) -> Iterator[_Bound]:
    """The surest first."""
    if keras := artifact.keras:
        if bound := _keras_2_bound(keras.version or ""):
            yield bound
        elif keras.layout == "positional":
            yield _Bound(_FIRST_WITH_POSITIONAL_WEIGHTS, None, "the weights are stored by position")
    if graph := artifact.graph:
        yield from _op_bound(graph)
        yield from _stamp_bound(graph.graph_def.versions.producer)
    if artifact.object_graph and artifact.object_graph.proto.nodes:
        if any(node.HasField("has_checkpoint_values") for node in artifact.object_graph.proto.nodes):
            yield _Bound(_MARKS_VALUES[1], None, "the object graph has the field has_checkpoint_values")
        elif any(config_keys(artifact)):
            yield _Bound(*_EMBEDS_CONFIGS, "the checkpoint holds OBJECT_CONFIG_JSON entries")
        else:
            yield _Bound(None, _MARKS_VALUES[0], "the object graph lacks the field has_checkpoint_values")
    if artifact.format.is_checkpoint and artifact.format.store == "bundle":
        for dtype in sorted({tensor.dtype for tensor in artifact.tensors.values()}):
            if (number := NUMBERS.get(dtype, 0)) > _NEWEST_OLD_DTYPE:
                first = next((known.release for known in all_tensorflows() if number in known.dtypes), None)
                yield _Bound(first, None, f"it holds {dtype} tensors")


def _keras_2_bound(version: str) -> _Bound | None:
    """None for a Keras that is not tied to a TensorFlow release."""
    release, evidence = Release.of(version), f"the file stores the Keras version {version}"
    if version in _KERAS_2_WRITERS:
        return _Bound(*_KERAS_2_WRITERS[version], evidence)
    if release and _FIRST_KERAS_IN_STEP <= release < KERAS_3:
        return _Bound(release, release, evidence)
    return _Bound(None, Release(1, 8), evidence) if version.endswith("-tf") else None


def _stamp_bound(stamp: int) -> Iterator[_Bound]:
    if stamp <= 0:  # freezing drops it
        return
    known, evidence = all_tensorflows(), f"the graph is stamped with GraphDef version {stamp}"
    same = [tensorflow.release for tensorflow in known if tensorflow.graph_def_version == stamp]
    below = [tensorflow.release for tensorflow in known if tensorflow.graph_def_version < stamp]
    above = [tensorflow.release for tensorflow in known if tensorflow.graph_def_version > stamp]
    # Releases beyond the tables can share a stamp with their first or last. A nightly lies between two releases.
    ends = same or [*below[-1:], *above[:1]]
    yield _Bound(min(ends) if below else None, max(ends) if above else None, evidence)


def _op_bound(graph: Graph) -> Iterator[_Bound]:
    """The youngest op or attribute. One in the first release of the tables, or in none, says nothing."""
    used: dict[str, set[str]] = {}
    for _, node in graph.iter_nodes():
        used.setdefault(node.op, set()).update(node.attr)
    firsts = []
    for op, attributes in used.items():
        history = [(known.release, definition) for known in all_tensorflows() if (definition := known.op(op))]
        if not history or any(known.contrib_package(op) for known in all_tensorflows()):
            continue
        firsts.append((history[0][0], f"the op {op}"))
        for name in attributes:
            since = next((release for release, definition in history if name in definition.attrs), None)
            firsts += [(since, f"the attribute {name} of {op}")] if since and since > history[0][0] else []
    if firsts and (youngest := max(firsts))[0] > tensorflow_releases()[0]:
        yield _Bound(youngest[0], None, f"the graph uses {youngest[1]}, which came in {youngest[0]}")


def _argument_bound(roots: Iterable[Layer], oldest: Release, newest: Release) -> list[_Bound]:
    """The youngest argument of a layer, among the releases that are still possible."""
    candidates = [keras for keras in all_kerases() if oldest <= keras.release <= newest]
    layers = (layer for root in roots for layer in root.walk())
    firsts = []
    for name, argument in {(layer.kind, key) for layer in layers for key in settings(layer.stored or {})}:
        classes = [(keras.release, known) for keras in candidates if (known := keras.find_class("layer", name))]
        since = next((release for release, known in classes if known.takes(argument)), None)
        if since and since > oldest == classes[0][0]:
            firsts.append((since, f"a {name} has the argument {argument}, which came in {since}"))
    return [_Bound(max(firsts)[0], None, max(firsts)[1])] if firsts else []
