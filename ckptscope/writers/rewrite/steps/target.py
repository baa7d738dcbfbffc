"""`--target-tf X.Y`: the same model in the words that another release knows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.keras_names import mention_blockers
from ckptscope.analyzers.compat.keras_saved import SavedKeras, saved_keras
from ckptscope.analyzers.compat.registry import INERT_ATTRIBUTES
from ckptscope.findings import codes
from ckptscope.formats.schema import Message
from ckptscope.keras import editing
from ckptscope.keras.advice import convert_command
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.mentions import mentions_of, training_mentions
from ckptscope.keras.reading import read_layer, read_training
from ckptscope.model import wording
from ckptscope.model.graph import Graph, data_inputs
from ckptscope.model.keras import Config, KerasModel, settings
from ckptscope.releases import Keras, OpDef, Release, TensorFlow, keras_of_tensorflow, newest_op, tensorflow
from ckptscope.writers.rewrite import judging
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import keras_metadata
from ckptscope.writers.rewrite.editing.lowering import AVERAGE_FACTOR, LOWERINGS, leaks_by_maximum, unfuse_average
from ckptscope.writers.rewrite.editing.scope import Scope, scopes, setting

_FIRST_WITH_H5PY_3 = Release(2, 5)
_FIRST_TO_TRAIN_ADD_V2 = Release(1, 15)  # the op is far older than its gradient
_SCALAR_FIELDS = {"bool": "b", "int": "i", "float": "f", "type": "type"}
# A text graph does not parse with a field that the reader's schema lacks.
_NODE_FIELDS = {"experimental_debug_info": Release(1, 13), "experimental_type": Release(2, 7)}

Done = dict[str, list[str]]  # the nodes, by what was done to them


def retarget(draft: Draft, release: Release) -> None:
    known = tensorflow(release)
    assert known
    for graph in draft.graphs:
        _retarget_graph(draft, graph, known)
    _retarget_keras(draft, release)
    writer = Release.of(draft.artifact.producer)
    if draft.artifact.kind == "keras_h5" and writer and release < _FIRST_WITH_H5PY_3 <= writer:
        draft.keras.ascii_attributes = True
        draft.record("target-tf", "Store the HDF5 attributes as bytes, which Keras expected before 2.5.")
    _require_no_blocker(draft, release)


def _retarget_graph(draft: Draft, graph: Graph, known: TensorFlow) -> None:
    lowered: Done = defaultdict(list)
    stripped: Done = defaultdict(list)
    added: Done = defaultdict(list)
    listed = {
        op.name: OpDef.from_message(op) for op in (graph.meta.meta_info_def.stripped_op_list.op if graph.meta else ())
    }
    for scope in scopes(graph):
        _lower(scope, known, lowered)
        for node in scope.nodes.values():
            if definition := known.op(node.op):
                for name in _strip(node, definition, listed.get(node.op)):
                    stripped[f"{node.op}.{name}"].append(scope.label(node.name))
                for name in _spell_out(node, definition):
                    added[f"{node.op}.{name}"].append(scope.label(node.name))
            for name, first in _NODE_FIELDS.items() if graph.file.is_text else ():
                if known.release < first and node.HasField(name):  # type: ignore[arg-type]
                    node.ClearField(name)
                    stripped[name].append(scope.label(node.name))
    for done, description in (
        (lowered, "Replace with older ops: {}."),
        (stripped, "Strip attributes that have no effect: {}."),
        (added, "Spell out defaults: {}."),
    ):
        nodes = (node for nodes in done.values() for node in nodes)
        draft.record_graph_edit("target-tf", description.format(wording.listed(sorted(done), 5)), nodes)


def _is_complete(node: Message) -> bool:
    """A malformed node is left for `compat` to find."""
    definition = newest_op(node.op)
    if definition is None:
        return False
    single = sum(not (argument.type_list_attr or argument.number_attr) for argument in definition.inputs)
    required = (name for name, attr in definition.attrs.items() if attr.default is None)
    return len(data_inputs(node)) >= single and all(name in node.attr for name in required)


def _lower(scope: Scope, known: TensorFlow, lowered: Done) -> None:
    with scope.editing():
        for node in scope.with_op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
            oldest = known.op("FusedBatchNorm")
            if AVERAGE_FACTOR in node.attr and oldest and AVERAGE_FACTOR not in oldest.attrs and _is_complete(node):
                lowered[f"{node.op}.{AVERAGE_FACTOR}"].append(scope.label(node.name))
                unfuse_average(scope, node)
    with scope.editing():
        for node in scope.with_op(*LOWERINGS):
            first = node.op
            while node.op in LOWERINGS and not _runs(scope, node, known) and _is_complete(node):
                if not LOWERINGS[node.op](scope, node):
                    break
            if node.op != first:
                lowered[first].append(scope.label(node.name))


def _runs(scope: Scope, node: Message, known: TensorFlow) -> bool:
    """Whether the release has the op, and means by it what the writer did."""
    versions = scope.graph.graph_def.versions.producer, known.graph_def_version
    if node.op == "LeakyRelu" and float(setting(node, "alpha")) > 1 and len(set(map(leaks_by_maximum, versions))) > 1:
        return False
    if node.op == "AddV2":
        return known.release >= _FIRST_TO_TRAIN_ADD_V2
    return known.op(node.op) is not None and node.op not in known.ops_missing_in_python


def _strip(node: Message, definition: OpDef, writers: OpDef | None) -> list[str]:
    """An attribute that is set and matters stays, and `compat` then finds it."""
    stripped = []
    for name in sorted(node.attr):
        if name not in definition.attrs and not name.startswith("_"):
            attr = next((op.attrs[name] for op in (writers, newest_op(node.op)) if op and name in op.attrs), None)
            if name in INERT_ATTRIBUTES or (attr and attr.is_default(node.attr[name])):
                del node.attr[name]
                stripped.append(name)
    return stripped


def _spell_out(node: Message, definition: OpDef) -> list[str]:
    """A writer can leave out a default that an older release does not have yet."""
    added, newest = [], newest_op(node.op)
    for name, attr in definition.attrs.items():
        if attr.default is None and name not in node.attr and newest and name in newest.attrs:
            default: Any = newest.attrs[name].default
            if default is not None and attr.type in _SCALAR_FIELDS:
                setattr(node.attr[name], _SCALAR_FIELDS[attr.type], float(default) if attr.type == "float" else default)
            elif default == []:
                node.attr[name].list.SetInParent()
            else:
                continue
            added.append(name)
    return added


def _retarget_keras(draft: Draft, release: Release) -> None:
    keras, saved = keras_of_tensorflow(release), saved_keras(draft.artifact)
    if keras is None or saved is None:
        return
    respelled: list[str] = []
    stripped: list[str] = []

    def clean(config: Config | None, training: Config | None) -> None:
        if saved.container == "hdf5" and config:
            try:
                respelled.extend(editing.respell(config, keras, saved.is_keras_3))
            except NoExactFormError as layer:
                message = f"Keras 3 stores the call of the layer {layer} in a form that has no sure match in Keras 2."
                fix = _conversion(draft, release) or "Build the model from code, and call load_weights."
                raise Refusal(codes.BLOCKER_REMAINS, message, [str(layer)], fix) from None
        if not saved.names_by_path:
            respelled.extend(editing.complete_training(training, keras))
        stripped.extend(_strip_arguments(config, training, keras, saved))

    if draft.is_keras_file:
        clean(draft.keras.config, draft.keras.training_config)
    else:
        keras_metadata.edit(draft, lambda m: clean(m, t if isinstance(t := m.get("training_config"), dict) else None))
    for done, description in (
        (respelled, f"Respell the config for {keras}"),
        (stripped, f"Strip arguments that have no effect and that {keras} lacks"),
    ):
        if names := sorted(set(done)):
            draft.record("target-tf", f"{description}.", names)


def _strip_arguments(config: Config | None, training: Config | None, keras: Keras, saved: SavedKeras) -> Iterator[str]:
    """Removes the arguments that `keras` lacks and that have no effect. Yields them."""
    layers = mentions_of(read_layer(config, saved.generation, saved.artifact.path)) if config else ()
    for mention in [*layers, *training_mentions(read_training(KerasModel("named", training_config=training)))]:
        for blocker in mention_blockers(mention, saved, keras):
            if blocker.code == codes.UNKNOWN_ARGUMENT and blocker.rewrite and mention.component:
                settings(mention.component.stored or {}).pop(blocker.attribute or "", None)
                yield blocker.subject


def _conversion(draft: Draft, release: Release) -> str | None:
    keras = keras_of_tensorflow(release)
    return convert_command(draft.artifact, keras, release) if keras and draft.artifact.keras else None


def _needs_gpu(blocker: Blocker) -> bool:
    return blocker.rewrite == "--cpu" or (blocker.op or "").startswith(judging.GPU_ONLY)


def _require_no_blocker(draft: Draft, release: Release) -> None:
    found = judging.blockers(draft, release)
    draft.unchecked += [
        blocker.message for blocker in found if blocker.answer == "unknown" and blocker.code != codes.UNTESTED
    ]
    refusals = [blocker for blocker in found if blocker.answer == "no"]
    placement = [
        b for b in refusals if _needs_gpu(b) and b.code in (codes.DEVICE_PIN, codes.CHANNELS_FIRST, codes.NO_CPU_KERNEL)
    ]
    # A SavedModel is of use without Keras, and the user's own classes must be passed to any release.
    keras_only = [b for b in refusals if b.use == "keras" and b not in placement]
    keras_only = [b for b in keras_only if b.code == codes.CUSTOM_OBJECT or not draft.is_keras_file]
    if hard := [blocker for blocker in refusals if blocker not in placement and blocker not in keras_only]:
        is_optimizer = all(b.nodes == ("compile",) for b in hard)
        fix = "Add --drop optimizer, and compile the model after loading it." if is_optimizer else hard[0].way_out
        if not is_optimizer and all(blocker.use == "keras" for blocker in hard):
            fix = _conversion(draft, release) or fix
        message = f"TensorFlow {release} would still refuse it, or give other numbers. {judging.told(hard)}"
        raise Refusal(codes.BLOCKER_REMAINS, message, judging.subjects(hard), fix or None)
    if placement:
        message = f"The copy needs the devices that the original did. {judging.told(placement)}"
        draft.tell(
            codes.NEEDS_DEVICES, "warning", message, judging.subjects(placement), "To run it on a CPU, add --cpu."
        )
    if keras_only:
        message = f"The load_model of TensorFlow {release} will not take the copy as it is. {judging.told(keras_only)}"
        is_own = keras_only[0].code == codes.CUSTOM_OBJECT
        fix = (not is_own and _conversion(draft, release)) or keras_only[0].way_out
        draft.tell(codes.KERAS_CANNOT_LOAD, "warning", message, judging.subjects(keras_only), fix or None)
    if untested := [blocker for blocker in found if blocker.code == codes.UNTESTED]:
        message = f"The copy may not load in TensorFlow {release}. {judging.told(untested)}"
        fix = f"Run compat on the copy, with --live --live-tf {release}."
        draft.tell(codes.UNTESTED, "warning", message, judging.subjects(untested), fix)
