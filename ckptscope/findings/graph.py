"""Graphs."""

from ckptscope.findings.code import Code

# fmt: off
_EXPORT_AGAIN = "Export the graph again; it was cut or edited after TensorFlow wrote it."
DANGLING_INPUT = Code(
    "dangling-input", "error", "An input names no node",
    "{path} has inputs that name nothing in the graph, so TensorFlow will not load it: {subjects:list}.", _EXPORT_AGAIN,
)
DUPLICATE_NODE = Code(
    "duplicate-node", "error", "Nodes share a name",
    "{path} has several nodes of one name, so TensorFlow will not load it: {subjects:list}.", _EXPORT_AGAIN,
)
GRAPH_CYCLE = Code(
    "graph-cycle", "error", "A cycle that is no loop",
    "{path} has nodes that depend on themselves outside any loop, and can never run: {subjects:list}.", _EXPORT_AGAIN,
)
MISSING_FUNCTION = Code(
    "missing-function", "error", "A called function is absent",
    "{path} calls functions that it lacks: {subjects:list}.", _EXPORT_AGAIN,
)
RECURSIVE_FUNCTION = Code(
    "recursive-function", "warning", "A function calls itself",
    "{path} has functions that call themselves, each of which counts once: {subjects:list}.",
)
CALLS_NOT_FOLLOWED = Code(
    "calls-not-followed", "warning", "Calls nest or multiply past the limit",
    "Calls that nest more than {depth} deep, or multiply past the limit, are not counted: {subjects:list}.",
)
OP_NOT_COSTED = Code(
    "op-not-costed", "note", "There is no rule for an op",
    "There is no rule for the shapes and cost of {subjects:list}.",
)
SHAPE_CONFLICT = Code(
    "shape-conflict", "warning", "Shapes do not fit each other", "The shapes do not fit at {place}: {cause}.{others}",
    "Give each input a shape that the model takes, with --input NAME=SHAPE.",
)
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
BATCH_NORM_IN_TRAINING = Code(
    "batch-norm-in-training", "warning", "A batch norm that the outputs need is fixed in training mode",
    "Batch norm is fixed in training mode at {subjects:list}. It uses the statistics of each batch and not the moving "
    "ones, so a prediction depends on the rest of its batch.",
    "Build the graph with training=False, restore the checkpoint into it, and export that.",
)
DEFAULTS_TO_TRAINING = Code(
    "defaults-to-training", "warning", "A training switch that is not fed leaves the graph in training mode",
    "The {kind} {subjects:list} defaults to {default}, so the graph runs as in training unless it is fed.",
)
