"""Freezing and serving."""

from ckptscope.findings.code import Code

# fmt: off
UNDECIDED_SWITCH = Code(
    "undecided-switch", "error", "An input chooses a branch, and nothing tells which of them is inference",
    "{subjects[0]} chooses a branch, and what it feeds does not tell which value means inference.",
)
NO_CHECKPOINT = Code(
    "no-checkpoint", "error", "The graph has variables, and no checkpoint came with it",
    "The outputs need {count:#variable} ({subjects:list}), and the file holds no values.",
    "Name the checkpoint with --weights PATH.",
)
VALUES_NOT_SAVED = Code(
    "values-not-saved", "error", "The outputs need a variable that the checkpoint lacks",
    "The outputs need {subjects:list}, which the checkpoint lacks.",
    "Use the checkpoint that was saved with this graph, by a Saver for all of tf.global_variables().",
)
WEIGHTS_DO_NOT_FIT = Code(
    "weights-do-not-fit", "error", "A saved tensor has another shape or dtype than the graph's variable",
    "The graph's {subjects[0]} is {wanted}, and the checkpoint's {found}.",
    "Use the graph that was saved with this checkpoint.",
)
CANNOT_FREEZE = Code(
    "cannot-freeze", "error", "The outputs need state or a file, which a frozen graph cannot hold",
    "A frozen graph cannot hold {subjects:list}: {reason}.",
    "Use --to saved-model.",
)
GRAPH_TOO_LARGE = Code(
    "graph-too-large", "error", "A frozen graph would be past protobuf's limit of 2 GB",
    "The graph would take {bytes:size}, and TensorFlow reads none over 2 GB.",
    "Use --to saved-model, which keeps the weights outside the graph.",
)
ASSET_NOT_FOUND = Code(
    "asset-not-found", "error", "A vocabulary that the graph reads is not in the model's folder",
    "The graph reads {path}, and no file of that name lies in the model's folder.",
)
COPY_WOULD_FAIL = Code(
    "copy-would-fail", "error", "A release would not run the copy; a warning where another would",
    "The copy does not run in TensorFlow {release}. {reasons}",
)
NEEDS_OP_LIBRARY = Code(
    "needs-op-library", "warning", "The copy has ops that are no part of TensorFlow",
    "Like the source, the copy loads only after the library that defines {ops}.",
)
OUTPUTS_ARE_RANDOM = Code(
    "outputs-are-random", "warning", "The outputs draw random numbers, as under a dropout that no input switches off",
    "The outputs draw random numbers at {subjects:list}, so two predictions can differ.",
    "If that is a dropout or noise for training, build the graph without it, and convert that with --weights.",
)
SIGNATURES_LEFT_OUT = Code(
    "signatures-left-out", "note", "The copy has one of several signatures",
    "The copy has one signature, and lacks {subjects:list}.",
    "Choose another with --signature NAME.",
)
