"""Live checks."""

from ckptscope.findings.code import Code

_COULD_NOT = "{who} could not {job} ({call}): {error}"

# fmt: off
LIVE_LOADED = Code("live-loaded", "note", "The real load worked", "{who} did {job} ({call}).")
LIVE_PARTIAL = Code("live-partial", "error", "The real restore left variables out",
    "{who} raised nothing when asked to {job}, but skipped {count:#variable}: {subjects:list}.")
LIVE_FAILED = Code("live-failed", "error", "The real load or run raised", _COULD_NOT)
LIVE_CRASHED = Code("live-crashed", "error", "The process died", _COULD_NOT)
LIVE_TIMEOUT = Code("live-timeout", "error", "The time limit passed", _COULD_NOT)
LIVE_NOT_TRIED = Code("live-not-tried", "warning", "There was nothing to try",
    "{who} was not asked to {job}: {error}.")
NO_TENSORFLOW = Code("no-tensorflow", "error", "The interpreter has no TensorFlow")
LIVE_AGREED = Code("live-agreed", "note", "The copy gave the source's outputs in a real run",
    "The copy in {copy} agrees with the source in {source} on {count:#output}, to within {difference:.2g}.")
LIVE_DISAGREED = Code("live-disagreed", "error", "The copy failed or gave other outputs in a real run",
    "The copy in {copy} does not agree with the source in {source}: {problem}.")
