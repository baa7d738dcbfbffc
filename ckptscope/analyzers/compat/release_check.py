"""One artifact, read once, against any release."""

from collections.abc import Iterable
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker, Use, merged
from ckptscope.analyzers.compat.graph import graph_blockers
from ckptscope.analyzers.compat.keras import KerasCheck
from ckptscope.analyzers.compat.keras_format import container_blocker, weights_file_blockers
from ckptscope.analyzers.compat.keras_saved import saved_keras
from ckptscope.analyzers.compat.loader import Loader
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.tensors import stored_tensors, tensor_blockers
from ckptscope.analyzers.compat.usage import survey
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import PartPurpose
from ckptscope.model.wording import command
from ckptscope.readers.obstacles import obstacles
from ckptscope.releases import Keras, Release, keras_of_tensorflow, tensorflow, tensorflow_releases

BlockersByUse = dict[Use, tuple[Blocker, ...]]
"""The blockers of each use that applies."""

_NEEDED_PARTS: dict[Use, tuple[PartPurpose, ...]] = {
    "read": ("index", "data", "table"),
    "graph": ("index", "data", "table", "graph", "asset"),
    "keras": ("index", "data", "graph", "asset", "container"),
}


class ReleaseCheck:
    def __init__(self, artifact: Artifact, target: Target) -> None:
        self._artifact, self._target = artifact, target
        graph = artifact.graph
        self._tensors = stored_tensors(artifact)
        self._model = KerasCheck(saved) if (saved := saved_keras(artifact)) else None
        self._obstacles = [Blocker.of(finding) for finding in obstacles(artifact)]
        variables = artifact.tensors if artifact.format.holds_variables and artifact.is_whole else None
        self._graph = graph and survey(graph, is_saved_model=artifact.format.is_saved_model, tensors=variables)
        applies: dict[Use, object] = {
            "read": self._tensors,
            "graph": any(part.purpose == "graph" for part in artifact.parts),
            "keras": artifact.keras and (self._model or artifact.keras.layers),
        }
        self.uses = tuple(use for use, evidence in applies.items() if evidence)

    def of_tensorflow(self, release: Release) -> BlockersByUse:
        known = tensorflow(release)
        if known is None:
            return {use: self._complete(use, [_outside_tables(f"TensorFlow {release}")]) for use in self.uses}
        blockers: BlockersByUse = {}
        if self._tensors:
            blockers["read"] = self._complete("read", tensor_blockers(self._tensors, known))
        if "graph" in self.uses:
            loader = self._graph and Loader.of(known, self._graph, self._target)
            blockers["graph"] = self._complete("graph", graph_blockers(loader) if loader else ())
        if "keras" in self.uses:
            blockers["keras"] = self.of_keras(keras_of_tensorflow(release))
        return blockers

    def of_keras(self, keras: Keras | None) -> tuple[Blocker, ...]:
        if keras is None:
            return self._complete("keras", [_outside_tables(f"Keras {self._target.keras}")])
        if self._model is None:
            return self._complete("keras", weights_file_blockers(self._artifact, keras))
        if refusal := container_blocker(self._model.saved, keras):
            return self._complete("keras", [refusal])
        blockers = list(self._model.known_blockers(keras)) if self._obstacles else self._model.blockers(keras)
        # Keras 2 builds on tf.saved_model.load, which imports every function, though Keras may never run them.
        if self._graph and (host := tensorflow(keras.release)):
            blockers += graph_blockers(Loader(host, self._graph, eager=True, gpu=self._target.gpu), run=False)
        return self._complete("keras", blockers)

    def of_target(self) -> BlockersByUse:
        blockers = self.of_tensorflow(self._target.tensorflow) if self._target.tensorflow else {}
        if self._target.keras and "keras" in self.uses:
            blockers["keras"] = self.of_keras(self._target.known_keras)
        return blockers

    def _complete(self, use: Use, blockers: Iterable[Blocker]) -> tuple[Blocker, ...]:
        return tuple(replace(blocker, use=use) for blocker in merged([*self._damage(use), *self._obstacles, *blockers]))

    def _damage(self, use: Use) -> Iterable[Blocker]:
        for part in self._artifact.parts:
            if part.state == "present" or part.purpose not in _NEEDED_PARTS[use]:
                continue
            way_out = f"Run {command('verify', self._artifact.path)} for the cause."
            # A file past our own limits, or in a form that we do not read, may be fine.
            is_unread = part.error is not None and part.error.code in (
                codes.UNSUPPORTED,
                codes.OVER_LIMIT,
                codes.UNREACHABLE,
            )
            message = "A file could not be read." if is_unread else "A file is absent or damaged."
            yield Blocker(
                codes.INCOMPLETE, "unknown" if is_unread else "no", message, way_out, nodes=(part.path,), count=1
            )


def _outside_tables(name: str) -> Blocker:
    first, *_, last = tensorflow_releases()
    message = f"{name} is outside the tables, which cover TensorFlow {first} to {last} and the Keras of that time."
    return Blocker(codes.UNKNOWN_RELEASE, "unknown", message, "Try it there: add --live --python PATH.")
