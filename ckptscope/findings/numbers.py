"""Numbers."""

from ckptscope.findings.code import Code

_EARLIER = "Go back to a checkpoint from before training diverged."
_WHERE = " in {count:#tensor}: {labels:list}."

# fmt: off
NON_FINITE = Code("non-finite", "error", "NaN or Inf", "NaN or Inf" + _WHERE, _EARLIER)
NON_FINITE_STATE = Code(
    "non-finite-state", "note", "NaN or Inf where it may be meant", "NaN or Inf, which may be meant there," + _WHERE,
    "Nothing to do, unless the model computes with them.",
)
NEGATIVE_VARIANCE = Code(
    "negative-variance", "warning", "A variance below zero", "A negative variance, whose root is NaN," + _WHERE,
    _EARLIER,
)
ABSURD_MAGNITUDE = Code(
    "absurd-magnitude", "warning", "Values too large for healthy training",
    "Values too large to come from healthy training" + _WHERE, _EARLIER,
)
ALL_ZERO_KERNEL = Code(
    "all-zero-kernel", "warning", "A kernel of nothing but zeros", "Nothing but zeros" + _WHERE,
    "Check that these were initialized and trained.",
)
STATISTICS_NEVER_UPDATED = Code(
    "statistics-never-updated", "warning", "A trained batch norm still has its initial moving statistics",
    "Batch norm was trained, but its moving statistics were never updated, so it computes something else in "
    "inference. The mean is all 0" + _WHERE,
    "Train on with the ops of tf.GraphKeys.UPDATE_OPS run at each step, and the layer called with training=True.",
)
ZERO_RUN = Code(
    "zero-run", "warning", "A run of zeros amid dense values",
    "A run of zeros amid dense values, as a lost disk block leaves," + _WHERE, "Compare with another copy.",
)
