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
