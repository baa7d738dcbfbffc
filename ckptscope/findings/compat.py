"""Keras models and writers in another release."""

from ckptscope.findings.code import Code

# fmt: off
KERAS_FORMAT = Code("keras-format", "error", "This Keras does not load this kind of file")
UNKNOWN_CLASS = Code("unknown-class", "error", "Keras lacks a class or a function")
UNKNOWN_ARGUMENT = Code("unknown-argument", "error", "Keras refuses an argument")
MISSING_ARGUMENT = Code("missing-argument", "error", "Keras needs an argument that the file leaves out")
CUSTOM_OBJECT = Code("custom-object", "warning", "The model needs `custom_objects`")
LAMBDA_BYTECODE = Code("lambda-bytecode", "warning", "A Lambda layer holds the bytecode of one Python version")
CHANGED_MEANING = Code("changed-meaning", "warning", "Keras computes something else under the same name")
USE_TF_KERAS = Code(
    "use-tf-keras", "note", "`tf_keras` would load the file",
    "{releases}, which is Keras 2 for newer TensorFlow, loads the file.",
)
WEIGHTS_ONLY = Code("weights-only", "warning", "Whether the weights load depends on your code")
NO_GRAPH = Code(
    "no-graph", "note", "Whether the checkpoint restores depends on your code",
    "The checkpoint holds no graph, so whether it restores depends on your code more than on the release.",
)
INCOMPLETE = Code("incomplete", "error", "A part that the verdict needs is absent or damaged")
NEWER_WRITER = Code(
    "newer-writer", "warning", "The writer is newer than the target, or may be",
    "Possible version gap: the writer, {writer}, {verb} newer than {target}. Nothing in the file blocks it, but "
    "TensorFlow does not promise that an older release loads a newer file.",
)
SOURCE_MISMATCH = Code(
    "source-mismatch", "note", "The file contradicts `--source-tf`",
    "--source-tf says {stated}, but the file points to {writer}: {evidence}.",
)
UNTESTED = Code("untested", "warning", "Nothing is known to block the model, but no trial covers a part of it")
UNKNOWN_RELEASE = Code("unknown-release", "warning", "The target is outside the tables")
UNLOADABLE_LAYOUT = Code("unloadable-layout", "warning", "A file is not named or placed as the loader expects")
WINDOWS_SEPARATORS = Code(
    "windows-separators", "warning", "Keras 2 wrote the weights' paths with backslashes, on Windows",
    "Keras 2 on Windows stored the layers under paths such as {subjects[0]}. Any other system looks for them with "
    "slashes, and finds no variables.",
)
CONTRADICTORY_CONFIG = Code(
    "contradictory-config", "error", "A Keras config does not fit the weights beside it",
    "The file contradicts itself, so load_model fails: {fault}.",
    fix="Take the config and the weights from the same save, or undo the edit of the config.",
)
USE_CONVERT = Code(
    "use-convert", "note", "`convert` writes a copy that the newest Keras loads",
    "{keras} does not load it as it is, but loads a converted copy.",
)
