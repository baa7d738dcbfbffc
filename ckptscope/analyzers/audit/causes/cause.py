"""One reason for trouble, with its fix and its prevention."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ckptscope.analyzers.audit.result import Rename
from ckptscope.findings import code
from ckptscope.model import wording
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor


@dataclass(frozen=True)
class Cause:
    code: str
    headline: str  # one sentence for the summary; empty for a mere remark
    detail: str  # the evidence
    subjects: tuple[str, ...] = ()
    fix: str | None = None
    advice: str | None = None
    severity: Severity = "warning"
    renames: tuple[Rename, ...] = ()
    repeats_headline: bool = True  # false where `detail` says it all

    @property
    def finding(self) -> Finding:
        message = f"{self.headline} {self.detail}".strip() if self.repeats_headline else self.detail
        return code.named(self.code).saying(message, self.subjects, self.fix, severity=self.severity)


def keys(tensors: Iterable[Tensor]) -> tuple[str, ...]:
    return tuple(tensor.name for tensor in tensors)


def named(tensors: Iterable[Tensor], most: int = 3) -> str:
    return wording.listed((readable_key(tensor.name) for tensor in tensors), most)


def rewrite(path: str, tag: str, *flags: str) -> str:
    return wording.command("rewrite", path, *flags, "-o", wording.output_beside(path, tag))
