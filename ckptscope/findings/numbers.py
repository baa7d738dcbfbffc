"""Numbers."""

from ckptscope.findings.code import Code

# fmt: off
NON_FINITE = Code("non-finite", "error", "NaN or Inf")
NON_FINITE_STATE = Code("non-finite-state", "warning", "NaN or Inf where it may be meant")
NEGATIVE_VARIANCE = Code("negative-variance", "error", "A variance below zero")
ABSURD_MAGNITUDE = Code("absurd-magnitude", "warning", "Values too large for healthy training")
ALL_ZERO_KERNEL = Code("all-zero-kernel", "warning", "A kernel of nothing but zeros")
ZERO_RUN = Code("zero-run", "warning", "A run of zeros amid dense values")
