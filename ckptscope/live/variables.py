"""A live variable as a Tensor, whose values are fetched only when they are read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ckptscope.analyzers.audit.variable_set import ANY_SHAPE
from ckptscope.errors import UsageError
from ckptscope.formats.dtypes import Shape, numpy_dtype
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import CHUNK_BYTES


def describe(model: Any) -> str:
    name = getattr(model, "name", None)
    return f"<{type(model).__name__} {name}>" if isinstance(name, str) else f"<{type(model).__name__}>"


def is_variable(value: Any) -> bool:
    """Of TensorFlow or of Keras 3, which share no base class."""
    return all(hasattr(type(value), name) for name in ("assign", "dtype", "shape"))


def own_name(variable: Any) -> str:
    return str(getattr(variable, "path", None) or variable.name).removesuffix(":0")


@dataclass(frozen=True)
class _LiveSource:
    path: str
    parts: list[Any]
    session: Any

    def _fetch(self, variable: Any) -> Any:
        if self.session is None and not getattr(variable, "_in_graph_mode", not hasattr(variable, "numpy")):
            return variable.numpy()
        import tensorflow as tf

        session = self.session or tf.compat.v1.get_default_session()
        if session is None or session.graph is not variable.graph:
            raise UsageError(self.path, "belongs to a graph, whose values only a session has; pass the session")
        try:
            return session.run(variable)
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
            return None

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        """Nothing, for a variable that was never initialized."""
        import numpy as np

        fetched = [self._fetch(part) for part in self.parts]
        if any(value is None for value in fetched):
            return
        values = np.asarray(fetched[0], dtype=None if tensor.is_numeric else object)
        if len(self.parts) > 1:
            values = np.empty([size or 0 for size in tensor.shape], values.dtype)
            for part, value in zip(self.parts, fetched, strict=True):
                box = zip(part._save_slice_info.var_offset, value.shape, strict=True)
                values[tuple(slice(start, start + size) for start, size in box)] = value
        flat = values.reshape(-1)
        if not tensor.is_numeric:
            yield from flat
            return
        step = CHUNK_BYTES // flat.itemsize
        for start in range(0, flat.size, step):
            yield flat[start : start + step].astype(numpy_dtype(tensor.dtype), copy=False).tobytes()


def _shape(variable: Any) -> Shape:
    if whole := getattr(variable, "_save_slice_info", None):
        return tuple(map(int, whole.full_shape))
    if getattr(variable.shape, "rank", 0) is None:
        return ANY_SHAPE
    return tuple(variable.shape.as_list() if hasattr(variable.shape, "as_list") else variable.shape)


def tensor_of(key: str, parts: list[Any], session: Any = None) -> Tensor:
    """`parts` is one variable, or the partitions of one."""

    dtype = parts[0].dtype
    name = dtype if isinstance(dtype, str) else dtype.base_dtype.name
    return Tensor(key, name, _shape(parts[0]), (), _LiveSource(key, parts, session))
