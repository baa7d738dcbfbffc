"""Whether the loader gets as far as the variables: the path, the file's name and the container."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.keras.consistency import contradictions
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.fix import ShellCommand
from ckptscope.model.output_names import split_ending
from ckptscope.readers.obstacles import obstacles


def _as_error(finding: Finding) -> Cause:
    return Cause(finding.code, finding.message, "", finding.subjects, finding.fix, severity="error")


def unloadable(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    return map(_as_error, obstacles(artifact))


def own_config(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    for fault in contradictions(saved.config, artifact, saved.attach_faults)[:1]:
        yield _as_error(codes.CONTRADICTORY_CONFIG([artifact.path], fault=fault))


def extension(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    """Since Keras 2.13, the loaders pick their reader by the end of the name, in lower case."""
    name = artifact.location.name
    if not saved.keras or not saved.keras.layers:
        return
    if artifact.format.keras == "zip":
        form, wanted, is_right = "a .keras archive", ".keras", name.endswith(".keras")
    elif saved.layout == "positional":
        form, wanted, is_right = "in the newer HDF5 format", ".weights.h5", name.endswith(".weights.h5")
    else:
        is_right = name.endswith((".h5", ".hdf5")) and not name.endswith(".weights.h5")
        form, wanted = "in the legacy HDF5 format", ".h5"
    if not is_right:
        yield Cause(
            codes.MISLEADING_EXTENSION,
            "Its name makes Keras pick the wrong reader.",
            f"It is {form}, and Keras goes by the end of the name, which must be a plain {wanted}.",
            (artifact.path,),
            ShellCommand("mv", "-n", "--", artifact.path, split_ending(artifact.path)[0] + wanted),
        )
