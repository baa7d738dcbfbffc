"""What can be known about a restore from the saved artifact alone. No values are read."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ckptscope.analyzers.audit.causes import cudnn, duplicates
from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.checks import contents, hazards, paths
from ckptscope.analyzers.audit.checks.folder import incomplete, state_problems
from ckptscope.analyzers.audit.conclusion import conclude
from ckptscope.analyzers.audit.result import Audit
from ckptscope.analyzers.audit.variable_set import VariableSet, stored_variables
from ckptscope.errors import UnsupportedError
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.readers.discover import Folder

Check = Callable[[Artifact, VariableSet], Iterable[Cause]]
# By what each looks for: the checks, and whether they apply to an artifact.
_CHECKS: dict[str, tuple[tuple[Check, ...], Callable[[Artifact], object]]] = {
    "missing weights": ((contents.no_weights,), lambda _: True),
    "variables that its own graph cannot find": (
        (contents.own_graph,),
        lambda a: a.graphs and a.format.holds_variables,
    ),
    "CuDNN layouts": ((lambda _, saved: cudnn.stored_layouts(saved),), lambda a: not a.format.holds_constants),
    "a model built twice": (
        (lambda _, saved: duplicates.stored_copies(saved),),
        lambda a: not a.object_graph and not a.keras,
    ),
    "a legacy optimizer": ((contents.legacy_optimizer,), lambda a: a.object_graph),
    "a misleading extension": ((paths.extension,), lambda a: a.format.keras in ("hdf5", "zip")),
    "a path or container that the loader refuses": ((paths.unloadable,), lambda a: a.format.holds_variables),
    "a config that contradicts its weights": ((paths.own_config,), lambda a: a.keras and a.keras.config),
    "code and file access": ((hazards.graph_effects, hazards.keras_effects), lambda a: a.graphs or a.keras),
}
_OF_FOLDER = ("a stale state file", "an incomplete save")
VALUES_UNREAD = "The values and their checksums. The command verify reads them."


def inspect(
    artifact: Artifact, folder: Folder | None, for_weights: bool = False
) -> tuple[list[Cause], tuple[str, ...]]:
    """The causes, and what was looked for. Loading `for_weights` alone reads no config."""
    if artifact.format.is_log:
        raise UnsupportedError(artifact.path, "is an event file, from which nothing is restored")
    if artifact.format.is_port:
        cause = f"is {artifact.format.description}, which TensorFlow does not restore; diff compares it with its source"
        raise UnsupportedError(artifact.path, cause)
    saved = stored_variables(artifact)
    causes: list[Cause] = []
    checked: list[str] = []
    if folder and artifact.format.is_checkpoint:
        causes += [*state_problems(artifact, folder), *incomplete(artifact, folder)]
        checked += _OF_FOLDER
    for sought, (checks, applies) in _CHECKS.items():
        if applies(artifact) and not (for_weights and paths.own_config in checks):
            causes += [cause for check in checks for cause in check(artifact, saved)]
            checked.append(sought)
    return causes, tuple(checked)


def _verdict(artifact: Artifact, causes: list[Cause]) -> str:
    """What to say where no cause speaks for itself."""
    damage = next((finding for finding in artifact.findings if finding.severity == "error"), None)
    if damage and not any(cause.severity == "error" for cause in causes):
        return f"It cannot be restored as it is. {damage.message.rstrip('.')}."
    return "" if any(cause.headline for cause in causes) else "Nothing in it stands in the way of a restore."


def audit_single(artifact: Artifact, folder: Folder | None = None) -> Analysis[Audit]:
    """With the artifact's `folder`, the state file and the other checkpoints there are checked too."""
    causes, checked = inspect(artifact, folder)
    unchecked = ["Whether it fits the model that your code builds. --against MODEL shows that.", VALUES_UNREAD]
    return conclude(_verdict(artifact, causes), causes, checked, unchecked)
