"""An error and the artifact that it concerns. Each check of the files runs when it is first asked for."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.checks.folder import folder_of
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.single_artifact import inspect
from ckptscope.analyzers.audit.variable_set import VariableSet, stored_variables
from ckptscope.analyzers.compat.target import Target
from ckptscope.diagnosis.error_text import SAVED_MODEL_CALLS, ErrorText
from ckptscope.diagnosis.snippets import with_imports
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.fix import PythonCode, ShellCommand
from ckptscope.readers.discover import Folder
from ckptscope.releases import FIRST_TENSORFLOW_WITH_KERAS_3, Release, tensorflow_releases

if TYPE_CHECKING:
    from ckptscope.analyzers.compat.release_check import ReleaseCheck
    from ckptscope.keras.description import Layer

# Plans one of our commands without writing, and says whether it would succeed.
Rehearsal = Callable[[ShellCommand], bool]
OLDEST_LIKELY = Release(1, 12)
_FIRST_WITH_COMPAT_V1, _TENSORFLOW_2 = Release(1, 13), Release(2, 0)


@dataclass(eq=False)
class Case:
    artifact: Artifact
    error: ErrorText
    used: str  # the path that the program passed, as far as is known
    rehearse: Rehearsal
    target: Release | None = None  # as the user stated it
    plan: RestorePlan | None = None  # of the restore into the user's model
    unchecked: list[str] = field(default_factory=list)
    is_about_error: bool = True  # false while the files are asked what they show by themselves

    @property
    def path(self) -> str:
        return self.artifact.path

    @property
    def is_path_exact(self) -> bool:
        """Whether the program named the artifact in the one way that TensorFlow takes."""
        return os.path.realpath(self.used) == os.path.realpath(self.path)

    @cached_property
    def saved(self) -> VariableSet:
        return stored_variables(self.artifact)

    @cached_property
    def folder(self) -> Folder | None:
        return folder_of(self.artifact)

    @cached_property
    def audited(self) -> list[Cause]:
        """What `audit` finds in the artifact alone."""
        held = self.artifact.format
        return [] if held.is_log or held.is_port else inspect(self.artifact, self.folder)[0]

    def audit_found(self, *codes: str) -> Cause | None:
        return next((cause for cause in self.audited if cause.code in codes), None)

    @cached_property
    def model(self) -> Layer | None:
        """The Keras model, where its config is stored."""
        from ckptscope.keras.reading import read_model

        return read_model(self.artifact.keras, self.path) if self.artifact.keras else None

    @property
    def is_keras_model(self) -> bool:
        keras = self.artifact.keras
        return bool(keras and (keras.config or keras.objects)) and not self.artifact.format.is_port

    @cached_property
    def release_check(self) -> ReleaseCheck:
        from ckptscope.analyzers.compat.release_check import ReleaseCheck

        return ReleaseCheck(self.artifact, Target(self.target))

    @cached_property
    def releases(self) -> list[Release]:
        """The releases of TensorFlow that the program may have, oldest first."""
        if self.target:
            return [self.target]
        first, last = self.error.tensorflow_span
        return [release for release in tensorflow_releases() if first <= release <= last]

    @property
    def is_release_known(self) -> bool:
        return len(self.releases) < len(tensorflow_releases())

    @property
    def generation(self) -> int | None:
        """Of the program's Keras."""
        if self.error.has_tf_keras or self.releases[-1] < FIRST_TENSORFLOW_WITH_KERAS_3:
            return 2
        return 3 if self.releases[0] >= FIRST_TENSORFLOW_WITH_KERAS_3 else None

    @property
    def likely_release(self) -> Release:
        """The one to aim a copy at: a copy for the oldest Keras 2 that is likely suits the later ones too."""
        if self.generation != 2:
            return self.releases[-1]
        return next((release for release in self.releases if release >= OLDEST_LIKELY), self.releases[-1])

    @cached_property
    def written_by(self) -> int | None:
        """The generation of the Keras that wrote the artifact."""
        from ckptscope.keras.reading import generation_of

        return generation_of(self.artifact.keras) if self.artifact.keras else self.saved.keras_generation

    @property
    def wants_saved_model(self) -> bool:
        return not SAVED_MODEL_CALLS.isdisjoint(self.error.calls) or self.error.has("unknown-tags")

    def code(self, *lines: str, keras: str | None = None) -> PythonCode:
        """Lines that use `tf`, `v1`, `keras` or `np`, with the imports for the program's release."""
        if self.releases[-1] < _TENSORFLOW_2:
            v1 = "tf"
        else:
            # With nothing else to go by, the program may be as old as its file.
            writer = Release.of(self.artifact.producer) if self.artifact.graphs else None
            oldest = self.releases[0] if self.is_release_known else writer
            is_unsure = oldest is not None and oldest < _FIRST_WITH_COMPAT_V1
            v1 = "getattr(tf.compat, 'v1', tf)" if is_unsure else "tf.compat.v1"
        if keras is None and self.error.has_tf_keras:
            keras = "import tf_keras as keras"
        elif keras is None:
            is_own_package = self.generation == 3 or self.error.has_standalone_keras
            keras = "import keras" if is_own_package else "from tensorflow import keras"
        return with_imports(lines, v1, keras)

    def rewrite(self, tag: str, *flags: str) -> tuple[ShellCommand, str] | None:
        """The command and its output, if `rewrite` would not refuse."""
        output = wording.output_beside(self.path, tag)
        command = wording.command("rewrite", self.path, *flags, "-o", output)
        return (command, output) if self.rehearse(command) else None
