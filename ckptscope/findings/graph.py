"""Graphs."""

from ckptscope.findings.code import Code

# fmt: off
DANGLING_INPUT = Code("dangling-input", "warning", "An input names no node")
DUPLICATE_NODE = Code("duplicate-node", "warning", "Nodes share a name")
GRAPH_CYCLE = Code("graph-cycle", "warning", "A cycle that is no loop")
MISSING_FUNCTION = Code("missing-function", "warning", "A called function is absent")
RECURSIVE_FUNCTION = Code("recursive-function", "warning", "A function calls itself")
CALLS_NOT_FOLLOWED = Code("calls-not-followed", "warning", "Calls nest or multiply past the limit")
OP_NOT_COSTED = Code(
    "op-not-costed", "note", "There is no rule for an op",
    "There is no rule for the shapes and cost of {subjects:list}.",
)
SHAPE_CONFLICT = Code("shape-conflict", "warning", "Shapes do not fit each other")
INPUT_SIZE_UNKNOWN = Code("input-size-unknown", "warning", "An input has an unknown size beside the batch")
INPUT_SHAPE_OVERRIDDEN = Code(
    "input-shape-overridden", "note", "`--input` replaced a stored shape",
    "The file declares {described}. TensorFlow would refuse the shape that was measured.",
)
BATCH_IS_FIXED = Code(
    "batch-is-fixed", "warning", "`--batch` has no effect",
    "The inputs' shapes fix the batch at {batch}, so --batch {asked} has no effect.",
    fix="Override a shape with --input NAME=SHAPE.",
)
NO_OUTPUTS = Code("no-outputs", "warning", "No node looks like an output", "No node looks like an output of a model.")
