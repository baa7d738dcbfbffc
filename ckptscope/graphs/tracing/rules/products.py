"""Matrix products and transforms. A multiply-add counts as 2."""

from __future__ import annotations

import math
from functools import reduce

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import ConflictError, Size
from ckptscope.graphs.tracing.rules.table import Outcomes, like, rule
from ckptscope.graphs.tracing.steps import Step


def _matrices(step: Step) -> tuple[Shape, Size]:
    """The shape of the product, and the size that is summed over."""
    is_batched = step.op.startswith("Batch")
    a, b = (step.dims(n) if is_batched else step.ranked(n, 2) for n in (0, 1))
    flags = ("adj_x", "adj_y") if is_batched else ("transpose_a", "transpose_b")
    rows, inner_a = a[:-3:-1] if step.attr(flags[0]) else a[-2:]
    inner_b, columns = b[:-3:-1] if step.attr(flags[1]) else b[-2:]
    return (*shapes.broadcast(a[:-2], b[:-2]), rows, columns), shapes.same_size(inner_a, inner_b)


@rule(
    "MatMul SparseMatMul QuantizedMatMul _FusedMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3",
    lambda step: shapes.count(2, step.output_elements(), _matrices(step)[1]),
)
def _matrix_product(step: Step) -> Outcomes:
    return [_matrices(step)[0], (), ()]


def einsum_sizes(equation: str, operands: list[Shape]) -> tuple[Shape, list[Size]]:
    """The shape of the result, and the sizes that are summed over."""
    left, _, right = equation.replace(" ", "").partition("->")
    sizes: dict[str, Size] = {}
    batches: list[Shape] = [()]
    for labels, shape in zip(left.split(","), operands, strict=True):
        before, dots, after = labels.partition("...")
        extra = len(shape) - len(before) - len(after)
        if extra < 0 or (extra and not dots):
            raise ConflictError(f"{labels} does not fit a tensor of rank {len(shape)}")
        batches.append(shape[len(before) : len(before) + extra])
        for label, size in zip(before + after, shape[: len(before)] + shape[len(before) + extra :], strict=True):
            sizes[label] = shapes.same_size(sizes.get(label), size)
    before, dots, after = right.partition("...")
    batch = reduce(shapes.broadcast, batches) if dots else ()
    result = (*(sizes[label] for label in before), *batch, *(sizes[label] for label in after))
    return result, [size for label, size in sizes.items() if label not in right]


def _einsum(step: Step) -> tuple[Shape, list[Size]]:
    return einsum_sizes(step.attr("equation"), [step.dims(n) for n in range(len(step.inputs))])


def _einsum_flops(step: Step) -> int:
    if len(step.inputs) == 1:
        return step.elements() - step.output_elements()
    return shapes.count(2, step.output_elements(), *_einsum(step)[1])


rule("Einsum XlaEinsum", _einsum_flops)(lambda step: _einsum(step)[0])


@rule("SparseTensorDenseMatMul", lambda step: shapes.count(2, step.elements(1), step.outputs[0].shape[1]))  # type: ignore[index]
def _sparse_product(step: Step) -> Outcomes:
    return step.vector(2)[step.attr("adjoint_a")], step.ranked(3, 2)[not step.attr("adjoint_b")]


def _fourier_flops(step: Step) -> int:
    """5 N log2 N, the customary count, and half of that for real values."""
    axes = int(step.op[-2]) if step.op.endswith("D") else 1
    length = shapes.count(*(step.ints(1) if "RFFT" in step.op else step.dims()[-axes:]))
    each = (2.5 if "RFFT" in step.op else 5) * length * math.log2(max(length, 1))
    return round(each) * shapes.count(*step.dims()[:-axes])


rule("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", _fourier_flops)(like(0))


@rule("RFFT IRFFT RFFT2D IRFFT2D RFFT3D IRFFT3D", _fourier_flops)
def _real_fourier(step: Step) -> Outcomes:
    lengths = step.vector(1)
    if step.op.startswith("R") and lengths[-1]:
        lengths[-1] = lengths[-1] // 2 + 1
    return (*step.dims()[: -len(lengths)], *lengths)
