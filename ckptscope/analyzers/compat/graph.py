"""Whether a release loads and runs a graph."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.importer import STRIP_SHAPES
from ckptscope.analyzers.compat.loader import Loader
from ckptscope.analyzers.compat.placement import CALLBACK_OPS, placement_blockers
from ckptscope.analyzers.compat.quirks import Quirk
from ckptscope.analyzers.compat.registry import found, registry_blockers, stamp_blockers
from ckptscope.analyzers.compat.usage import NEWER_NODE_FIELDS, Reach, Usage
from ckptscope.findings import codes
from ckptscope.releases import OpDef, Release
from ckptscope.releases.tensorflows import last_seen_running

_BROKEN_OPS = {"BatchDataset": (Release(2, 7), "tf.data cannot serialize it to optimize the pipeline")}
"""Ops that a release registers and has a kernel for, and that fail all the same: since when, and why."""
_LATE_FEATURES: dict[Quirk | None, tuple[Release, str]] = {
    "lowered": (Release(1, 15), "being lowered to Switch and Merge"),
    "grouped": (Release(2, 5), "grouped convolution on a CPU"),
    "picks_algorithm": (Release(2, 7), "an automatic choice of the algorithm"),
}
FIRST_WITH_EMPTY_RESERVES = Release(2, 2)
_FIRST_TO_ORDER_CASES = Release(2, 3)
_FIRST_TO_PARSE_VERSIONS = Release(2, 9)
_PEP_440 = re.compile(r"v?\d+(\.\d+)*([-_.]?(a|b|c|rc|alpha|beta|pre|post|dev)[-_.]?\d*|-\d+){0,3}(\+[\w.-]+)?", re.I)


def graph_blockers(loader: Loader, run: bool = True) -> Iterator[Blocker]:
    """Without `run`, only what keeps the graph from loading."""
    yield from stamp_blockers(loader)
    yield from _text_blockers(loader)
    yield from _version_blockers(loader)
    if not loader.rebuilds_objects:
        yield from loader.graph.import_blockers
    if run:
        yield from loader.graph.run_blockers[loader.eager]
    for usage in loader.graph.usages:
        refusals = list(registry_blockers(usage, loader))
        yield from refusals
        yield from _unordered_branches(usage, loader)
        yield from _stale_shapes(usage, loader)
        if not run:
            continue
        # A type that the op refuses has no kernel either; once is enough.
        is_refused = any(blocker.code == codes.REFUSED_VALUE for blocker in refusals)
        placed = [b for b in placement_blockers(usage, loader) if not (is_refused and b.code == codes.NO_CPU_KERNEL)]
        yield from placed
        if loader.runs(usage):
            yield from _known_faults(usage, loader)
            yield from () if any(b.answer == "no" for b in (*refusals, *placed)) else _untested(usage, loader)
        elif loader.graph.is_for_training and usage.reach == Reach.CALLED:
            yield from _training_faults(replace(usage, reach=Reach.NEEDED), loader)


def _text_blockers(loader: Loader) -> Iterator[Blocker]:
    """The binary parser skips a field that it does not know; the text parser stops."""
    for name, node in loader.graph.text_fields.items():
        if loader.release < (first := NEWER_NODE_FIELDS[name]):
            message = f"The text has the field {name}, which the parser knows from {first} on."
            blocker = Blocker(codes.UNKNOWN_FIELD, "no", message, "Save the graph in binary.", nodes=(node,), count=1)
            yield replace(blocker, attribute=name, first_release=str(first), rewrite="--target-tf")


def _version_blockers(loader: Loader) -> Iterator[Blocker]:
    version = loader.graph.writer_version
    is_parsed = loader.release >= _FIRST_TO_PARSE_VERSIONS and not loader.rebuilds_objects
    if is_parsed and version and not _PEP_440.fullmatch(version):
        message = f"The loader raises InvalidVersion on the writer's version, {version}, with packaging 22 or later."
        way_out = "Parse the MetaGraphDef, clear its meta_info_def.tensorflow_version, and import that."
        yield Blocker(codes.UNPARSABLE_VERSION, "unknown", message, way_out)


def _unordered_branches(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    first = _FIRST_TO_ORDER_CASES
    if usage.op == "Case" and loader.rebuilds_objects and loader.imports(usage) and loader.release < first:
        message = f"Before {first}, tf.saved_model.load finds the branches of a Case only if it chances on them first."
        yield found(usage, codes.BROKEN_OP, "unknown", message, f"Use {first} or later.", first_release=str(first))


def _stale_shapes(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    first = FIRST_WITH_EMPTY_RESERVES
    if usage.quirk == ("sized_reserve" if loader.release >= first else "empty_reserve") and loader.imports(usage):
        message = f"The importer refuses the _output_shapes stored on {usage.op}: two outputs changed shape in {first}."
        yield found(usage, codes.STALE_OUTPUT_SHAPES, "no", message, STRIP_SHAPES, rewrite="--target-tf")


def needs_trial(definition: OpDef) -> bool:
    """A plain op runs wherever it has a kernel. One with state or functions also depends on the runtime around it."""
    return definition.stateful or any("func" in attr.type for attr in definition.attrs.values())


def _untested(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    definition, seen = loader.tensorflow.op(usage.op), last_seen_running(usage.op)
    if loader.gpu and not loader.tensorflow.cpu_kernels(usage.op):
        return  # the report says that GPU kernels are not checked
    if definition and needs_trial(definition) and (seen is None or seen < loader.release):
        message = f"{usage.op} has a kernel, but no trial has run it{f' in a release after {seen}' if seen else ''}."
        yield found(usage, codes.UNTESTED_OP, "unknown", message, "Try it there: add --live --live-tf X.Y.")


def _training_faults(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    """They do not block inference, which feeds the model's inputs."""
    causes = [blocker.message for blocker in _known_faults(usage, loader)]
    if usage.op in CALLBACK_OPS:
        causes.append(f"{usage.op} calls a Python function that is not in the file.")
    for cause in causes:
        message = f"Inference does not need it, but the input pipeline or the training does: {cause}"
        yield found(
            usage, codes.TRAINING_BLOCKED, "yes", message, "Feed the model's inputs. To train, build it from code."
        )


def _known_faults(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    if usage.op in _BROKEN_OPS and loader.release >= _BROKEN_OPS[usage.op][0]:
        since, cause = _BROKEN_OPS[usage.op]
        message = f"{usage.op} fails from {since} on: {cause}."
        yield found(usage, codes.BROKEN_OP, "no", message, "Export the graph again from a newer release.")
    is_spared = (loader.gpu and usage.quirk == "grouped") or (usage.in_function and usage.quirk == "lowered")
    if usage.quirk in _LATE_FEATURES and not usage.compiled and not is_spared:
        first, feature = _LATE_FEATURES[usage.quirk]
        if loader.release < first and loader.tensorflow.op(usage.op):
            message = f"{usage.op} supports {feature} only from {first} on."
            yield found(
                usage, codes.UNSUPPORTED_INPUT, "no", message, f"Use {first} or later.", first_release=str(first)
            )
