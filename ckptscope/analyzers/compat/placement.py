"""Nodes against the machine: device pins, CPU kernels, and ops that need more than a kernel."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.loader import Loader
from ckptscope.analyzers.compat.registry import found, lacking
from ckptscope.analyzers.compat.usage import Usage
from ckptscope.findings import codes
from ckptscope.formats.dtypes import dtype_name
from ckptscope.graphs.devices import LOADER_OPTIONS, parse_device
from ckptscope.releases import Release, TensorFlow, plain_value

FIRST_TO_FORGIVE_PINS = Release(2, 1)
FIRST_TO_COMPILE_FUNCTIONS = Release(2, 1)
FIRST_WITH_ONEDNN_BY_DEFAULT = Release(2, 9)
FIRST_TO_NORMALIZE_CHANNELS_FIRST = Release(1, 15)
FIRST_TO_REWRITE_SQUARES = Release(1, 13)

_EXPANDED_OPS = ("AccumulateNV2",)  # replaced by others before they need a kernel
CALLBACK_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_GPU_OPS = {"Cudnn": None, "Nccl": "--cpu"}


def placement_blockers(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    if not loader.places(usage):
        return
    yield from _pin(usage, loader)
    if loader.tensorflow.op(usage.op) is None:
        return
    yield from _kernel(usage, loader)
    if not loader.runs(usage):
        return
    if usage.op in CALLBACK_OPS:
        message = f"{usage.op} calls a Python function that lived in the writer's process and is not in the file."
        yield found(
            usage, codes.PYTHON_CALLBACK, "no", message, "Build the graph from code, or use TensorFlow ops there."
        )
    if not loader.gpu:
        yield from _channels_first(usage, loader)
    if (
        usage.quirk == "squares"
        and loader.release >= FIRST_TO_REWRITE_SQUARES
        and _has_kernel(usage, loader.tensorflow)
    ):
        for blocker in _kernel(replace(usage, op="Square"), loader):
            yield replace(blocker, message=f"The optimizer turns x * x into Square. {blocker.message}")


def _pin(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    device = parse_device(usage.device)
    has_gpu = loader.gpu and device.kind == "GPU" and not device.is_remote
    if device.is_default or (has_gpu and not device.number):
        return
    pinned = f"Nodes are pinned to {usage.device}"
    blocker = found(
        usage, codes.DEVICE_PIN, "no", f"{pinned}, which the process lacks.", LOADER_OPTIONS, rewrite="--cpu"
    )
    blocker = replace(blocker, op=None)
    forgives = loader.eager and loader.release >= FIRST_TO_FORGIVE_PINS
    if device.is_remote:  # soft placement finds another device, but not another job
        yield blocker
    elif usage.in_function and not loader.places_strictly(usage):
        message = f"{pinned} inside functions, which fails only with soft placement off."
        yield replace(blocker, answer="yes", message=message)
    elif forgives:
        message = f"{pinned}. tf.saved_model.load forgives that, but the v1 loader and other Session users do not."
        yield replace(blocker, answer="yes", message=message)
    elif has_gpu:
        yield replace(blocker, answer="unknown", message=f"{pinned}, which needs {device.number + 1} GPUs.")
    else:
        yield blocker


def _types(usage: Usage, tensorflow: TensorFlow, name: str) -> list[Any] | None:
    """The node's dtypes for an attribute. None if the op has no such attribute."""
    definition = tensorflow.op(usage.op)
    if not definition or name not in definition.attrs:
        return None
    value = plain_value(usage.attrs[name]) if name in usage.attrs else definition.attrs[name].default
    return value if isinstance(value, list) else [value]


def _has_kernel(usage: Usage, tensorflow: TensorFlow) -> bool:
    return any(
        all(
            (types := _types(usage, tensorflow, name)) is not None and all(dtype in served for dtype in types)
            for name, served in kernel.items()
        )
        for kernel in tensorflow.cpu_kernels(usage.op)
    )


def _kernel(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    compiled = usage.compiled and loader.release >= FIRST_TO_COMPILE_FUNCTIONS
    if compiled or usage.op in _EXPANDED_OPS or "_kernel" in usage.attrs or _has_kernel(usage, loader.tensorflow):
        return
    if family := next(filter(usage.op.startswith, _GPU_OPS), None):
        if not loader.gpu:
            flag = _GPU_OPS[family]
            yield found(usage, codes.NO_CPU_KERNEL, "no", f"{usage.op} runs only on a GPU.", "Use a GPU.", rewrite=flag)
        return
    constrained = sorted({name for kernel in loader.tensorflow.cpu_kernels(usage.op) for name in kernel})
    types = ", ".join(
        f"{name}={dtype_name(dtype)}"
        for name in constrained
        for dtype in _types(usage, loader.tensorflow, name) or ()
        if isinstance(dtype, int)
    )
    message = f"{usage.op} has no CPU kernel" + (f" for {types}" if types else "")
    blocker = lacking(usage, codes.NO_CPU_KERNEL, message, lambda known: _has_kernel(usage, known))
    if loader.gpu:
        blocker = replace(blocker, answer="unknown", message=f"{blocker.message} The tables do not list GPU kernels.")
    yield blocker


def _channels_first(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    layout = plain_value(usage.attrs["data_format"]) if "data_format" in usage.attrs else ""
    if not str(layout).startswith("NC") or usage.compiled:
        return
    flag = None if layout == "NCHW_VECT_C" or usage.op.startswith(("_", "Quantized")) else "--cpu"
    if "BiasAdd" in usage.op or "FusedBatchNorm" in usage.op:
        if loader.release >= FIRST_TO_NORMALIZE_CHANNELS_FIRST:
            return
    elif loader.release >= FIRST_WITH_ONEDNN_BY_DEFAULT:
        message = f"{usage.op} in {layout} runs on a CPU only where oneDNN is on, which depends on the processor."
        way_out = "Set TF_ENABLE_ONEDNN_OPTS=1 on x86-64, or use a GPU."
        yield found(usage, codes.CHANNELS_FIRST, "unknown", message, way_out, attribute="data_format", rewrite=flag)
        return
    message = f"{usage.op} does not run in {layout} on a CPU."
    yield found(usage, codes.CHANNELS_FIRST, "no", message, "Use a GPU.", attribute="data_format", rewrite=flag)
