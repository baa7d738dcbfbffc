"""Diagnosis."""

from ckptscope.findings.code import Code

# fmt: off
WRONG_PATH = Code("wrong-path", "error", "TensorFlow was given a path that it cannot use")
WRONG_LOADER = Code("wrong-loader", "error", "The file was read with the loader of another format")
DAMAGED_CHECKPOINT = Code("damaged-checkpoint", "error", "The error is that of a damaged file")
OTHER_RELEASE = Code("other-release", "error", "Another release, an add-on or custom code wrote the model")
OUT_OF_MEMORY = Code("out-of-memory", "error", "The cause is a lack of memory")
NOT_IN_CHECKPOINT = Code("not-in-checkpoint", "error", "A variable was neither restored nor initialized")
UNKNOWN_ERROR = Code("unknown-error", "error", "The message is not recognised")
PACKED = Code("packed", "error", "The model is still in its archive")
EMPTIED_CACHE = Code("emptied-cache", "error", "A folder in TensorFlow Hub's cache has lost its files")
PARTS_ELSEWHERE = Code("parts-elsewhere", "error", "Parts of a save lie on the disks of other machines")
SERVING_LAYOUT = Code("serving-layout", "error", "The folders are not as TensorFlow Serving wants them")
MISSING_HUB_MODULE = Code("missing-hub-module", "error", "A layer names a Hub model that is not there")
H5PY_VERSION = Code("h5py-version", "error", "h5py 3 is installed beside a Keras from before it")
KERAS_BUG = Code("keras-bug", "error", "An early Keras 3 fails on a file that later ones load")
LAMBDA_GLOBALS = Code("lambda-globals", "error", "A Lambda layer uses a name that the file does not hold")
AVERAGES_MISSING = Code("averages-missing", "error", "The program asks for moving averages that were not saved")
OPTIMIZER_STATE_DIFFERS = Code("optimizer-state-differs", "error", "The saved state does not fit the rebuilt optimizer")
NOT_COMPILED = Code("not-compiled", "error", "The loaded model has no optimizer and no loss")
UNKNOWN_TAGS = Code("unknown-tags", "error", "A SavedModel lacks the tags that were asked for")
UNKNOWN_SIGNATURE = Code("unknown-signature", "error", "A SavedModel lacks the signature that was asked for")
UNKNOWN_TENSOR = Code("unknown-tensor", "error", "The graph lacks the node that was asked for")
INPUT_DIFFERS = Code("input-differs", "error", "The program feeds something that the model does not take")
