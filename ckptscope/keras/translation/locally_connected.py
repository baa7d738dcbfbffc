"""A locally connected layer: a frozen convolution that only gathers each window, then one matrix for each window."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Layer, Link
from ckptscope.keras.translation.context import Context, Plan, Step, changed, known_sizes
from ckptscope.keras.variables import is_channels_first, per_axis
from ckptscope.keras.weight import Weight

if TYPE_CHECKING:
    from ckptscope.keras.weight import Array

_MOST_GATHERED = 8192  # values in a window; the gathering kernel has the square of that


def locally_connected(context: Context, layer: Layer, first: Link) -> Plan:
    import numpy as np

    sizes, get, is_first = known_sizes(first), layer.arguments.get, is_channels_first(layer)
    image, channels = (sizes[1:], sizes[0]) if is_first else (sizes[:-1], sizes[-1])
    rank, filters = len(image), layer.arguments["filters"]
    window, strides = per_axis(get("kernel_size"), rank), per_axis(get("strides") or 1, rank)
    margins = [[n // 2, (n - 1) // 2] if get("padding") == "same" else [0, 0] for n in window]
    grid = [
        (size + sum(margin) - n) // s + 1 for size, margin, n, s in zip(image, margins, window, strides, strict=True)
    ]
    places, width = math.prod(grid), math.prod(window) * channels
    if width > _MOST_GATHERED:
        raise NoExactFormError(f"each of its windows has {width:,} values, past the limit of {_MOST_GATHERED:,}")

    def gathered() -> Array:
        """For each window and each of its values, the value's place in the flat input; -1 in the padding."""
        numbers = np.arange(math.prod(sizes)).reshape(sizes)
        padded = np.pad(np.moveaxis(numbers, 0, -1) if is_first else numbers, [*margins, [0, 0]], constant_values=-1)
        views = np.lib.stride_tricks.sliding_window_view(padded, window, tuple(range(rank)))
        return np.moveaxis(views[tuple(slice(None, None, s) for s in strides)], rank, -1).reshape(places, width)

    def per_window(stored: Array) -> Array:
        if get("implementation", 1) == 1:
            by_channel = stored.reshape(places, channels, -1, filters)
            return by_channel.transpose(0, 2, 1, 3) if is_first else stored
        sources = gathered()
        outputs = np.arange(places * filters).reshape((filters, places) if is_first else (places, filters))
        outputs = (outputs.T if is_first else outputs)[:, None, :]
        if get("implementation") == 2:  # one matrix from all inputs to all outputs
            picked = stored.reshape(math.prod(sizes), -1)[sources[:, :, None], outputs]
        else:  # its entries that count, sorted by output and input
            keys = outputs * math.prod(sizes) + sources[:, :, None]
            picked = stored[np.searchsorted(np.sort(keys[sources >= 0], axis=None), keys).clip(max=stored.size - 1)]
        return np.where(sources[:, :, None] >= 0, picked, 0)

    kernel = layer.weights["kernel"]
    is_as_stored = get("implementation", 1) == 1 and not is_first and kernel.shape == (places, width, filters)
    weights = {"kernel": kernel if is_as_stored else Weight.derived(per_window, (places, width, filters), kernel)}
    if bias := layer.weights.get("bias"):
        # With channels first, Keras reshapes the bias where it should transpose it.
        weights["bias"] = (
            bias.reshaped(filters, places).transposed(1, 0) if is_first else bias.reshaped(places, filters)
        )
    gather = {"kernel": Weight.of(np.eye(width, dtype="float32").reshape(*window, channels, width), kernel.dtype)}
    gone = dict.fromkeys(("filters", "kernel_size", "strides", "padding", "data_format", "use_bias"), ...)
    matrices = {"equation": "bpw,pwf->bpf", "output_shape": [places, filters], "bias_axes": bias and "pf"}
    # An activation such as softmax needs the axes of the output.
    main = changed(layer, "EinsumDense", weights, **gone, **matrices, activation="linear")
    steps: list[Step] = [context.new("Permute", dims=[*range(2, rank + 2), 1])] if is_first else []
    if get("padding") == "same":
        steps.append(context.new(f"ZeroPadding{rank}D", padding=margins[0] if rank == 1 else margins))
    fixed = {"filters": width, "kernel_size": window, "strides": strides, "use_bias": False, "trainable": False}
    steps += [context.new(f"Conv{rank}D", gather, **fixed), context.new("Reshape", target_shape=[places, width]), main]
    steps.append(context.new("Reshape", target_shape=[*grid, filters]))
    if is_first:
        steps.append(context.new("Permute", dims=[rank + 1, *range(1, rank + 1)]))
    if get("activation") not in (None, "linear"):
        steps.append(context.new("Activation", activation=get("activation")))
    return steps
