"""A stored tensor. Its values stay in the file until they are asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ckptscope.errors import DamagedError, LimitError, UnsupportedError
from ckptscope.formats.dtypes import Shape, item_size, numpy_dtype
from ckptscope.formats.slices import Box
from ckptscope.model.role import UNCLASSIFIED, Purpose, TensorRole, Verdict
from ckptscope.storage.files import File

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Piece(NamedTuple):
    """A stored range of a tensor. It lies beyond `file.size` where the file is cut or absent."""

    file: File
    offset: int
    length: int
    crc: int | None = None  # masked CRC32C, in bundles
    box: Box | None = None  # for a slice


class Quantization(NamedTuple):
    """A value is `(stored - zero_point) * scale`, with one pair for the tensor or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[float, ...]
    axis: int | None = None


class Use(NamedTuple):
    """An op of a port's graph that takes a tensor, past any that only dequantizes or casts it."""

    op: str  # in the format's own spelling: CONV_2D, Gemm, _FusedMatMul
    position: int  # among the op's inputs
    node: int  # the op's place in the file; the tensors of one op share it
    attributes: tuple[tuple[str, int | float], ...] = ()  # those that bear on the values: transB, group, epsilon


class ValueSource(Protocol):
    @property
    def path(self) -> str: ...

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        """Little-endian C-order bytes in bounded chunks; or, for strings and variants, one element at a time."""


@dataclass(slots=True, eq=False, repr=False)
class Tensor:
    name: str
    dtype: str
    shape: Shape
    pieces: tuple[Piece, ...]
    source: ValueSource
    verdict: Verdict = UNCLASSIFIED
    slot_of: str | None = None  # the weight that a slot or an average belongs to
    readable_name: str | None = None
    quantization: Quantization | None = None
    uses: tuple[Use, ...] = ()

    def __repr__(self) -> str:
        return f"Tensor({self.name!r}, {self.dtype}, {list(self.shape)}, {self.role})"

    @property
    def key(self) -> bytes:
        """The name as stored, which need not be UTF-8."""
        return self.name.encode("utf-8", "surrogateescape")

    @property
    def label(self) -> str:
        """The name to show to people."""
        return self.readable_name or self.name

    @property
    def role(self) -> TensorRole:
        return self.verdict.role

    @property
    def purpose(self) -> Purpose:
        return self.verdict.purpose

    @property
    def elements(self) -> int:
        return math.prod([size or 0 for size in self.shape])

    @property
    def is_numeric(self) -> bool:
        return item_size(self.dtype) > 0

    @property
    def nbytes(self) -> int:
        """The size of the values; for strings and variants, the stored size."""
        return self.elements * item_size(self.dtype) if self.is_numeric else sum(p.length for p in self.pieces)

    def chunks(self) -> Iterator[bytes]:
        """Numeric values as little-endian C-order bytes. Damage raises, at the latest after the last chunk."""
        if not self.is_numeric:
            raise UnsupportedError(self.source.path, f"{self.name} holds {self.dtype} values, not numbers")
        left = self.nbytes
        for chunk in self.source.stream(self):
            left -= len(chunk)
            if left < 0 or len(chunk) % item_size(self.dtype):
                break
            yield chunk
        else:
            if not left:
                return
        raise DamagedError(self.source.path, f"the stored values of {self.name} do not fit its shape and dtype")

    def arrays(self) -> Iterator[NDArray[Any]]:
        """`chunks` as flat, read-only arrays."""
        import numpy as np

        return (np.frombuffer(chunk, numpy_dtype(self.dtype)) for chunk in self.chunks())

    def strings(self) -> Iterator[bytes]:
        """The elements of a string tensor, or the serialized elements of a variant, in C order."""
        if self.dtype not in ("string", "variant"):
            raise UnsupportedError(self.source.path, f"{self.name} holds {self.dtype} values, not strings")
        return self.source.stream(self)

    def read(self) -> NDArray[Any]:
        """The whole tensor. Strings and variants come as an array of `bytes` objects."""
        import numpy as np

        if self.is_numeric:
            # Growing as the chunks come allocates nothing for bytes that a damaged file only claims to have.
            data = bytearray()
            for chunk in self.chunks():
                data += chunk
            values = np.frombuffer(data, numpy_dtype(self.dtype))
        else:
            values = np.array(list(self.strings()), dtype=object)
        if values.size != self.elements:
            raise DamagedError(self.source.path, f"the stored values of {self.name} do not fit its shape")
        try:
            return values.reshape([size or 0 for size in self.shape])
        except ValueError as error:
            raise LimitError(self.source.path, f"numpy cannot hold the shape of {self.name}: {error}") from error

    def sha256(self) -> str:
        import hashlib

        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()
