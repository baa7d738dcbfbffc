"""Which Keras runs a model: one in this Python if that will do, else a release's own environment."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ckptscope.live.environments import environment_for, recipes
from ckptscope.model.artifact import Artifact

LAST_WITH_KERAS_2 = "2.15"
# Until 2.5, the version that tf.keras stores is not TensorFlow's.
_TENSORFLOW_BY_KERAS_VERSION = {"2.3.0-tf": "2.3", "2.4.0": "2.4", "2.2.4-tf": "1.15", "2.1.6-tf": "1.15"}
# Theano would compile C for minutes, and need a compiler.
_THEANO = {"KERAS_BACKEND": "theano", "THEANO_FLAGS": "cxx=,optimizer=None,floatX=float32"}


class KerasRuntime(NamedTuple):
    release: str | None  # None is this Python
    variables: Mapping[str, str]

    def python(self) -> str | None:
        return self.release and environment_for(self.release)


def _installed_major(distribution: str) -> int | None:
    try:
        return int(importlib.metadata.version(distribution).split(".")[0])
    except importlib.metadata.PackageNotFoundError:
        return None


def _in_release(release: str) -> KerasRuntime:
    return KerasRuntime(release, {"TF_USE_LEGACY_KERAS": "0"})


def _here(generation: int) -> Iterator[KerasRuntime]:
    if importlib.util.find_spec("tensorflow"):
        if _installed_major("keras") == generation:
            yield KerasRuntime(None, {"TF_USE_LEGACY_KERAS": "0"})
        elif generation == 2 and _installed_major("tf_keras"):
            yield KerasRuntime(None, {"TF_USE_LEGACY_KERAS": "1"})


def runtime_for_target(generation: int, release: str | None) -> KerasRuntime:
    if release:
        is_legacy = generation == 2 and release in recipes() and bool(recipes()[release].no_deps)
        return KerasRuntime(release, {"TF_USE_LEGACY_KERAS": str(int(is_legacy))})
    return next(_here(generation), _in_release(list(recipes())[-1] if generation == 3 else LAST_WITH_KERAS_2))


def generation_of(source: Artifact) -> int:
    version = (source.keras.version if source.keras else None) or "2"
    return 3 if version.startswith("3") else 1 if version.startswith(("0", "1")) else 2


def backend_variables(source: Artifact) -> Mapping[str, str]:
    """Keras 1 stores no backend, and convolves otherwise on Theano. Only TensorFlow ends a weight's name in `:0`."""
    is_theano = generation_of(source) == 1 and not any(name.endswith(":0") for name in source.tensors)
    return _THEANO if is_theano else {}


def runtimes_for_source(source: Artifact) -> Iterator[KerasRuntime]:
    """Those that may load it, the cheapest first."""
    generation, version = generation_of(source), (source.keras.version if source.keras else None) or ""
    if generation == 1:
        yield KerasRuntime("keras-1.2", backend_variables(source))
        return
    yield from _here(generation)
    if generation == 3:
        yield _in_release(list(recipes())[-1])
        return
    numbered = ".".join(version.split(".")[:2])
    writer = "keras-2.2" if re.fullmatch(r"2\.[0-3]\.\d+", version) else numbered
    for release in dict.fromkeys([_TENSORFLOW_BY_KERAS_VERSION.get(version, writer), LAST_WITH_KERAS_2]):
        if release in recipes():
            yield runtime_for_target(2, release)
