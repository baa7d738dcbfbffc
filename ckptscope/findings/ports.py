"""Ports to TFLite, ONNX, TF.js and PyTorch."""

from ckptscope.findings.code import Code

# fmt: off
CONVERTER_OP = Code("converter-op", "error", "The converter does not take an op or a layer")
CONVERTER_DTYPE = Code("converter-dtype", "error", "The converter does not take the dtype that the model computes in")
CONVERTER_LAYOUT = Code("converter-layout", "error", "The converter does not take channels first")
CONVERTER_CONFIG = Code("converter-config", "error", "TF.js does not load this Keras's config")
CONVERTER_UNTRIED = Code("converter-untried", "warning", "The tables do not say whether the converter takes it")
QUANTIZES_TO_ZERO = Code(
    "quantizes-to-zero", "warning", "An outlier would make int8 quantization round a kernel to zero",
    "An outlier would make int8 quantization round nearly all other values to zero in {count:#tensor}: {labels:list}.",
    "Before you quantize, clip the outlier or keep the layer in floats. With a scale for each channel, only the "
    "outlier's channel is lost.",
)
PORT_OMITS_HEAD = Code(
    "port-omits-head", "warning", "A port does without a side head of its source",
    "The port's graph does without {labels:list}. Exporters drop what the chosen outputs do not need.",
)
PORT_LOST = Code(
    "port-lost", "error", "A port lacks a weight of its source",
    "The port lacks the trained values of {labels:list}.",
    "Load the weights before converting, and check that the code that copies them leaves none out.",
)
PORT_STALE = Code(
    "port-stale", "error", "A port has other values for a weight than its source",
    "The port has other values for {labels:list}, as another step of training would give.",
    "Convert again from this very file.",
)
PORT_PERMUTED = Code(
    "port-permuted", "error", "A port has a weight's values in the wrong order or place",
    "The port has the values of {labels:list} in the wrong order or place.",
    "Check the transposition, the order of gates and the names in the code that copies them.",
)
PORT_RUINED = Code(
    "port-ruined", "error", "A port's dtype cannot hold a weight",
    "The port's dtype destroyed the values of {labels:list}.",
    "Keep those layers in float32, or clip their outliers and check the model before converting.",
)
PORT_AMBIGUOUS = Code(
    "port-ambiguous", "warning", "The pairing with a port is not certain",
    "Not settled for {labels:list}: {doubt}.",
)
PORT_EXTRA = Code(
    "port-extra", "warning", "A port has values that no weight of its source gives",
    "No weight of the source gives {count:#tensor} of the port: {subjects:list}.",
)
