"""Damage."""

from ckptscope.findings.code import Code

# fmt: off
CUT_SHORT = Code("cut-short", "error", "A file ends too early")
EMPTY_FILE = Code("empty-file", "error", "A file has no bytes")
MISSING_INDEX = Code("missing-index", "error", "A bundle's `.index` is absent")
MISSING_SHARD = Code("missing-shard", "error", "A data shard is absent")
MISSING_ASSET = Code("missing-asset", "error", "A SavedModel's asset is absent")
MISSING_WEIGHTS = Code("missing-weights", "error", "A `.keras` file has no weights member")
SWAPPED_SHARDS = Code("swapped-shards", "error", "Shards have each other's names")
RENAMED_FILE = Code("renamed-file", "error", "A missing file is there under another name")
INTERRUPTED_SAVE = Code("interrupted-save", "error", "A save stopped before its files were moved into place")
MISMATCHED_FILES = Code("mismatched-files", "error", "The index and the data are from different saves")
GIT_LFS_POINTER = Code("git-lfs-pointer", "error", "A Git LFS pointer is in the file's place")
HTML_PAGE = Code("html-page", "error", "A web page is in the file's place")
LINE_ENDINGS = Code("line-endings", "error", "Line endings were converted")
UTF8_ROUND_TRIP = Code("utf8-round-trip", "error", "The file was decoded as text and saved again")
SHIFTED_BYTES = Code("shifted-bytes", "error", "Bytes were added or lost in the middle")
ZEROED = Code("zeroed", "error", "Zeros are in the place of data")
FLIPPED_BIT = Code("flipped-bit", "error", "One bit is wrong")
CHECKSUM_MISMATCH = Code(
    "checksum-mismatch", "error", "Bytes differ from their checksum, for no cause that can be told",
)
MALFORMED = Code("malformed", "error", "The bytes are not what the format requires")
DAMAGED_OBJECT_GRAPH = Code(
    "damaged-object-graph", "error", "The object graph cannot be read, so roles go by names",
    "{path}: the object graph is damaged, so TensorFlow cannot restore from this checkpoint.",
)
OVERLAPPING_TENSORS = Code("overlapping-tensors", "error", "The index gives the same bytes to two tensors")
TRAILING_BYTES = Code("trailing-bytes", "warning", "A file goes on after its last tensor")
UNREFERENCED_BYTES = Code("unreferenced-bytes", "warning", "Bytes that nothing refers to")
DANGLING_REFERENCE = Code("dangling-reference", "error", "A graph refers to something that it lacks")
FINGERPRINT_MISMATCH = Code("fingerprint-mismatch", "error", "A SavedModel differs from its `fingerprint.pb`")
BAD_CHECKPOINT = Code("bad-checkpoint", "warning", "Another checkpoint of the series is damaged or has NaN")
UNREADABLE_TENSOR = Code("unreadable-tensor", "error", "Values that the command needed cannot be read")
