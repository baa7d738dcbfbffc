"""Parsing, strings and sparse tensors, whose sizes mostly depend on the data."""

from __future__ import annotations

from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import Outcome, Outcomes, content, fixed, like, rule, shape_input
from ckptscope.graphs.tracing.steps import Step

rule(
    "AsString StringToNumber StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringLower "
    "StringUpper StringStrip StringLength RegexReplace StaticRegexReplace RegexFullMatch StaticRegexFullMatch "
    "Substr DecodeBase64 EncodeBase64 UnicodeTranscode Bucketize"
)(like(0))
rule("DecodeCSV")(lambda step: [step.inputs[0].shape] * len(step.outputs))
rule("DecodeRaw")(lambda step: (*step.dims(), None))
rule("StringSplit StringSplitV2")(lambda step: [(None, 2), (None,), content([step.ranked(0, 1)[0], None])])
rule("StringNGrams")(lambda step: [(None,), step.inputs[1].shape])
rule("SparseToDense")(shape_input(1))
rule("SparseReorder")(lambda step: [step.inputs[0].shape, step.inputs[1].shape])
rule("SparseCross SparseCrossV2 SparseCrossHashed")(fixed((None, 2), (None,), (2,)))
rule("DenseToDenseSetOperation DenseToSparseSetOperation")(fixed((None, None), (None,), (None,)))
rule("SparseFillEmptyRows")(
    lambda step: [(None, step.ranked(0, 2)[1]), (None,), (step.vector(2)[0],), step.ranked(0, 2)[:1]]
)


@rule("SparseReshape")
def _sparse_reshape(step: Step) -> Outcomes:
    sizes = [None if size == -1 else size for size in step.vector(2)]
    return [(step.ranked(0, 2)[0], len(sizes)), content(sizes)]


@rule(
    "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments "
    "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    lambda step: shapes.count(step.elements(1), *step.dims()[1:]),
)
def _sparse_segments(step: Step) -> Outcomes:
    return (step.inputs[3].scalar if step.op.endswith("Segments") else None, *step.dims()[1:])


@rule("ParseExample ParseExampleV2 ParseSingleExample")
def _parse(step: Step) -> Outcomes:
    batch = step.ranked(0, 1) if step.op == "ParseExample" else step.dims()
    sparse = len(step.attr("sparse_types"))
    dense = [shapes.from_sizes(shape) for shape in step.attr("dense_shapes")]
    outcomes: list[Outcome] = [
        *[(None, len(batch) + 1)] * sparse,
        *[(None,)] * sparse,
        *[content([*batch, None])] * sparse,
        *[None if shape is None else (*batch, *shape) for shape in dense],
    ]
    return outcomes + [(None,)] * (len(step.outputs) - len(outcomes))
