"""Plan, write a draft, read it back, publish it; or refuse and write nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from ckptscope.errors import DamagedError, UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.progress import Progress
from ckptscope.model.role import TensorRole
from ckptscope.model.tensor import Tensor
from ckptscope.storage.output import Output, names_folder
from ckptscope.storage.paths import STANDARD_STREAM
from ckptscope.writers.destination import input_paths, require_truthful_name
from ckptscope.writers.export.copying import Copier
from ckptscope.writers.export.plan import (
    CASTS,
    CONTAINERS,
    LAYOUTS,
    Format,
    LeftOut,
    Plan,
    Request,
    choose,
    make_plan,
    omitted_statistics,
)
from ckptscope.writers.export.soundness import require_sound, unchecked_values
from ckptscope.writers.stored import damaged_input


class Exported(NamedTuple):
    name: str
    key: str  # in the output
    role: TensorRole
    source_dtype: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True)
class Export:
    MAIN_TABLE: ClassVar[str] = "tensors"

    summary: str
    format: Format
    output: str | None = None  # None after a refusal
    bytes: int = 0  # of the output file
    tensors: tuple[Exported, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    load: tuple[str, ...] = ()  # Python that loads the output


class _Refusal(Exception):
    def __init__(self, why: str, finding: Finding) -> None:
        super().__init__(why)
        self.why, self.finding = why, finding


def _again(artifact: Artifact, output: str, request: Request, force: bool) -> str:
    """The command for this request."""
    words = [f"--{option}={value}" for option in ("include", "exclude") for value in getattr(request, option)]
    words += [f"--role={role}" for role in request.roles]
    words += ["--readable-names"] if request.readable_names else []
    words += [f"--layout={request.layout}"] if request.layout else []
    words += [] if output.lower().endswith("." + request.format) else [f"--format={request.format}"]
    words += ["--force"] if force else []
    words += ["--cast", request.cast] if request.cast else []
    return wording.command("export", artifact.path, *words, "-o", output)


def _overflow(artifact: Artifact, output: str, request: Request, copier: Copier) -> _Refusal:
    has_doubles = any(artifact.tensors[name].dtype == "float64" for name in copier.caster.overflowed)
    wider = "float64" if has_doubles else "bfloat16" if request.format == "safetensors" else "float32"
    again = _again(artifact, output, replace(request, cast=wider), os.path.lexists(output))
    finding = copier.caster.overflow(str(request.cast), again)
    return _Refusal(f"{request.cast} cannot hold all the values", finding)


def _left_out(plan: Plan) -> Iterator[Finding]:
    def described(rows: list[LeftOut]) -> str:
        return wording.listed(f"{row.label} ({row.reason})" for row in rows)

    if lost := [row for row in plan.left_out if row.role != "bookkeeping"]:
        yield codes.TENSOR_LEFT_OUT([row.name for row in lost], reasons=described(lost))
    if spare := [row for row in plan.left_out if row.role == "bookkeeping"]:
        yield codes.BOOKKEEPING_LEFT_OUT([row.name for row in spare], reasons=described(spare))


def _lacking_statistics(artifact: Artifact, output: str, request: Request, chosen: list[Tensor]) -> Iterator[Finding]:
    if omitted := omitted_statistics(artifact, chosen):
        fix: str = "Widen --include or --exclude to take them."
        if request.roles and "state" not in request.roles:
            fix = _again(artifact, output, replace(request, roles=[*request.roles, "state"]), force=True)
        yield codes.STATISTICS_LEFT_OUT([t.name for t in omitted], fix, labels=[t.label for t in omitted])


def _load_call(output: str, request: Request, rows: tuple[Exported, ...]) -> str:
    if request.format == "npz":
        return f"numpy.load({output!r})"
    # numpy has no narrow floats of its own.
    is_narrow = any(row.dtype.startswith(("bfloat", "float8")) for row in rows)
    framework = "torch" if is_narrow or request.layout else "numpy"
    return f"safetensors.{framework}.load_file({output!r})"


def _changes(plan: Plan, rows: tuple[Exported, ...], request: Request, copier: Copier) -> Iterator[Finding]:
    if widened := [row for row in rows if row.dtype not in (row.source_dtype, request.cast) and row.dtype[0] != "S"]:
        pairs = wording.listed(dict.fromkeys(f"{row.source_dtype} as {row.dtype}" for row in widened), 6)
        yield codes.DTYPE_REPLACED([row.name for row in widened], format=request.format, pairs=pairs)
    if request.format == "safetensors" and (novel := [row for row in rows if row.dtype == "complex64"]):
        yield codes.NEWER_READER_NEEDED([row.name for row in novel], labels=[row.key for row in novel])
    if plan.escaped:
        yield codes.NAME_ESCAPED(plan.escaped, format=request.format)
    yield from copier.caster.underflow(str(request.cast))


def _laid_out(artifact: Artifact, chosen: list[Tensor], request: Request) -> tuple[list[Tensor], list[Finding]]:
    if not request.layout:
        return chosen, []
    from ckptscope.writers.export.torch_layout import in_torch_layout

    if artifact.format.is_port and not any(tensor.name.endswith("kernel") for tensor in chosen):
        raise UsageError(artifact.path, "does not have TensorFlow's names and layouts, which --layout starts from")
    tensors, findings = in_torch_layout(artifact, chosen)
    if not tensors:
        raise UsageError(artifact.path, "--layout writes weights and moving statistics, and the filters leave none")
    return tensors, findings


def _write(artifact: Artifact, output: str, request: Request, force: bool, progress: Progress) -> Analysis[Export]:
    require_truthful_name(output, request.format, f"a .{request.format} file")
    target = Output(output, input_paths(artifact), force)
    output = target.path
    require_sound(artifact)
    chosen = choose(artifact, request)
    tensors, about_layout = _laid_out(artifact, chosen, request)
    plan = make_plan(tensors, request)
    if not plan.entries:
        finding = codes.NOTHING_TO_EXPORT(
            [row.name for row in plan.left_out], labels=[f"{r.label} ({r.reason})" for r in plan.left_out]
        )
        raise _Refusal(f".{request.format} can hold none of the tensors", finding)
    copier, container = Copier(plan.entries, progress), CONTAINERS[request.format]
    with target.staged() as draft:
        copier.write(container, str(draft), "pt" if request.layout else "tf")
        if copier.caster.overflowed:
            raise _overflow(artifact, output, request, copier)
        copier.check(container, str(draft), output)
        artifact.require_unchanged()
        size = os.path.getsize(draft)
    rows = tuple(Exported(t.name, e.key, t.role, t.dtype, e.dtype, e.shape, e.nbytes) for e, t in plan.entries.items())
    summary = f"Wrote {wording.counted(len(rows), 'tensor')} to {output}, {wording.size(size)}"
    summary += f", with floats as {request.cast}." if request.cast else "."
    if plan.left_out:
        summary += f" Left out {len(plan.left_out):,} that the format cannot hold."
    load = () if output == STANDARD_STREAM else (_load_call(output, request, rows),)
    return Analysis(
        Export(summary, request.format, output, size, rows, tuple(plan.left_out), load),
        (
            *_left_out(plan),
            *_lacking_statistics(artifact, output, request, chosen),
            *about_layout,
            *_changes(plan, rows, request, copier),
        ),
        unchecked_values(artifact),
    )


def export_tensors(
    artifact: Artifact, output: str, request: Request, force: bool, progress: Progress
) -> Analysis[Export]:
    if request.layout not in (None, *LAYOUTS):
        raise UsageError("", f"there is no layout {request.layout}; the layouts are {', '.join(LAYOUTS)}")
    if request.cast is not None and request.cast not in CASTS:
        raise UsageError("", f"cannot cast to {request.cast}; the dtypes are {', '.join(CASTS)}")
    if request.cast is not None and request.cast not in CONTAINERS[request.format].DTYPES:
        raise UsageError(
            output, f".{request.format} has no {request.cast} type; write .safetensors, or cast to float16"
        )
    if names_folder(output):
        raise UsageError(output, "is a folder; name a file")
    try:
        return _write(artifact, output, request, force, progress)
    except _Refusal as refusal:
        why, finding = refusal.why, refusal.finding
    except DamagedError as error:
        why, finding = f"{artifact.path} is damaged", damaged_input(artifact, error)
    return Analysis(Export(f"Nothing was written: {why}.", request.format), (finding,))
