"""Whether an artifact is intact and its numbers sane; if not, which tensors suffered and from what."""

from ckptscope.analyzers.verify.result import Verification
from ckptscope.analyzers.verify.verdict import verify_artifact, verify_location

__all__ = ["Verification", "verify_artifact", "verify_location"]
