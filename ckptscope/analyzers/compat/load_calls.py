"""The calls that load an artifact, held against the newest release."""

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.compat.blocker import WITHOUT_COMPILE, Blocker, describe_kerases, describe_releases, verdict
from ckptscope.analyzers.compat.release_check import ReleaseCheck
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.verdicts import conversion_advice
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.wording import command
from ckptscope.readers.obstacles import obstacles
from ckptscope.releases import KERAS_3, all_kerases, tensorflow_releases

MAX_JUDGED_NODES = 20_000  # which keeps `info` quick
_KERAS_CALLS = ("keras.models.load_model(", "tf_keras.models.load_model(", "model = keras.models.model_from_json(")
_GRAPH_CALLS = ("tf.saved_model.load(", "tf.import_graph_def(", "tf.compat.v1.train.import_meta_graph(")


def checked_calls(artifact: Artifact, calls: Sequence[str], nodes: int) -> Analysis[tuple[str, ...]]:
    """A call that would fail there gets the arguments that it needs, or a comment with the releases that take it."""
    if found := obstacles(artifact):
        return Analysis(tuple(f"{call}  # fails until that is fixed" for call in calls), tuple(found))
    if not artifact.is_whole or not any(call.startswith((*_KERAS_CALLS, *_GRAPH_CALLS)) for call in calls):
        return Analysis(tuple(calls))
    if nodes > MAX_JUDGED_NODES:
        return Analysis(tuple(calls), unchecked=(f"which releases load it; {command('compat', artifact.path)} tells",))
    check = ReleaseCheck(artifact, Target())
    checked = tuple(
        _keras_call(call, check) if call.startswith(_KERAS_CALLS) else _graph_call(call, check) for call in calls
    )
    advice = conversion_advice(artifact, check.of_keras(all_kerases()[-1])) if "keras" in check.uses else ()
    return Analysis(checked, tuple(advice))


def _graph_call(call: str, check: ReleaseCheck) -> str:
    def works(blockers: Sequence[Blocker]) -> bool:
        return verdict(blockers) != "no"

    if not call.startswith(_GRAPH_CALLS) or works(check.of_tensorflow(tensorflow_releases()[-1]).get("graph", ())):
        return call
    releases = describe_releases(r for r in tensorflow_releases() if works(check.of_tensorflow(r)["graph"]))
    return f"{call}  # only in TensorFlow {releases}" if releases else f"{call}  # fails as it is; compat says why"


def _keras_call(call: str, check: ReleaseCheck) -> str:
    bare = call.replace("tf_keras.models", "keras.models", 1)
    newest = [all_kerases()[-1], [keras for keras in all_kerases() if keras.release < KERAS_3][-1]]
    options = [list(_arguments(check.of_keras(keras))) for keras in newest]
    # The call that needs the least, and Keras 3 among equals.
    usable = [
        (len(needs), keras.release < KERAS_3, needs)
        for keras, needs in zip(newest, options, strict=True)
        if "" not in needs
    ]
    if usable:
        _, is_keras_2, needs = min(usable)
        bare = bare.replace("keras.models", "tf_keras.models", 1) if is_keras_2 else bare
        return bare.removesuffix(")") + "".join(f", {argument}" for argument in dict.fromkeys(needs)) + ")"
    if kerases := describe_kerases(keras for keras in all_kerases() if verdict(check.of_keras(keras)) != "no"):
        return f"{bare.replace('keras.models', 'tf.keras.models', 1)}  # only in {kerases}"
    return f"{bare}  # fails as it is; compat says why"


def _arguments(blockers: Sequence[Blocker]) -> Iterator[str]:
    """For each blocker, the argument of `load_model` that gets past it; empty where there is none."""
    refusals = [blocker for blocker in blockers if blocker.answer == "no"]
    own = [b.op or "" for b in refusals if b.code == codes.CUSTOM_OBJECT and b.way_out != WITHOUT_COMPILE]
    if own:
        # These names come from the file, so only plain ones go into code.
        pairs = (f"{name!r}: {name if name.isidentifier() else '...'}" for name in dict.fromkeys(own))
        yield "custom_objects={" + ", ".join(pairs) + "}"
    yield from {
        "compile=False" if blocker.way_out == WITHOUT_COMPILE else ""
        for blocker in refusals
        if blocker.way_out == WITHOUT_COMPILE or blocker.code != codes.CUSTOM_OBJECT
    }
