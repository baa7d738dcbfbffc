"""Paths and files."""

from ckptscope.findings.code import Code

# fmt: off
NOT_FOUND = Code("not-found", "error", "The path leads to nothing")
AMBIGUOUS_PATH = Code("ambiguous-path", "error", "A folder holds several unrelated artifacts")
UNKNOWN_FORMAT = Code("unknown-format", "error", "The file is of no known kind")
FOREIGN_FORMAT = Code("foreign-format", "error", "A PyTorch, ONNX, TFLite or other foreign model")
NOT_KERAS = Code(
    "not-keras", "warning", "An HDF5 file that Keras did not write",
    "{subjects[0]} is HDF5, but has none of the groups that Keras writes. It may hold a data set.",
)
UNSUPPORTED = Code("unsupported", "error", "The job does not apply to this kind of file")
OVER_LIMIT = Code("over-limit", "error", "The input is past a [limit](limits.md)")
OUTSIDE_PATH = Code("outside-path", "warning", "A path inside the file leads out of its folder, and was not followed")
BAD_ARGUMENT = Code("bad-argument", "error", "An argument makes no sense, or names nothing")
BAD_OUTPUT = Code("bad-output", "error", "The output cannot be written, or would destroy something")
FAILED = Code("failed", "error", "The job could not be done for another reason")
NEWEST_TAKEN = Code(
    "newest-taken", "note", "A prefix without its step, or a folder, stands for the newest checkpoint",
    "{given} stands for {subjects[0]}, {which}.",
)
NEWER_CHECKPOINT = Code(
    "newer-checkpoint", "note", "The folder has a newer checkpoint than the state file names",
    "The state file names {name}, which is used here, but {newer} has a higher number.",
)
STALE_STATE_FILE = Code("stale-state-file", "warning", "The state file leads elsewhere or nowhere")
UNREADABLE_STATE_FILE = Code("unreadable-state-file", "warning", "TensorFlow cannot parse the state file")
ABSOLUTE_STATE_PATH = Code("absolute-state-path", "note", "The state file works now, and will not after a move")
NO_STATE_FILE = Code(
    "no-state-file", "note", "The folder has no state file, so TensorFlow needs the prefix",
    "{subjects[0]} has no file named checkpoint, so TensorFlow finds nothing when given the folder.",
)
NOT_THE_PREFIX = Code(
    "not-the-prefix", "note", "TensorFlow would not take the path as given",
    "Given {name}, TensorFlow {effect}, whatever state the checkpoint is in.",
)
PATTERN_IN_PATH = Code(
    "pattern-in-path", "warning", "TensorFlow would read the path as a glob",
    "TensorFlow takes the brackets in this path for a pattern, and finds no matching files.",
    fix="Rename the folder or the files.",
)
LEFTOVER_FILES = Code("leftover-files", "warning", "Temporary files of an interrupted save")
UNKNOWN_FIELD = Code(
    "unknown-field", "note", "A text graph has fields that the reader does not know",
    "{subjects[0]} has fields that no known TensorFlow release defines. They were skipped.",
)
NO_WEIGHTS_FILE = Code("no-weights-file", "note", "No weights file obviously belongs to a Keras model.json")
SPARSE_TENSORS = Code(
    "sparse-tensors", "warning", "An ONNX model has sparse tensors, which are not read",
    "{subjects[0]} has {number:#sparse tensor}, left out of every list and check.",
)
