"""What the user asks of `graph`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ckptscope.errors import UsageError
from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.model import wording

ShapeLike = str | Sequence[int | None]
_OPEN_SIZES = ("?", "none", "null", "-1")


@dataclass(frozen=True)
class Request:
    batch: int | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    signature: str | None = None
    tags: tuple[str, ...] = ()
    inputs_of: str | None = None
    depth: int = 1

    def command(self, path: str, more_shapes: Mapping[str, Shape]) -> str:
        """The command that repeats this request with further input shapes."""
        words = ["--batch", str(self.batch)] if self.batch else []
        words += ["--tags", ",".join(self.tags)] if self.tags else []
        words += ["--signature", self.signature] if self.signature else []
        for output in self.outputs:
            words += ["--output", output]
        for name, shape in {**self.shapes, **more_shapes}.items():
            words += ["--input", f"{name}={wording.shape_text(shape).replace('×', 'x')}"]
        return wording.command("graph", path, *words)


def parse_shape(name: str, given: ShapeLike, batch: int | None) -> Shape:
    """Takes `1,224,224,3`, `1x224x224x3`, `(None, 224, 224, 3)` and the like. An open first size is the batch."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    words = re.findall(r"[^\s,x×*()\[\]]+", text.lower().replace("scalar", ""))
    if not all(word in _OPEN_SIZES or re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise UsageError("", f"{text} is no shape for {name}; write its sizes as in {name}=1,224,224,3")
    shape = tuple((None if axis else batch) if w in _OPEN_SIZES else int(w) for axis, w in enumerate(words))
    try:
        shapes.check(shape)
    except shapes.ConflictError as error:
        raise UsageError("", f"the shape of {name} is larger than TensorFlow allows") from error
    return shape
