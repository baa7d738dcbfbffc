"""Graphs in another release."""

from ckptscope.findings.code import Code

# fmt: off
UNKNOWN_OP = Code("unknown-op", "error", "The release lacks an op")
REMOVED_OP = Code("removed-op", "error", "The release refuses a deprecated op")
BROKEN_OP = Code("broken-op", "error", "The release has the op, and it fails all the same")
CONTRIB_OP = Code("contrib-op", "warning", "The op needs `tf.contrib` imported")
ADDON_OP = Code("addon-op", "error", "The op comes from an add-on package")
CUSTOM_OP = Code("custom-op", "error", "The op is in no known release or package")
UNKNOWN_ATTRIBUTE = Code("unknown-attribute", "error", "The release refuses an attribute")
IGNORED_ATTRIBUTE = Code(
    "ignored-attribute", "warning", "The release ignores an attribute, or a Keras argument, that can change the result",
)
CHANGED_INPUTS = Code("changed-inputs", "error", "The release defines the op with another number of inputs")
MISSING_ATTRIBUTE = Code("missing-attribute", "error", "The release needs an attribute that the file leaves out")
REFUSED_VALUE = Code(
    "refused-value", "error", "The release does not take the value or type of an attribute or an argument",
)
UNSUPPORTED_INPUT = Code(
    "unsupported-input", "error", "The release's kernel does not take this input, as in a grouped convolution",
)
VERSION_STAMP = Code("version-stamp", "error", "The graph's own version stamp excludes the release")
UNPARSABLE_VERSION = Code(
    "unparsable-version", "error", "The loader cannot parse the stored version of the writer, such as `0.12.head`",
)
UNKNOWN_DTYPE = Code("unknown-dtype", "error", "The release's reader aborts on a dtype")
DEVICE_PIN = Code("device-pin", "error", "Nodes are pinned to a device that the process lacks")
NO_CPU_KERNEL = Code("no-cpu-kernel", "error", "An op does not run on a CPU")
CHANNELS_FIRST = Code("channels-first", "error", "An op in NCHW does not run on a CPU, or only with oneDNN")
PYTHON_CALLBACK = Code("python-callback", "warning", "The graph calls Python code that it does not hold")
MISTYPED_EDGE = Code("mistyped-edge", "error", "An op is passed another type than it takes")
FROZEN_VARIABLE_IN_USE = Code(
    "frozen-variable-in-use", "error", "Freezing made a constant of a variable that an op updates or needs as such",
)
STALE_OUTPUT_SHAPES = Code("stale-output-shapes", "error", "The importer infers other shapes than the graph stores")
UNFED_PLACEHOLDER = Code("unfed-placeholder", "error", "A signature needs a placeholder that is not among its inputs")
VARIABLE_LEFT_EMPTY = Code("variable-left-empty", "error", "The outputs need a variable that the loader does not fill")
TABLE_NOT_INITIALIZED = Code("table-not-initialized", "error", "The outputs need a table that nothing initializes")
UNUSUAL_TAGS = Code("unusual-tags", "warning", "A SavedModel has no graph tagged `serve`")
TRAINING_BLOCKED = Code("training-blocked", "warning", "Inference works, but the input pipeline or the training fails")
UNTESTED_OP = Code("untested-op", "warning", "An op with state or functions was never seen to run in such a release")
