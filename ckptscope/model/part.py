"""One file of an artifact."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ckptscope.errors import CkptscopeError
from ckptscope.model.role import Role
from ckptscope.storage.files import File

# data: a bundle's shard. table: a V1 file. container: HDF5 or zip. side: a small companion. stray: of no use.
PartPurpose = Literal["index", "data", "table", "graph", "container", "asset", "events", "side", "stray"]

_FALLBACK_ROLES: dict[PartPurpose, Role] = {
    "index": "index",
    "table": "index",
    "graph": "graph",
    "asset": "asset",
    "data": "unreferenced",
    "stray": "unreferenced",
}
_PLACEHOLDER_CODES = ("git-lfs-pointer", "html-page", "utf8-round-trip")


@dataclass(frozen=True)
class Part:
    file: File  # of size 0 where it is absent
    purpose: PartPurpose
    holds: str  # in words
    state: Literal["present", "absent", "damaged"] = "present"
    error: CkptscopeError | None = None  # why it is not present
    expected_size: int | None = None
    rest: Role | None = None  # of the bytes that nothing claims, where the purpose does not tell

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def is_placeholder(self) -> bool:
        """Whether none of its bytes are the real file's."""
        return self.error is not None and self.error.code in _PLACEHOLDER_CODES

    @property
    def fallback_owner(self) -> tuple[str, Role]:
        """The owner and role of the bytes that nothing else claims."""
        role = self.rest or _FALLBACK_ROLES.get(self.purpose, "container")
        if self.purpose in ("asset", "side", "stray", "events"):
            return f"[{self.file.name}]", role
        return f"[{role}]", role
