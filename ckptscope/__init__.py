"""Forensics for TensorFlow and Keras model files, without TensorFlow."""

from typing import TYPE_CHECKING

from ckptscope.errors import (
    AccessError,
    ChecksumError,
    CkptscopeError,
    DamagedError,
    LimitError,
    OutputError,
    PathError,
    RestoreError,
    TruncatedError,
    UnsupportedError,
    UsageError,
)

if TYPE_CHECKING:
    from ckptscope.api.assert_restored import assert_restored
    from ckptscope.api.audit import audit
    from ckptscope.api.compat import compat
    from ckptscope.api.convert import convert
    from ckptscope.api.diff import diff
    from ckptscope.api.export import export
    from ckptscope.api.graph import graph
    from ckptscope.api.history import history
    from ckptscope.api.info import info
    from ckptscope.api.ls import ls
    from ckptscope.api.open import open
    from ckptscope.api.report import report
    from ckptscope.api.result import Report
    from ckptscope.api.rewrite import rewrite
    from ckptscope.api.salvage import salvage
    from ckptscope.api.scan import scan
    from ckptscope.api.show import show
    from ckptscope.api.sizes import sizes
    from ckptscope.api.verify import verify
    from ckptscope.api.why import why
    from ckptscope.model.artifact import Artifact
    from ckptscope.model.finding import Finding
    from ckptscope.model.tensor import Tensor

__version__ = "0.1.0"
__all__ = [
    "AccessError", "Artifact", "ChecksumError", "CkptscopeError", "DamagedError", "Finding", "LimitError",
    "OutputError", "PathError", "Report", "RestoreError", "Tensor", "TruncatedError", "UnsupportedError", "UsageError",
    "assert_restored", "audit", "compat", "convert", "diff", "export", "graph", "history", "info", "ls", "open",
    "report", "rewrite", "salvage", "scan", "show", "sizes", "verify", "why",
]  # fmt: skip
_CLASS_MODULES = {
    "Artifact": "model.artifact",
    "Finding": "model.finding",
    "Report": "api.result",
    "Tensor": "model.tensor",
}

if not TYPE_CHECKING:
    # Each name is imported at its first use, so that one command does not pay for the others.
    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'ckptscope' has no attribute {name!r}")
        return getattr(import_module("ckptscope." + _CLASS_MODULES.get(name, f"api.{name}")), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
