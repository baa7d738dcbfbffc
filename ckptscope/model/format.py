"""What a file format holds, and how it is recognised and opened. `readers/registry.py` lists the formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ckptscope.formats.sniff import Content
from ckptscope.storage.files import File

if TYPE_CHECKING:
    from ckptscope.model.artifact import Artifact


@dataclass(frozen=True, eq=False)
class Format:
    """It travels to worker processes, so its functions must pickle."""

    kind: str  # its name in reports
    description: str  # completes "PATH is ..."
    # Fills the artifact in, and raises only if nothing of it can be read.
    read: Callable[[Artifact], None]
    # What `sniff` calls its leading file, or a test of that file and its first bytes.
    recognised_by: Content | Callable[[File, bytes], bool] | None = None
    companions: Callable[[File], Sequence[File]] | None = None  # the other files that the leading one needs
    extensions: tuple[str, ...] = ()  # these decide only for a file that has lost its content
    load_call: str = ""  # Python, with {path}; `info` builds TensorFlow's own calls from what is stored

    path_is: Literal["file", "prefix", "folder"] = "file"
    tensors: Literal["variables", "constants"] | None = "variables"
    # What the values of variables lie in. `ranges` are plain ranges of bytes, with no structure to check.
    store: Literal["bundle", "table", "hdf5", "ranges"] | None = "ranges"
    checksums: Literal["tensor", "block", "member", "record"] | None = None  # what one checksum covers
    graph: Literal["GraphDef", "MetaGraphDef", "SavedModel"] | None = None  # the message in its graph file
    keras: Literal["hdf5", "zip", "folder", "shards", "json"] | None = None  # what a Keras file is packed as
    is_log: bool = False
    is_port: bool = False  # another framework's: TensorFlow and Keras neither write nor load it as a model

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Format) and other.kind == self.kind

    def __hash__(self) -> int:
        return hash(self.kind)

    def __repr__(self) -> str:
        return f"Format({self.kind})"

    @property
    def is_checkpoint(self) -> bool:
        """Variables under a prefix, as a Saver or a Checkpoint writes them."""
        return self.path_is == "prefix"

    @property
    def is_folder(self) -> bool:
        return self.path_is == "folder"

    @property
    def holds_variables(self) -> bool:
        return self.tensors == "variables"

    @property
    def holds_constants(self) -> bool:
        """Whether its tensors are the constants of its graph."""
        return self.tensors == "constants"

    @property
    def is_graph_only(self) -> bool:
        """A graph without the values of its variables."""
        return self.graph is not None and not self.holds_variables

    @property
    def is_saved_model(self) -> bool:
        return self.graph == "SavedModel"
