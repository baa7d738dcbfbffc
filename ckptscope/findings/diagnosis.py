"""Diagnosis."""

from ckptscope.findings.code import Code

# fmt: off
WRONG_PATH = Code("wrong-path", "error", "TensorFlow was given a path that it cannot use")
WRONG_LOADER = Code("wrong-loader", "error", "A name-based checkpoint was read as an object-based one")
DAMAGED_CHECKPOINT = Code("damaged-checkpoint", "error", "The error is that of a damaged file")
OTHER_RELEASE = Code("other-release", "error", "Another release, an add-on or custom code wrote the model")
OUT_OF_MEMORY = Code("out-of-memory", "error", "The cause is a lack of memory")
NOT_IN_CHECKPOINT = Code("not-in-checkpoint", "error", "A variable was neither restored nor initialized")
UNKNOWN_ERROR = Code("unknown-error", "error", "The message is not recognised")
