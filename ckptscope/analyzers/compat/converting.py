"""Whether the converter to TFLite or to TF.js takes a model, from what the real ones did with each construct."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Answer, Blocker, Use, merged, verdict
from ckptscope.analyzers.compat.constructs import (
    CHANNELS_FIRST,
    DYNAMIC,
    Construct,
    graph_constructs,
    keras_constructs,
)
from ckptscope.analyzers.compat.findings import blocker_findings
from ckptscope.analyzers.compat.result import Compatibility, Consumer, Verdicts
from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.findings import codes
from ckptscope.graphs.interface import find_interface
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.reading import read_model
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.fix import PythonCode
from ckptscope.releases.converters import Outcome, converter_tables

TARGETS = {"tflite": "TFLite", "tfjs": "TF.js"}
_DEBUG_OPS = ("Assert", "CheckNumerics", "Print")  # which the TF.js converter strips
_UNCHECKED = (
    "the ranks, sizes and rarer settings of each op, and whether the port computes the same; diff checks its weights"
)


def _outcome(construct: Construct, table: Mapping[str, Outcome], target: str, use: Use) -> Outcome | None:
    if target == "tfjs" and use == "graph":  # the converter's own list, which goes by the op alone
        return "yes" if construct.name in (*_DEBUG_OPS, "XLA function") else table.get(construct.name, "no")
    if found := table.get(construct.key):
        return found if found == "yes" or not construct.is_constant else None
    seen = {outcome for key, outcome in table.items() if key.partition(" ")[0] == construct.name}
    return seen.pop() if use == "graph" and len(seen) == 1 and "yes" not in seen and not construct.is_constant else None


def _loading(artifact: Artifact, model: Layer) -> tuple[str, str]:
    package = "keras" if model.generation == 3 else "tf_keras as keras"
    return f"import {package}", f"model = keras.models.load_model({artifact.path!r}, compile=False)"


def _with_flex(artifact: Artifact, model: Layer | None) -> str:
    if not model and not artifact.format.is_saved_model:
        return "Add tf.lite.OpsSet.SELECT_TF_OPS to the converter's target_spec.supported_ops."
    start = "from_keras_model(model)" if model else f"from_saved_model({artifact.location.folder!r})"
    return PythonCode(
        "import tensorflow as tf",
        *(_loading(artifact, model) if model else ()),
        f"converter = tf.lite.TFLiteConverter.{start}",
        "converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]",
        "converter._experimental_lower_tensor_list_ops = False",
        "open('model.tflite', 'xb').write(converter.convert())  # the app must link the Select TF ops library",
    )


def _in_float32(artifact: Artifact, model: Layer | None, policy: str) -> str:
    if not model:
        return "Build the model under the float32 policy, load its weights, and export that."
    return PythonCode(
        *_loading(artifact, model),
        f"plain = keras.models.model_from_json(model.to_json().replace({json.dumps(policy)!r}, '\"float32\"'))",
        "plain.set_weights(model.get_weights())",
        f"plain.save({wording.output_beside(artifact.path, 'float32')!r})",
    )


def _refusal(artifact: Artifact, model: Layer | None, construct: Construct, outcome: Outcome, target: str) -> Blocker:
    name, traits = construct.name, construct.traits
    what = f"{name} in {wording.listed(traits)}" if traits and not model else construct.key

    def blocker(code: str, message: str, way_out: str, rewrite: str | None = None) -> Blocker:
        return Blocker(code, "no", message, way_out, name, " ".join(traits) or None, rewrite=rewrite)

    if name == "InputLayer":
        copy = wording.output_beside(artifact.path, "keras2").rpartition(".")[0] + ".h5"
        fix = wording.command("convert", artifact.path, "--to", "keras2", "-o", copy)
        return blocker(codes.CONVERTER_CONFIG, "TF.js does not load the config that Keras 3 writes.", fix)
    if name == "policy" or (target == "tflite" and any("float16" in trait for trait in traits)):
        message = f"{TARGETS[target]} does not compute in {traits[0]}."
        return blocker(codes.CONVERTER_DTYPE, message, _in_float32(artifact, model, traits[0]))
    if CHANNELS_FIRST in traits and (model or target == "tflite"):
        way_out = "Build the layer with data_format='channels_last', and permute the input."
        message = f"{TARGETS[target]} does not take {name} with its channels first."
        return blocker(codes.CONVERTER_LAYOUT, message, way_out, None if model else "--cpu")
    if outcome == "flex":
        message = f"TFLite has no builtin op for {what}."
        if DYNAMIC in traits:
            message = (
                f"TFLite's builtin ops run {name if model else 'a loop'} only where every size of the input is fixed."
            )
        return blocker(codes.CONVERTER_OP, message, _with_flex(artifact, model))
    if target == "tfjs" and model:
        way_out = "Export a SavedModel and convert that to a graph model, which needs no layer classes."
        return blocker(codes.CONVERTER_OP, f"TF.js does not load a layers model with {what}.", way_out)
    way_out = "Export the model without that part, and do its work in the app."
    return blocker(
        codes.CONVERTER_OP, f"{TARGETS[target]} does not have {name if target == 'tfjs' else what}.", way_out
    )


def _blockers(
    artifact: Artifact, model: Layer | None, constructs: Iterable[Construct], target: str
) -> Iterator[Blocker]:
    tables = converter_tables(target)
    use: Use = "keras" if model else "graph"
    table = tables.graph if not model else {2: tables.keras2, 3: tables.keras3}.get(model.generation, {})
    known: dict[Construct, Blocker | None] = {}
    for construct in constructs:
        if (kind := construct._replace(place="")) not in known:
            outcome = _outcome(construct, table, target, use)
            known[kind] = (
                None if outcome in ("yes", None) else _refusal(artifact, model, construct, outcome or "no", target)
            )
            if outcome is None:
                message = f"The converter was not tried on {construct.key}."
                known[kind] = Blocker(
                    codes.CONVERTER_UNTRIED, "unknown", message, "", construct.name, " ".join(construct.traits) or None
                )
        if blocker := known[kind]:
            yield replace(blocker, nodes=(construct.place,), count=1, use=use)


def _constructs(artifact: Artifact) -> tuple[Layer | None, list[Construct]]:
    """A SavedModel is converted by its graph, even if Keras wrote it."""
    if artifact.graph:
        return None, list(graph_constructs(find_interface(artifact.graph, artifact.path)))
    if not artifact.keras or not (model := read_model(artifact.keras, artifact.path)):
        raise UnsupportedError(artifact.path, "holds no graph and no model config, which a converter needs")
    found = list(keras_constructs(model))
    return model, found if isinstance(model, Model) else [Construct("a subclassed model", (), model.name), *found]


def _summary(answer: Answer, blockers: tuple[Blocker, ...], target: str) -> str:
    if answer == "yes":
        return f"Yes: the converter to {TARGETS[target]} was seen to take everything that this model is made of."
    others = sum(blocker.answer == answer for blocker in blockers) - 1
    more = f" There {'is 1 more cause' if others == 1 else f'are {others} more causes'}." if others else ""
    return f"{answer.capitalize()}: {blockers[0].sentence}{more}"


def check_conversion(artifact: Artifact, target: str) -> Analysis[Compatibility]:
    if (target := target.strip().lower().replace(".", "")) not in TARGETS:
        raise UsageError(
            "", f"there is no target {target}; the targets are tflite and tfjs, and --target-tf names a release"
        )
    model, constructs = _constructs(artifact)
    found = list(_blockers(artifact, model, constructs, target))
    if any(blocker.code == codes.CONVERTER_CONFIG for blocker in found):  # nothing else gets to be tried
        found = [blocker for blocker in found if blocker.code == codes.CONVERTER_CONFIG]
    if not artifact.is_whole or not constructs:
        message = (
            "No op lies on the way to an output." if artifact.is_whole else "A part of the model is absent or damaged."
        )
        found.append(Blocker(codes.INCOMPLETE, "unknown", message))
    blockers = merged(found)
    answer, release = verdict(blockers), converter_tables(target).release
    result = Compatibility(
        _summary(answer, blockers, target),
        None,
        Consumer(f"the converter to {TARGETS[target]} of {release}", None, None, False, False, target),
        {},
        (),
        Verdicts(keras=answer) if model else Verdicts(graph=answer),
        blockers,
    )
    return Analysis(result, tuple(blocker_findings(artifact.path, blockers, None, fail=True)), (_UNCHECKED,))
