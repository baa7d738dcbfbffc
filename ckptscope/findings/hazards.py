"""Hazards."""

from ckptscope.findings.code import Code

# fmt: off
RUNS_CODE = Code("runs-code", "warning", "Loading or running it executes Python")
READS_FILES = Code("reads-files", "warning", "Its ops read files")
WRITES_FILES = Code("writes-files", "warning", "Its ops write files")
USES_NETWORK = Code("uses-network", "warning", "Its ops contact hosts")
