"""Which tensors go out, under which keys and dtypes, and which cannot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote

from ckptscope.analyzers.listing import checked_roles, matching, natural
from ckptscope.errors import LimitError, UsageError
from ckptscope.formats.dtypes import is_float, item_size
from ckptscope.formats.limits import MAX_FILLED_BYTES
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import ATTRIBUTES
from ckptscope.model.role import TensorRole
from ckptscope.model.tensor import Tensor
from ckptscope.writers.export import npz, safetensors
from ckptscope.writers.export.entry import Container, Entry

Format = Literal["npz", "safetensors"]
CONTAINERS: dict[Format, Container] = {"npz": npz, "safetensors": safetensors}
LAYOUTS = ("torch",)
CASTS = ("float16", "bfloat16", "float32", "float64")
MAX_KEY_BYTES = 65_000  # a zip member's name has a 16-bit length
MAX_PADDED_STRING_BYTES = 1 << 30
# Each of these holds every value of the dtype that it stands in for.
_WIDER = {"int4": "int8", "int2": "int8", "uint4": "uint8", "uint2": "uint8"}


@dataclass(frozen=True)
class Request:
    format: Format
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    roles: Sequence[str] = ()
    cast: str | None = None
    readable_names: bool = False
    layout: str | None = None


class LeftOut(NamedTuple):
    name: str
    label: str
    dtype: str
    role: TensorRole
    reason: str


@dataclass
class Plan:
    entries: dict[Entry, Tensor] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    escaped: list[str] = field(default_factory=list)  # tensors whose names the format cannot hold as they are


def format_of(output: str, given: str | None) -> Format:
    name = (given or output.rpartition(".")[2]).strip().lower()
    for known in CONTAINERS:
        if known == name:
            return known
    raise UsageError(output, "name the output .npz or .safetensors, or give --format npz or --format safetensors")


def _matching_any(tensors: list[Tensor], patterns: Sequence[str], path: str) -> set[Tensor]:
    """A pattern that matches nothing is a typing mistake, and would quietly export the wrong set."""
    found: set[Tensor] = set()
    for pattern in map(str.strip, patterns):
        if not (matches := matching(tensors, pattern)):
            close = wording.nearest(pattern, (tensor.label for tensor in tensors))
            hint = f"; the nearest are {wording.listed(close)}" if close else ""
            raise UsageError(path, f"no tensor matches {pattern}{hint}")
        found.update(matches)
    return found


def choose(artifact: Artifact, request: Request) -> list[Tensor]:
    tensors, roles = list(artifact.tensors.values()), checked_roles(request.roles, artifact.path)
    if not tensors:
        reason = ": a .meta has the graph, and no trained values" if artifact.format.graph == "MetaGraphDef" else ""
        raise UsageError(artifact.path, f"holds no tensors{reason}")
    included = _matching_any(tensors, request.include, artifact.path) or set(tensors)
    wanted = included - _matching_any(tensors, request.exclude, artifact.path)
    if not (chosen := [tensor for tensor in tensors if tensor in wanted and (not roles or tensor.role in roles)]):
        raise UsageError(artifact.path, f"the filters leave none of its {wording.counted(len(tensors), 'tensor')}")
    # A constant can store one value for any shape, and a few of those would fill the disk.
    if sum(tensor.nbytes for tensor in chosen) > MAX_FILLED_BYTES + sum(part.size for part in artifact.parts):
        cause = (
            f"its tensors stand for more than it stores, past the limit of {MAX_FILLED_BYTES:,} bytes; use --exclude"
        )
        raise LimitError(artifact.path, cause)
    return sorted(chosen, key=lambda tensor: natural(tensor.label))


def omitted_statistics(artifact: Artifact, chosen: list[Tensor]) -> list[Tensor]:
    """Those of layers whose other tensors, or whose whole model's weights, go out."""
    taken, scopes = set(chosen), {tensor.name.partition(ATTRIBUTES)[0].rpartition("/")[0] for tensor in chosen}
    has_all_weights = all(tensor in taken for tensor in artifact.tensors.values() if tensor.role == "weight")
    return [
        tensor
        for tensor in artifact.tensors.values()
        if tensor.purpose in ("moving_mean", "moving_variance", "statistic") and tensor not in taken
        if has_all_weights or tensor.name.partition(ATTRIBUTES)[0].rpartition("/")[0] in scopes
    ]


def _output_dtype(dtype: str, request: Request) -> str:
    if is_float(dtype):
        return request.cast or (dtype if dtype in CONTAINERS[request.format].DTYPES else "float32")
    return _WIDER.get(dtype, dtype.removeprefix("q"))


def _string_entry(key: str, shape: tuple[int, ...], tensor: Tensor) -> Entry | str:
    width = 1
    for element in tensor.strings():
        if element.endswith(b"\0"):
            return "numpy would drop the zero bytes that end a string"
        width = max(width, len(element))
    if width * tensor.elements > MAX_PADDED_STRING_BYTES:
        return f"padded to one length, its strings would be past the limit of {MAX_PADDED_STRING_BYTES:,} bytes"
    return Entry(key, f"S{width}", shape, width * tensor.elements)


def _entry(key: str, tensor: Tensor, request: Request) -> Entry | str:
    """The entry, or the reason that there can be none."""
    container, dtype = CONTAINERS[request.format], _output_dtype(tensor.dtype, request)
    shape = tuple(size for size in tensor.shape if size is not None)
    if dtype not in container.DTYPES:
        return f".{request.format} has no {dtype} type"
    if shape != tensor.shape:
        return "its shape is not fully known"
    if len(shape) > container.MAX_RANK:
        return f"it has more than {container.MAX_RANK} axes"
    if len(key.encode()) > MAX_KEY_BYTES:
        return f"its name is past the limit of {MAX_KEY_BYTES:,} bytes"
    if dtype == "string":
        return _string_entry(key, shape, tensor)
    return Entry(key, dtype, shape, tensor.elements * item_size(dtype))


def _percent_escaped(name: str) -> str:
    """`urllib.parse.unquote` undoes it."""
    return quote(name, safe="", errors="surrogateescape").replace(".", "%2E").replace("__", "%5F_")


def make_plan(tensors: list[Tensor], request: Request) -> Plan:
    plan, container = Plan(), CONTAINERS[request.format]
    # A readable name that two tensors share, or that is another's stored name, gives way to the stored one.
    uses = Counter(name for tensor in tensors for name in {tensor.label, tensor.name})
    keys: set[str] = set()
    for tensor in tensors:
        is_labelled = request.layout or (request.readable_names and uses[tensor.label] == 1)
        key = name = tensor.label if is_labelled else tensor.name
        if request.layout and key in keys:
            raise UsageError("", f"two layers would both be written as {key}; leave one out with --exclude")
        keys.add(key)
        if not container.is_usable(name) or name.encode(errors="replace").decode() != name:
            key = _percent_escaped(name)
        entry = "its escaped name is another tensor's" if key != name and key in uses else _entry(key, tensor, request)
        if isinstance(entry, str):
            plan.left_out.append(LeftOut(tensor.name, tensor.label, tensor.dtype, tensor.role, entry))
            continue
        plan.entries[entry] = tensor
        if key != name:
            plan.escaped.append(tensor.name)
    return plan
