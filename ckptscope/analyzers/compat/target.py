"""The consumer: the releases and the kind of process that are to use the file."""

import sys
from dataclasses import dataclass

from ckptscope.errors import UsageError
from ckptscope.releases import FIRST_TENSORFLOW_WITH_KERAS_3, KERAS_3, Keras, Release, keras, keras_of_tensorflow

# Before this, one Keras number stood for several TensorFlow releases, and for a standalone Keras too.
FIRST_KERAS_NUMBERED_AS_TENSORFLOW = Release(2, 4)
_DISTRIBUTIONS = {
    "TensorFlow": (
        "tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-macos", "tensorflow-intel", "tensorflow-rocm",
        "tensorflow-aarch64", "intel-tensorflow", "tf-nightly", "tf-nightly-cpu",
    ),
    "Keras": ("keras", "keras-nightly"),
}  # fmt: skip


@dataclass(frozen=True)
class Target:
    """With no release, every release in the tables is asked about."""

    tensorflow: Release | None = None
    keras: Release | None = None
    """By Keras's own number. Without it, the `tf.keras` of `tensorflow` is meant."""
    gpu: bool = False
    v1_loader: bool = False
    """It loads a SavedModel into a Session even under TensorFlow 2."""

    @property
    def is_set(self) -> bool:
        return bool(self.tensorflow or self.keras)

    @property
    def known_keras(self) -> Keras | None:
        """None outside the tables."""
        if self.keras:
            return keras(self.keras) if self.keras >= FIRST_KERAS_NUMBERED_AS_TENSORFLOW else None
        return keras_of_tensorflow(self.tensorflow) if self.tensorflow else None

    def __str__(self) -> str:
        products = {"TensorFlow": self.tensorflow, "Keras": self.keras}
        return " with ".join(f"{name} {release}" for name, release in products.items() if release)

    @classmethod
    def parse(
        cls, tensorflow: str | None = None, keras: str | None = None, *, gpu: bool = False, v1_loader: bool = False
    ) -> "Target":
        """From releases as people type them, or `installed`. Raises UsageError for a malformed one."""
        release, keras_release = parse_release(tensorflow, "TensorFlow"), parse_release(keras, "Keras")
        if release and release >= FIRST_TENSORFLOW_WITH_KERAS_3 and _means_installed(tensorflow) and not keras_release:
            beside = _installed("Keras")
            keras_release = beside if beside and beside >= KERAS_3 else None
        return cls(release, keras_release, gpu, v1_loader)


def parse_release(text: str | None, product: str) -> Release | None:
    if text is None:
        return None
    if not isinstance(text, str):  # as a float, 1.10 would be 1.1
        raise UsageError("", f'give the {product} release as a string such as "1.12", not as {text!r}')
    if _means_installed(text):
        if release := _installed(product):
            return release
        raise UsageError("", f"{product} is not installed for {sys.executable}; name a release instead")
    try:
        return Release.parse(text)
    except ValueError as error:
        raise UsageError("", f"{error}, or as installed") from error


def _means_installed(text: str | None) -> bool:
    return (text or "").strip().lower() == "installed"


def _installed(product: str) -> Release | None:
    """Read from the package's metadata, since importing it takes seconds."""
    from importlib.metadata import distributions

    return next((Release.of(d.version) for name in _DISTRIBUTIONS[product] for d in distributions(name=name)), None)
