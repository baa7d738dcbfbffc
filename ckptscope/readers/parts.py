"""Recording a file that is absent or damaged, so that the rest of the artifact stays usable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from ckptscope.errors import AccessError, CkptscopeError, DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats import impostors
from ckptscope.formats.limits import MAX_ASSET_BYTES
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.fix import GIT_LFS_PULL
from ckptscope.model.part import Part, PartPurpose
from ckptscope.model.role import Role
from ckptscope.readers import members
from ckptscope.storage import paths
from ckptscope.storage.files import File, stat

_SALVAGEABLE = (codes.CUT_SHORT, codes.CHECKSUM_MISMATCH, "malformed", codes.MISSING_INDEX)


def _fix(artifact: Artifact, error: CkptscopeError, purpose: PartPurpose, survives: bool) -> str | None:
    """Salvage is suggested only where something is seen to survive. Any more than that takes reading the values."""
    if error.code == codes.GIT_LFS_POINTER:
        return GIT_LFS_PULL
    if purpose not in ("index", "data", "table", "container") or not isinstance(error, DamagedError):
        return None
    if survives and error.code in _SALVAGEABLE:
        return wording.command("salvage", artifact.path, "-o", wording.output_beside(artifact.path, "salvaged"))
    return f"See what can be recovered, with: {wording.command('verify', artifact.path)}"


def add_damaged(
    artifact: Artifact,
    file: File,
    purpose: PartPurpose,
    holds: str,
    error: CkptscopeError,
    *,
    expected_size: int | None = None,
    severity: Severity = "error",
    survives: bool = False,
    rest: Role | None = None,
) -> CkptscopeError:
    """Returns the real cause, which the file's first bytes may tell better than the parser's error."""
    if isinstance(error, DamagedError) and purpose != "data":
        error = impostors.explain(file, error)
    artifact.parts.append(Part(file, purpose, holds, "damaged", error, expected_size, rest))
    artifact.findings.append(Finding.from_error(error, severity, _fix(artifact, error, purpose, survives)))
    return error


def add_absent(
    artifact: Artifact,
    path: str,
    purpose: PartPurpose,
    holds: str,
    code: str,
    expected_size: int | None = None,
    *,
    survives: bool = False,
) -> CkptscopeError:
    if paths.is_url(path) and members.siblings(path) is None:
        _require_known_absent(path)
    size = "" if expected_size is None else f" ({expected_size:,} bytes)"
    error = DamagedError(path, f"is missing; it holds {holds}{size}", code=code)
    artifact.parts.append(Part(File(path, 0), purpose, holds, "absent", error, expected_size))
    artifact.findings.append(Finding.from_error(error, fix=_fix(artifact, error, purpose, survives)))
    return error


def _require_known_absent(path: str) -> None:
    """Where nothing lists the files, a refusal does not tell a lost file from a locked one."""
    try:
        stat(path)
    except AccessError as error:
        if error.code == codes.ACCESS_DENIED:
            error.cause += ". Some servers answer so for a file that does not exist"
        raise


def require_something(artifact: Artifact) -> None:
    """Raises the first cause if the artifact has no file that is of any use."""
    errors = [part.error for part in artifact.parts if part.error and part.state == "damaged"]
    usable = [
        p for p in artifact.parts if p.purpose in ("index", "data", "table", "graph", "container") and not p.error
    ]
    if errors and not usable:
        raise errors[0]


def _read_asset(file: File) -> bytes:
    if file.size > MAX_ASSET_BYTES:
        raise LimitError(file.path, f"an asset is past the limit of {MAX_ASSET_BYTES:,} bytes")
    return file.read(0, file.size)


def asset_readers(files: Mapping[str, File]) -> dict[str, Callable[[], bytes]]:
    """Of files by their paths in the artifact, those under `assets/`, by their paths there."""
    assets = {name.removeprefix("assets/"): file for name, file in files.items() if name.startswith("assets/")}
    return {name: partial(_read_asset, file) for name, file in assets.items() if paths.stays_inside(name)}


def files_by_name(artifact: Artifact) -> dict[str, File]:
    folder = artifact.location.folder
    return {paths.relative(part.path, folder): part.file for part in artifact.parts if part.state == "present"}


def outside_path(path: str, subject: str, target: str) -> Finding:
    message = f"{path}: {subject} leads to {target}, outside the artifact. It was not followed."
    return codes.OUTSIDE_PATH.saying(message, [subject])
