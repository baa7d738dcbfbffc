"""Salvaging."""

from ckptscope.findings.code import Code

# fmt: off
TENSORS_LOST = Code("tensors-lost", "error", "Tensors are not in the output")
NAMES_LOST = Code(
    "names-lost", "error", "Tensors may be gone without a trace",
    "Records are lost, and nothing tells which tensors they were for, so the output may lack some.",
)
GRAPH_LOST = Code(
    "graph-lost", "error", "Only the variables of a SavedModel were recovered",
    "The graph is lost, so {subjects[0]} is a checkpoint of the variables, not a SavedModel.",
    fix="Build the model in code, restore it, and export again.",
)
NOTHING_TO_SALVAGE = Code(
    "nothing-to-salvage", "error", "Nothing can be recovered",
    "Nothing of {path} can be recovered.{hint}",
)
LAYOUT_MISFIT = Code("layout-misfit", "error", "The layout for a new index does not fit the data")
BITS_REPAIRED = Code(
    "bits-repaired", "note", "A repair was derived from the checksum",
    "The repair of {labels:list} was derived from the checksum, which therefore confirms nothing. Chance that other "
    "damage passes for such a repair: {odds}.",
)
TENSORS_FILLED = Code(
    "tensors-filled", "note", "Tensors were taken from another checkpoint",
    "Taken from {source}, {caveat}: {labels:list}.",
)
UNPLACED_TENSORS = Code(
    "unplaced-tensors", "warning", "Tensors were recovered without their layer",
    "{count:#tensor is/tensors are} without a layer, under {group}.",
    fix="Keras does not look there. Read them with h5py, and assign them with set_weights.",
)
OTHER_SAVE = Code(
    "other-save", "warning", "The data is from another save than its name says",
    "The data is not from the save that its name says. It was read as {subjects[0]} describes it.",
)
