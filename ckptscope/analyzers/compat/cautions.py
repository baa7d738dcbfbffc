"""What can still go wrong where nothing blocks."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.writer import Writer
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.releases import KERAS_3, Release, tensorflow_releases
from ckptscope.weights.recurrent import contrib_cudnn_weights, cudnn_layers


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
    fix = "Compare the outputs of both releases on a few inputs."
    yield codes.NEWER_WRITER(
        fix=fix if is_sure else "State the writer with --source-tf X.Y.",
        writer=writer.phrase,
        verb="is" if is_sure else "may be",
        target=target,
    )


def contradiction(found: Writer, stated: Release) -> Iterator[Finding]:
    if not (Release.of(found.oldest) or stated) <= stated <= (Release.of(found.newest) or stated):
        yield codes.SOURCE_MISMATCH(stated=stated, writer=found.phrase, evidence="; ".join(found.evidence))


def restore_cautions(artifact: Artifact, target: Target) -> Iterator[Finding]:
    """A checkpoint without a graph is restored into a model that the user's code builds."""
    if not artifact.format.is_checkpoint or artifact.graphs:
        return
    audit = f"Run {wording.command('audit', artifact.path, '--against', 'FRESH')}, where FRESH is a checkpoint saved "
    audit += "from the newly built model in the target release."
    layers = [layer.scope for layer in cudnn_layers(artifact.tensors, artifact.object_graph)]
    layers += dict.fromkeys(t.name.rpartition("/")[0] for t in contrib_cudnn_weights(artifact.tensors.values()))
    if layers and not target.gpu:
        message = (
            f"CuDNN layers wrote the weights of {wording.listed(layers)}. They run only on a GPU, and a plain GRU or "
            "LSTM looks for other names and another layout, so it does not get these weights in any release."
        )
        yield codes.CUDNN_LAYOUT.saying(message, layers, audit)
        return
    yield codes.NO_GRAPH(fix=audit)
