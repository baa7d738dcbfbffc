"""What each Keras can load: classes with their arguments, and functions by name.

Keras 2 is listed by the TensorFlow release that it came with, since its own number stood still for years: it is
`tf.keras` up to 2.15, and the `tf_keras` package after. Keras 3 is listed by its own release.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from ckptscope.releases.names import Release
from ckptscope.releases.tables import Table, table
from ckptscope.releases.tensorflows import tensorflow

KERAS_3 = Release(3, 0)
FIRST_TENSORFLOW_WITH_KERAS_3 = Release(2, 16)


@dataclass(frozen=True)
class KerasClass:
    arguments: frozenset[str]
    """The config keys that it takes."""
    defaults: Mapping[str, Any]
    """The defaults of its arguments, where they are plain values."""
    required: tuple[str, ...]
    takes_any: bool
    """It passes over keys that it does not know."""
    name: str
    """Its own, where it was found by an alias."""

    def takes(self, argument: str) -> bool:
        return self.takes_any or argument in self.arguments


@dataclass(frozen=True)
class Keras:
    """One Keras. `release` is 3.x for Keras 3, and the TensorFlow release for Keras 2, so all of them sort by age.

    A `kind` is layer, initializer, regularizer, constraint, loss, metric, schedule, activation or optimizer;
    or new_optimizer (Keras 2's second set), registered (`Custom>Adam`), or path (`keras.layers.Dense`).
    """

    release: Release

    def __str__(self) -> str:
        return f"{self.package} {self.release}"

    @property
    def package(self) -> str:
        if self.release >= KERAS_3:
            return "Keras"
        return "tf_keras" if self.release >= FIRST_TENSORFLOW_WITH_KERAS_3 else "tf.keras"

    def fact(self, name: str) -> Any:
        return _table(self.release).get("facts", name, self.release)

    def find_class(self, kind: str, name: str) -> KerasClass | None:
        return _find_class(self.release, kind, name)

    def has_function(self, kind: str, name: str) -> bool:
        return bool(_table(self.release).get("functions", f"{kind}/{name}", self.release))

    def activation_values(self, name: str) -> list[float] | None:
        """What the activation gives for a few fixed inputs. They differ between releases if its meaning does."""
        values = _table(self.release).get("functions", f"activation/{name}", self.release)
        return values if isinstance(values, list) else None


@cache
def all_kerases() -> tuple[Keras, ...]:
    """Every Keras in the tables: Keras 2, then Keras 3, each oldest first."""
    return tuple(Keras(release) for product in ("keras2", "keras3") for release in table(product).releases)


def keras(release: Release) -> Keras | None:
    """Keras 3 of that release, or the Keras 2 of that TensorFlow release. None if it is outside the tables."""
    return Keras(release) if release in _table(release).releases else None


def keras_of_tensorflow(release: Release) -> Keras | None:
    """What `tf.keras` is there. Keras 3 is installed separately; this is the one that the harvest ran with."""
    known = tensorflow(release)
    return keras(Release.parse(known.keras)) if known else None


def _table(release: Release) -> Table:
    return table("keras3" if release >= KERAS_3 else "keras2")


@lru_cache(maxsize=1 << 15)  # the names come from files
def _find_class(release: Release, kind: str, name: str) -> KerasClass | None:
    label = _table(release).get("names", f"{kind}/{name}", release)
    return _class(release, label) if label else None


@cache
def _class(release: Release, label: str) -> KerasClass:
    record = _table(release).get("classes", label, release)
    arguments, defaults = frozenset(record.get("arguments", ())), record.get("defaults", {})
    base = Keras(release).find_class("layer", "Layer") if record.get("extends_layer") else None
    if base:
        arguments, defaults = arguments | base.arguments, {**base.defaults, **defaults}
    return KerasClass(arguments, defaults, tuple(record.get("required", ())), record.get("takes_any", False), label)


@lru_cache(maxsize=1 << 12)
def default_arguments(generation: int, layer: str) -> Mapping[str, Any]:
    """A config lacks an argument because its writer did, so each default is the first that the generation had."""
    defaults: dict[str, Any] = {}
    for known in all_kerases() if generation > 1 else ():
        if (known.release >= KERAS_3) == (generation == 3) and (found := known.find_class("layer", layer)):
            defaults = {**found.defaults, **defaults}
    return defaults
