"""Differences."""

from ckptscope.findings.code import Code

# fmt: off
STRUCTURE_DIFFERS = Code(
    "structure-differs", "error", "The structures differ",
    "The structure differs in {places:#place}.",
)
VALUES_DIFFER = Code("values-differ", "error", "Values differ")
RUNS_DIVERGE = Code("runs-diverge", "error", "The outputs of a live run differ")
