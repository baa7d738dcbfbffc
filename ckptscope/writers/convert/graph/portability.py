"""The copy is for a process without a GPU, in the releases that were asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.compat.blocker import Blocker, merged
from ckptscope.analyzers.compat.graph import graph_blockers
from ckptscope.analyzers.compat.loader import FIRST_EAGER_LOADER, Loader
from ckptscope.analyzers.compat.usage import survey
from ckptscope.findings import codes
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.devices import parse_device
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.releases import Release, TensorFlow, tensorflow, tensorflow_releases
from ckptscope.writers.convert.graph.draft import GraphDraft, RefusedError
from ckptscope.writers.rewrite import judging
from ckptscope.writers.rewrite.editing import layout
from ckptscope.writers.rewrite.editing.body_editor import body_editors, keep_only
from ckptscope.writers.rewrite.editing.nccl import replace_nccl
from ckptscope.writers.rewrite.editing.retargeting import retarget_graph

LAST_OF_TENSORFLOW_1 = Release(1, 15)
# They describe the graph as it was before its variables and its calls changed.
_STALE_ATTRIBUTES = (
    OUTPUT_SHAPES, "_class", "_input_shapes", "_read_only_resource_inputs", "_handle_dtypes", "_handle_shapes",
    "_gradient_op_type", "api_implements", "api_preferred_device", "forward_function_name", "backward_function_name",
)  # fmt: skip
_OWN_LIBRARY = (codes.ADDON_OP, codes.CUSTOM_OP)


def target_releases(asked: Release | None) -> list[TensorFlow]:
    releases = [asked] if asked else [LAST_OF_TENSORFLOW_1, tensorflow_releases()[-1]]
    return [known for known in map(tensorflow, releases) if known]


def make_portable(draft: GraphDraft, oldest: TensorFlow) -> None:
    pinned, transposed, replaced = [], [], []
    for body in body_editors(draft.graph):
        with body.editing():
            replaced += replace_nccl(body)
        transposed += layout.all_to_channels_last(body)
    draft.record("plain arithmetic in place of Nccl", replaced)
    draft.record("runs in NHWC between transposes, as a CPU needs", transposed)
    for description, nodes in retarget_graph(draft.graph, oldest):
        draft.record(f"for {oldest.release}, {description[0].lower()}{description[1:-1]}", nodes)
    graph = draft.graph
    for function, node in graph.iter_nodes():
        if not parse_device(node.device).is_default:
            pinned.append(f"{node.name}@{function}" if function else node.name)
        for field in ("device", "experimental_debug_info", "experimental_type"):
            node.ClearField(field)
    for attributes in (*(node.attr for _, node in graph.iter_nodes()), *(f.attr for f in graph.functions.values())):
        for name in attributes.keys() & _STALE_ATTRIBUTES:
            del attributes[name]
    for function_def in graph.functions.values():
        function_def.ClearField("arg_attr")
    draft.record("no longer pinned to a device", pinned)
    used = {node.op for _, node in graph.iter_nodes()}
    keep_only(draft.meta.meta_info_def.stripped_op_list.op, lambda op: op.name in used)


def judge(draft: GraphDraft, targets: Sequence[TensorFlow], *, is_saved_model: bool) -> tuple[list[Release], list[str]]:
    """Returns the releases that nothing blocks, and what is not settled. Refuses if there is no such release."""
    usage = survey(draft.graph, is_saved_model=is_saved_model, tensors=draft.stored if is_saved_model else None)
    found: dict[Release, tuple[Blocker, ...]] = {}
    for known in targets:
        modes = {False, is_saved_model and known.release >= FIRST_EAGER_LOADER}
        found[known.release] = merged(
            {b: None for eager in modes for b in graph_blockers(Loader(known, usage, eager, False))}
        )
    hard = {r: [b for b in own if b.answer == "no" and b.code not in _OWN_LIBRARY] for r, own in found.items()}
    if all(hard.values()):
        release, blockers = max(hard.items())
        reasons = judging.told(blockers)
        raise RefusedError(
            codes.COPY_WOULD_FAIL(
                judging.subjects(blockers), blockers[0].way_out or None, release=release, reasons=reasons
            )
        )
    draft.findings += _cautions(found, hard)
    unsettled = (blocker.sentence for own in found.values() for blocker in own if blocker.answer == "unknown")
    return [release for release, blockers in hard.items() if not blockers], list(dict.fromkeys(unsettled))


def _cautions(found: dict[Release, tuple[Blocker, ...]], hard: dict[Release, list[Blocker]]) -> Iterator[Finding]:
    for release, blockers in hard.items():
        if blockers:
            reasons = judging.told(blockers)
            yield codes.COPY_WOULD_FAIL(
                judging.subjects(blockers), release=release, reasons=reasons, severity="warning"
            )
    if foreign := [blocker for blocker in found[max(found)] if blocker.code in _OWN_LIBRARY]:
        ops = wording.listed(dict.fromkeys(blocker.subject for blocker in foreign))
        yield codes.NEEDS_OP_LIBRARY(judging.subjects(foreign), foreign[0].way_out or None, ops=ops)
