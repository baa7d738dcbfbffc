"""TensorFlow's dtypes: their numbers, names and widths."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from ckptscope.formats import protos

# In the order of their numbers, from 1. Sub-byte types take a whole byte in a checkpoint.
_WIDTHS = {
    "float32": 4, "float64": 8, "int32": 4, "uint8": 1, "int16": 2, "int8": 1, "string": 0, "complex64": 8,
    "int64": 8, "bool": 1, "qint8": 1, "quint8": 1, "qint32": 4, "bfloat16": 2, "qint16": 2, "quint16": 2,
    "uint16": 2, "complex128": 16, "float16": 2, "resource": 0, "variant": 0, "uint32": 4, "uint64": 8,
    "float8_e5m2": 1, "float8_e4m3fn": 1, "float8_e4m3fnuz": 1, "float8_e4m3b11fnuz": 1, "float8_e5m2fnuz": 1,
    "int4": 1, "uint4": 1, "int2": 1, "uint2": 1, "float4_e2m1fn": 1,
}  # fmt: skip
_NAMES = dict(enumerate(_WIDTHS, 1))
NUMBERS = {name: number for number, name in _NAMES.items()}
_REFERENCE_OFFSET = 100
SAFETENSORS_CODES = {
    "bool": "BOOL", "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64",
    "uint8": "U8", "uint16": "U16", "uint32": "U32", "uint64": "U64",
    "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64", "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2",
}  # fmt: skip

Shape = tuple[int | None, ...]


def dtype_name(number: int) -> str:
    """The name of a dtype or of its reference type."""
    return _NAMES.get(number) or _NAMES.get(number - _REFERENCE_OFFSET) or f"dtype{number}"


def item_size(dtype: str) -> int:
    """Bytes for each element; 0 for a dtype that is not numeric."""
    return _WIDTHS.get(dtype, 0)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_integer(dtype: str) -> bool:
    return dtype.startswith(("int", "uint"))


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """The little-endian numpy dtype of a numeric dtype; quantized ones are plain integers."""
    import numpy as np

    if dtype.startswith(("bfloat", "float8", "float4")) or dtype in ("int4", "uint4", "int2", "uint2"):
        import ml_dtypes

        if not hasattr(ml_dtypes, dtype):
            from ckptscope.errors import UnsupportedError

            raise UnsupportedError("", f"{dtype} values need a newer ml_dtypes: pip install --upgrade ml_dtypes")
        narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
        return narrow
    return np.dtype(dtype.removeprefix("q")).newbyteorder("<")


def swap_bytes(data: bytes, dtype: str) -> bytes:
    """Big-endian values as little-endian ones, or the reverse."""
    import numpy as np

    width = item_size(dtype) // (2 if dtype.startswith("complex") else 1)
    return np.frombuffer(data, f"u{width}").byteswap().tobytes()


def shape_of(proto: protos.TensorShapeProto) -> Shape:
    """A TensorShapeProto's sizes, with None for an unknown one."""
    return tuple([None if dim.size < 0 else dim.size for dim in proto.dim])
