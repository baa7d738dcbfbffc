"""The inputs of a live run: the arrays of an .npz file, or made-up ones."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ckptscope.errors import AccessError, LimitError, UsageError
from ckptscope.formats.dtypes import Shape, dtype_name, is_float, item_size, numpy_dtype, shape_of
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.wiring import ancestors
from ckptscope.live.process import local_path
from ckptscope.model.graph import Graph, attribute, node_name
from ckptscope.model.wording import listed, nearest, shape_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_MADE_UP_ELEMENTS = 1 << 26
_MADE_UP_BATCH, _MADE_UP_SIZE = 2, 32
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")


class Input(NamedTuple):
    node: str
    names: tuple[str, ...]  # those that it answers to, its key in a signature first
    dtype: str
    shape: Shape | None
    is_required: bool


def read_arrays(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """An .npy file counts as an .npz with one unnamed array."""
    import numpy as np

    name = os.fspath(path)
    try:
        with open(local_path(name), "rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            arrays = {"arr_0": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except OSError as error:
        raise AccessError(name, (error.strerror or str(error)).lower()) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
        cause = (
            "holds Python objects, which are never unpickled" if "Object arrays" in str(error) else "is no .npz file"
        )
        raise UsageError(name, f"{cause}; write it with numpy.savez(FILE, NAME=array)") from error
    except MemoryError as error:
        raise LimitError(name, "holds an array that does not fit in memory") from error
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise UsageError(name, "is a zip archive of other things than arrays")
    return arrays


def _input(node: NodeDef, keys: Iterable[str], is_needed: bool) -> Input:
    dtype, shape = attribute(node, "dtype"), attribute(node, "shape")
    sizes = None if shape is None or shape.shape.unknown_rank else shape_of(shape.shape)
    names = (*dict.fromkeys(keys), node.name, f"{node.name}:0")
    is_required = is_needed and node.op != "PlaceholderWithDefault"
    return Input(node.name, names, dtype_name(dtype.type if dtype else 0), sizes, is_required)


def inputs_for(graph: Graph, targets: Iterable[str]) -> list[Input]:
    """The placeholders and the signatures' inputs. Those that `targets` need are required, and come first."""
    keys: dict[str, list[str]] = {}
    for signature in graph.signatures.values():
        for key, info in sorted(signature.inputs.items()):
            keys.setdefault(node_name(info.name), []).append(key)
    wiring = GraphIndex(graph).top.wiring
    needed = {node.name for node in ancestors(wiring.named(targets))}
    placeholders = (node for node in graph.nodes.values() if node.op in _PLACEHOLDERS)
    inputs = [_input(node, keys.get(node.name, ()), node.name in needed) for node in placeholders]
    return sorted(inputs, key=lambda found: not found.is_required)


def _fitted(array: NDArray[Any], wanted: Input, path: str) -> NDArray[Any]:
    import numpy as np

    name, shape = wanted.names[0], wanted.shape
    # Before graph version 22, a placeholder of any shape was stored as a scalar.
    if shape and (len(shape) != array.ndim or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True))):
        hint = "; add a batch axis" if array.ndim + 1 == len(shape) else ""
        raise UsageError(path, f"{name} has the shape {shape_text(array.shape)}, not {shape_text(shape)}{hint}")
    if (array.dtype.kind in "SU") != (wanted.dtype == "string"):
        raise UsageError(path, f"{name} holds {array.dtype} values, and the graph takes {wanted.dtype}")
    if array.dtype.kind == "f" and "int" in wanted.dtype and not np.array_equal(array, np.trunc(array)):
        raise UsageError(path, f"{name} holds fractions, and the graph takes {wanted.dtype}")
    return np.char.encode(array, "utf-8") if array.dtype.kind == "U" else array


def match_arrays(inputs: list[Input], arrays: Mapping[str, NDArray[Any]], path: str) -> dict[str, NDArray[Any]]:
    """The arrays by the node that takes them. A lone unnamed array goes to the lone required input."""
    required = [wanted for wanted in inputs if wanted.is_required]
    by_name = {name: wanted for wanted in reversed(inputs) for name in wanted.names}
    if len(required) == 1:
        by_name.setdefault("arr_0", required[0])
    expected = listed(f"{i.names[0]} ({i.dtype}, {shape_text(i.shape)})" for i in required) or "no input"
    feeds = {}
    for name, array in arrays.items():
        if name not in by_name:
            close = nearest(name, (wanted.names[0] for wanted in inputs))
            hint = f"the nearest are {listed(close)}" if close else f"it needs {expected}"
            raise UsageError(path, f"the graph has no input named {name}; {hint}")
        feeds[by_name[name].node] = _fitted(array, by_name[name], path)
    if absent := [wanted.names[0] for wanted in required if wanted.node not in feeds]:
        raise UsageError(path, f"has no array named {listed(absent)}; the graph needs {expected}")
    return feeds


def make_up_arrays(inputs: list[Input], path: str) -> dict[str, NDArray[Any]]:
    """The same every time, by name: floats from 0 to 1, integers 0 and 1, and flags off."""
    import numpy as np

    generator, arrays = np.random.default_rng(0), {}
    for wanted in (wanted for wanted in inputs if wanted.is_required):
        name, is_flag = wanted.names[0], wanted.dtype == "bool"
        if not item_size(wanted.dtype) or (wanted.shape is None and not is_flag):
            described = f"{wanted.dtype}, shape {shape_text(wanted.shape)}"
            raise UsageError(
                path, f"no value can be made up for the input {name} ({described}); pass --inputs FILE.npz"
            )
        shape = [
            (_MADE_UP_SIZE if axis else _MADE_UP_BATCH) if n is None else n for axis, n in enumerate(wanted.shape or ())
        ]
        if np.prod(shape, dtype=float) > MAX_MADE_UP_ELEMENTS:
            raise LimitError(
                path, f"the input {name} is past {MAX_MADE_UP_ELEMENTS:,} elements; pass --inputs FILE.npz"
            )
        if is_float(wanted.dtype):
            arrays[name] = generator.random(shape, np.float32)
        else:
            arrays[name] = generator.integers(0, 1 if is_flag else 2, shape).astype(numpy_dtype(wanted.dtype))
    return arrays
