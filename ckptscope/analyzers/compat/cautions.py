"""What can still go wrong where nothing blocks."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.embedded import embedded_configs
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.writer import Writer
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.location import CHECKPOINT_KINDS
from ckptscope.releases import KERAS_3, Release, tensorflow_releases


def direction(writer: Writer, target: Target) -> Iterator[Finding]:
    """TensorFlow promises that newer releases load older files, and not the reverse."""
    keras, consumer = Release.of(writer.keras), target.tensorflow
    oldest, newest = Release.of(writer.oldest), Release.of(writer.newest)
    if keras and not (oldest or newest):
        oldest = newest = keras if keras >= KERAS_3 else tensorflow_releases()[0]
    if target.known_keras and (consumer is None or (keras and keras >= KERAS_3)):
        consumer = target.known_keras.release
    if consumer is None or (newest or tensorflow_releases()[-1]) <= consumer:
        return
    is_sure = oldest is not None and oldest > consumer
    message = (
        f"Possible version gap: the writer, {writer.phrase}, {'is' if is_sure else 'may be'} newer than {target}. "
        "Nothing in the file blocks it, but TensorFlow does not promise that an older release loads a newer file."
    )
    fix = "Compare the outputs of both releases on a few inputs."
    yield Finding("newer-writer", "warning", message, fix=fix if is_sure else "State the writer with --source-tf X.Y.")


def contradiction(found: Writer, stated: Release) -> Iterator[Finding]:
    if not (Release.of(found.oldest) or stated) <= stated <= (Release.of(found.newest) or stated):
        message = f"--source-tf says {stated}, but the file points to {found.phrase}: {'; '.join(found.evidence)}."
        yield Finding("source-mismatch", "note", message)


def restore_cautions(artifact: Artifact, target: Target) -> Iterator[Finding]:
    """A checkpoint without a graph is restored into a model that the user's code builds."""
    if artifact.kind not in CHECKPOINT_KINDS or artifact.graphs:
        return
    audit = f"Run {wording.command('audit', artifact.path, '--against', 'FRESH')}, where FRESH is a checkpoint saved "
    audit += "from the newly built model in the target release."
    layers = [path for path, config in embedded_configs(artifact) if str(config.get("class_name")).startswith("CuDNN")]
    if layers and not target.gpu:
        message = (
            f"CuDNN layers wrote the weights of {wording.listed(layers)}. They run only on a GPU, and a plain GRU or "
            "LSTM looks for other names and another layout: in any release it silently keeps its random weights."
        )
        yield Finding("cudnn-layout", "warning", message, tuple(layers), audit)
        return
    message = "The checkpoint holds no graph, so whether it restores depends on your code more than on the release."
    yield Finding("no-graph", "note", message, fix=audit)
