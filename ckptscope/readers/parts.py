"""Recording a file that is absent or damaged, so that the rest of the artifact stays usable."""

from __future__ import annotations

from ckptscope.errors import CkptscopeError, DamagedError
from ckptscope.formats import impostors
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.part import Part, PartPurpose
from ckptscope.storage.files import File

_SALVAGEABLE = ("cut-short", "checksum-mismatch", "malformed", "missing-index")


def _fix(artifact: Artifact, error: CkptscopeError, purpose: PartPurpose, survives: bool) -> str | None:
    """Salvage is suggested only where something is seen to survive. Any more than that takes reading the values."""
    if error.code == "git-lfs-pointer":
        return "git lfs pull"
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
) -> CkptscopeError:
    """Returns the real cause, which the file's first bytes may tell better than the parser's error."""
    if isinstance(error, DamagedError) and purpose != "data":
        error = impostors.explain(file, error)
    artifact.parts.append(Part(file, purpose, holds, "damaged", error, expected_size))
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
    size = "" if expected_size is None else f" ({expected_size:,} bytes)"
    error = DamagedError(path, f"is missing; it holds {holds}{size}", code=code)
    artifact.parts.append(Part(File(path, 0), purpose, holds, "absent", error, expected_size))
    artifact.findings.append(Finding.from_error(error, fix=_fix(artifact, error, purpose, survives)))
    return error


def require_something(artifact: Artifact) -> None:
    """Raises the first cause if the artifact has no file that is of any use."""
    errors = [part.error for part in artifact.parts if part.error and part.state == "damaged"]
    usable = [
        p for p in artifact.parts if p.purpose in ("index", "data", "table", "graph", "container") and not p.error
    ]
    if errors and not usable:
        raise errors[0]


def outside_path(path: str, subject: str, target: str) -> Finding:
    message = f"{path}: {subject} leads to {target}, outside the artifact. It was not followed."
    return Finding("outside-path", "warning", message, (subject,))
