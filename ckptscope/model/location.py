"""Where an artifact is. Finding that out is cheap, and the answer pickles."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ckptscope.formats import v1
from ckptscope.model.finding import Finding
from ckptscope.model.format import Format
from ckptscope.storage import paths
from ckptscope.storage.files import File

Kind = str  # a format's name in reports
CHECKPOINT_KINDS = ("bundle", "v1_checkpoint")
FOLDER_KINDS = ("saved_model", "keras_dir")
# `vgg_16.ckpt` and `resnet50` are names of models, not steps.
_NUMBERED = re.compile(r"(.*-|.*_(?=\d+$)|)(\d{1,18})(\.ckpt|)", re.DOTALL)


@dataclass(frozen=True)
class Location:
    format: Format
    path: str  # the one that TensorFlow wants: a prefix, a shard pattern, a folder or a file
    files: tuple[File, ...]  # those of its files that exist
    findings: tuple[Finding, ...] = ()  # about how the given path led here
    is_named_by_folder: bool = field(default=False, compare=False)  # a checkpoint that no state file led to

    @property
    def kind(self) -> Kind:
        return self.format.kind

    @property
    def name(self) -> str:
        """The last name of the path, without a V1 shard pattern."""
        return v1.SHARD_SUFFIX.sub("", paths.basename(self.path))

    @property
    def folder(self) -> str:
        """The folder that no path inside the artifact may leave."""
        return self.path if self.format.is_folder and self.files[0].path != self.path else paths.parent(self.path)

    @property
    def series(self) -> tuple[str, int | None]:
        """The name without its step or epoch, and that number: `("model.ckpt-", 120)`, `("cp-.ckpt", 5)`."""
        match = _NUMBERED.fullmatch(self.name)
        return (match[1] + match[3], int(match[2])) if match else (self.name, None)
