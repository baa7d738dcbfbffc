"""Exporting."""

from ckptscope.findings.code import Code

# fmt: off
NOTHING_TO_EXPORT = Code(
    "nothing-to-export", "error", "No tensor is left to write",
    "None of the chosen tensors fits: {labels:list}.",
)
TENSOR_LEFT_OUT = Code(
    "tensor-left-out", "warning", "The format cannot hold a tensor",
    "The output lacks {count:#tensor}: {reasons}.",
)
BOOKKEEPING_LEFT_OUT = Code(
    "bookkeeping-left-out", "note", "Bookkeeping that the format cannot hold was left out",
    "The output lacks bookkeeping that only TensorFlow needs: {reasons}.",
)
DTYPE_REPLACED = Code(
    "dtype-replaced", "note", "A tensor was written in a dtype that the format has",
    "Where .{format} lacks a dtype, the same values are stored in another: {pairs}.",
)
NAME_ESCAPED = Code(
    "name-escaped", "note", "A name was changed to fit the format",
    ".{format} cannot hold these names, so they are percent-escaped: {subjects:list}.",
)
CAST_OVERFLOW = Code(
    "cast-overflow", "error", "Values do not fit the cast",
    "As {cast}, {values:#value} would become infinite, in {labels:list}.",
)
CAST_UNDERFLOW = Code(
    "cast-underflow", "note", "Values became zero in the cast",
    "{values} in {tensors} became zero, being too small for {cast}.",
)
STATISTICS_LEFT_OUT = Code(
    "statistics-left-out", "warning", "The export has a layer's weights without its moving statistics",
    "The output lacks {labels:list}. Normalization layers compute with these at inference.",
)
NEWER_READER_NEEDED = Code(
    "newer-reader-needed", "warning", "Older releases of safetensors refuse the file",
    "safetensors 0.6 and older refuse the whole file for its complex64 tensors: {labels:list}.",
    fix="Read it with safetensors 0.8 or later, or write .npz.",
)
NO_TORCH_MODULE = Code(
    "no-torch-module", "warning", "No `torch.nn` module computes the same from a layer's weights",
    "There is no matching module for {subjects:list}: {reason}.",
)
FLATTEN_REORDERED = Code(
    "flatten-reordered", "note", "Weights after a Flatten were reordered for channels first",
    "The inputs of {subjects:list} are in PyTorch's order, so {flatten} is a plain torch.nn.Flatten, with no permute.",
)
FLATTEN_ORDER = Code(
    "flatten-order", "warning", "Weights after a Flatten still expect the channels last",
    "The channels stay last for {what} and PyTorch's convolutions put them first.",
    "Move the channels last before flattening: x.movedim(1, -1).flatten(1).",
)
TORCH_EPSILON = Code(
    "torch-epsilon", "note", "A normalization layer needs another `eps` than PyTorch's default",
    "Build {subjects:list} with {epsilon}.",
)
