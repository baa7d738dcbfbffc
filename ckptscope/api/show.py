"""`ckptscope.show`."""

from __future__ import annotations

from ckptscope.analyzers.show.values import Shown, show_tensor
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.keras.vocabularies import with_vocabularies


def show(
    path: PathLike, name: str, *, slice: str | None = None, bins: int = 10, all_values: bool = False
) -> Report[Shown]:
    """A tensor's first values, its statistics and its histogram, in bounded memory.

    `name` is its key or its readable name. `slice` is a NumPy index such as `"0:2, 5"`. For the array itself, use
    `ckptscope.open(path).find_tensor(name).read()`.
    """
    artifact = open(path)
    holder = artifact if name in artifact.tensors else with_vocabularies(artifact)
    return make_report("show", artifact.path, show_tensor(holder, name, slice, bins, all_values), artifact)
