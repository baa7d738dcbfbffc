"""Plan, write, read again, publish."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.live.agreement import Agreement
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.progress import Progress
from ckptscope.releases import Release
from ckptscope.storage.output import Output
from ckptscope.writers.convert.graph import files
from ckptscope.writers.convert.graph.draft import RefusedError
from ckptscope.writers.convert.graph.live_check import CompareGraphs, compare_with_source
from ckptscope.writers.convert.graph.plan import GraphPlan, plan_conversion
from ckptscope.writers.convert.graph.portability import target_releases
from ckptscope.writers.convert.graph.request import GraphRequest
from ckptscope.writers.convert.graph.source import GraphSource
from ckptscope.writers.convert.result import Conversion
from ckptscope.writers.destination import input_paths, model_output
from ckptscope.writers.meter import Meter
from ckptscope.writers.publishing import publish, read_back
from ckptscope.writers.stored import damaged_input

_FORMS = {"frozen": "a frozen graph", "saved-model": "a SavedModel"}


def graph_output(path: str, source: GraphSource, request: GraphRequest, force: bool) -> Output:
    kind = "graph_def" if request.to == "frozen" else "saved_model"
    return model_output(path, kind, input_paths(*source), force, name="frozen.pb")


def convert_graph(
    source: GraphSource,
    request: GraphRequest,
    output: Output | None,
    progress: Progress,
    compare: CompareGraphs | None = None,
    dry_run: bool = False,
) -> Analysis[Conversion]:
    target = _tensorflow([known.release for known in target_releases(request.release)])
    summary = f"{source.holder.path} was not converted, and nothing was written."
    refused = Conversion(summary, "refused", None, request.to, target)
    for artifact in source.artifacts:
        if damage := next((part.error for part in artifact.parts if part.error and part.purpose != "stray"), None):
            return Analysis(refused, (damaged_input(artifact, damage),))
    try:
        plan = plan_conversion(source, request)
        contents = files.GraphContents(plan.draft, source.checkpoint or source.holder)
        if (size := contents.graph_bytes) > files.MAX_MESSAGE_BYTES:
            raise RefusedError(codes.GRAPH_TOO_LARGE(bytes=size))
        result = replace(
            refused,
            summary=f"{source.holder.path} can be converted to {_described(plan, request)}.",
            outcome="planned",
            output=output.path if output else None,
            target=_tensorflow(plan.releases),
            changes=tuple(plan.draft.changes),
            inputs=tuple(plan.inputs),
            outputs=tuple(plan.outputs),
        )
        if dry_run or output is None:
            unread = (
                ["the checkpoint's checksums, which are read only when the copy is written"] if contents.tensors else []
            )
            return Analysis(result, tuple(plan.draft.findings), (*plan.unchecked, *unread))
        return _carry_out(source, request, plan, contents, output, result, progress, compare)
    except RefusedError as error:
        return Analysis(refused, (error.finding,))
    except DamagedError as error:
        return Analysis(refused, (damaged_input(source.checkpoint or source.holder, error),))


def _tensorflow(releases: Sequence[Release]) -> str:
    return f"TensorFlow {wording.listed(map(str, releases))}"


def _described(plan: GraphPlan, request: GraphRequest) -> str:
    nodes, before = len(plan.draft.graph.graph_def.node), len(plan.index.graph.graph_def.node)
    kept = wording.counted(nodes, "node") + (f" (the source has {before:,})" if nodes < before else "")
    return f"{_FORMS[request.to]} of {kept}, for {_tensorflow(plan.releases)}"


def _carry_out(
    source: GraphSource,
    request: GraphRequest,
    plan: GraphPlan,
    contents: files.GraphContents,
    output: Output,
    planned: Conversion,
    progress: Progress,
    compare: CompareGraphs | None,
) -> Analysis[Conversion]:
    agreements: list[Agreement] = []

    def write(path: Path) -> Artifact:
        meter = Meter(progress, 2 * sum(tensor.nbytes for tensor in contents.tensors.values()))
        (contents.write_frozen if request.to == "frozen" else contents.write_saved_model)(path, meter)
        written = read_back(contents, meter, path)
        if compare:
            agreements.append(compare_with_source(compare, source, plan, written))
            if not agreements[0].agrees:
                raise RefusedError(agreements[0].finding())
        return written

    size, load = publish(output, source.artifacts, write)
    tensors = wording.counted(len(contents.tensors), "tensor has", "tensors have")
    verified = f"Read again: it has the planned nodes{f', and {tensors} the saved values' if contents.tensors else ''}."
    result = replace(
        planned,
        summary=f"Wrote {output.path} ({wording.size(size)}), {_described(plan, request)}.",
        outcome="written",
        output_bytes=size,
        verified=verified if compare else f"{verified} It was not run; --live does that.",
        load=load,
    )
    found = (*plan.draft.findings, *(agreement.finding() for agreement in agreements))
    return Analysis(result, found, (*plan.unchecked, *(gap for one in agreements for gap in one.unchecked)))
