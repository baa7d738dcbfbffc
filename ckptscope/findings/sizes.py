"""Sizes."""

from ckptscope.findings.code import Code

# fmt: off
OPTIMIZER_STATE = Code(
    "optimizer-state", "note", "Bytes that only further training needs",
    "{bytes:size} ({share}) is optimizer state, needed only to train on.",
)
LARGE_INITIALIZER = Code(
    "large-initializer", "note", "An initial value is stored in the graph",
    "{bytes:size} ({share}) is initial values, which a restore overwrites. Feed them through a placeholder, and they "
    "stay out of the graph.",
)
LARGE_CONSTANT = Code(
    "large-constant", "note", "Data is stored in the graph",
    "{bytes:size} ({share}) is constants in the graph, such as {name} ({shape:shape}). An array given to an op or a "
    "Dataset is stored so.",
    fix="Feed data through a placeholder or read it from files, and keep tables in variables.",
)
DUPLICATE_WEIGHTS = Code(
    "duplicate-weights", "note", "Weights are stored twice",
    "{bytes:size} is weights that are stored twice: {count:#tensor} with the values of another, as {copy} has those "
    "of {original}.",
    fix="Share one variable between the layers, unless the copies are meant to drift apart.",
)
EXPORTED_TWICE = Code(
    "exported-twice", "note", "Keras's `model.export` stored each weight twice",
    "{bytes:size} is a second copy of the weights, which model.export makes in some releases of Keras 3: {copy} has "
    "the values of {original}.",
    fix="Export it again with the newest Keras.",
)
WEIGHTS_IN_CONFIG = Code(
    "weights-in-config", "note", "Initial weights are stored as text in the config",
    "About {bytes:size} is initial values, as text in the config: {subjects:list} got an array as a Constant "
    "initializer. The saved weights replace them at every load.",
    fix="Build the layer without that initializer, and give it the array with set_weights.",
)
REPEATED_NODES = Code(
    "repeated-nodes", "note", "Nodes repeat, as when a loop adds to the graph",
    "{bytes:size} is nodes that repeat, such as {name}, {copies:,} times. Either a loop is unrolled, or ops are made "
    "inside the training loop and the graph grows with each step.",
    fix="Make ops once, before the loop; graph.finalize() turns any later one into an error.",
)
