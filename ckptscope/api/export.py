"""`ckptscope.export`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.keras.vocabularies import with_vocabularies
from ckptscope.model.progress import Progress, silent
from ckptscope.storage.paths import from_user
from ckptscope.writers.export.job import Export, export_tensors
from ckptscope.writers.export.plan import Request, format_of


def export(
    path: PathLike,
    output: PathLike,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    role: str | Sequence[str] = (),
    cast: str | None = None,
    readable_names: bool = False,
    layout: str | None = None,
    format: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Export]:
    """Writes the tensors to a `.npz` or `.safetensors` file. `format` is needed only for another extension.

    `include` and `exclude` take patterns as `ls` does. `cast` is a float dtype, and applies to float tensors only.
    `readable_names` keys the tensors as `ls` prints them, not as they are stored. `layout="torch"` writes the
    weights as the matching `torch.nn` modules load them. A refusal is an error finding, and leaves
    `result.output` None.
    """
    target = from_user(output)
    filters = ([given] if isinstance(given, str) else given for given in (include, exclude, role))
    include, exclude, role = filters
    cast, layout = (given and given.strip().lower() for given in (cast, layout))
    request = Request(format_of(target, format), include, exclude, role, cast, readable_names, layout)
    artifact = open(path) if layout else with_vocabularies(open(path))
    return make_report("export", artifact.path, export_tensors(artifact, target, request, force, progress), artifact)
