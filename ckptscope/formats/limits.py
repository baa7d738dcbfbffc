"""The limits on untrusted input. Each lies well above what real models bring; docs/limits.md lists them."""

MAX_BLOCK_BYTES = 256 << 20  # one index block, or one inflated V1 block
MAX_INDEX_BYTES = 512 << 20
MAX_SHARDS = 100_000
MAX_RANK = 254  # TensorFlow's own
MAX_GRAPH_BYTES = 512 << 20  # without its large constants
MAX_TEXT_GRAPH_BYTES = 256 << 20
MAX_FILLED_BYTES = 4 << 30  # values that a file implies without storing them
MAX_FILLED_STRINGS = 1 << 24
MAX_SIDE_FILE_BYTES = 64 << 20  # a config, a state file or a shard list
MAX_ASSET_BYTES = 512 << 20  # a vocabulary that is read whole
MAX_CONFIG_DEPTH = 200
MAX_PORT_RECORDS = 5_000_000  # the fields of an ONNX or TFLite graph
MAX_HDF5_OBJECTS = 2_000_000
HDF5_STEP_SECONDS = 4
