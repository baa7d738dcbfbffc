"""Restoring."""

from ckptscope.findings.code import Code

# fmt: off
NOT_RESTORED = Code("not-restored", "error", "Variables keep their initial values")
STATE_NOT_RESTORED = Code(
    "state-not-restored", "warning", "Training state is not restored",
    "The restore skips {amount} of training state. That matters only if training goes on.",
)
RESTORE_RAISES = Code("restore-raises", "error", "The restore would raise")
UNUSED_WEIGHTS = Code("unused-weights", "warning", "Saved weights restore nothing")
HARMLESS_LEFTOVERS = Code("harmless-leftovers", "note", "What TensorFlow listed as unused is only training state")
SHIFTED_WEIGHTS = Code("shifted-weights", "error", "Weights land in the wrong layers")
WRONG_SHAPE_RESTORED = Code(
    "wrong-shape-restored", "error", "A variable silently takes a value of another shape",
    "A Saver does not check the shapes of resource variables, so it puts values of another shape into {amount}. The "
    "model fails, or computes nonsense, only when it runs.",
)
CONFIG_DIFFERS = Code("config-differs", "warning", "A stored setting of a layer differs")
MODEL_NOT_BUILT = Code("model-not-built", "error", "The model has no variables yet")
NO_WEIGHTS = Code("no-weights", "error", "The file holds no weights")
INCOMPLETE_CHECKPOINT = Code("incomplete-checkpoint", "error", "A file of the newest checkpoint is cut or absent")
GRAPH_MISMATCH = Code("graph-mismatch", "error", "Its own graph asks for variables that the checkpoint cannot give")
MISLEADING_EXTENSION = Code("misleading-extension", "warning", "The file's name makes Keras pick the wrong reader")
BUILT_TWICE = Code("built-twice", "warning", "The model was built twice in one graph")
CUDNN_LAYOUT = Code("cudnn-layout", "warning", "The weights are in CuDNN's layout, or only one side's are")
GRU_RESET_AFTER = Code("gru-reset-after", "warning", "The GRUs differ in `reset_after`")
SCOPE_CHANGED = Code("scope-changed", "warning", "The names differ in a scope")
NUMERIC_SUFFIX = Code("numeric-suffix", "warning", "The names differ in a number")
HISTORICAL_RENAME = Code("historical-rename", "warning", "TensorFlow renamed the variables between releases")
VARIABLE_RENAMED = Code("variable-renamed", "warning", "A variable has another name")
ATTRIBUTE_RENAMED = Code("attribute-renamed", "warning", "An attribute of the model has another name")
ROOT_RENAMED = Code("root-renamed", "warning", "A keyword of `Checkpoint` has another name")
LAYER_RENAMED = Code("layer-renamed", "warning", "A layer that is loaded by name has another one")
CHECKPOINT_VS_SAVE_WEIGHTS = Code("checkpoint-vs-save-weights", "warning", "Only one side has the model as its root")
KERAS_GENERATION = Code("keras-generation", "warning", "One side is Keras 2, the other Keras 3")
OPTIMIZER_GENERATION = Code("optimizer-generation", "warning", "An optimizer is from before Keras 2.11")
OPTIMIZER_STATE_MISSING = Code(
    "optimizer-state-missing", "warning", "The model asks for optimizer state that was not saved",
)
EXPORTED_MODEL = Code("exported-model", "warning", "The checkpoint is from `model.export`")
SHARING_DIFFERS = Code("sharing-differs", "warning", "One side shares an object that the other has twice")
DIMENSION_CHANGED = Code("dimension-changed", "warning", "One size explains every misfit")
SHAPES_DIFFER = Code("shapes-differ", "warning", "Shapes differ in several ways")
DTYPE_DIFFERS = Code("dtype-differs", "warning", "Dtypes differ")
VARIABLE_COUNT_DIFFERS = Code("variable-count-differs", "warning", "A layer has another number of variables")
LAYER_ADDED = Code("layer-added", "warning", "The model has a layer more")
LAYER_COUNT_DIFFERS = Code("layer-count-differs", "warning", "The numbers of layers differ")
NO_RENAMES = Code(
    "no-renames", "note", "No renaming would help, so no map was written",
    "No renaming of keys would help, so {map_file} was not written.",
)
TRAINABLE_DIFFERS = Code("trainable-differs", "error", "A nested model is frozen otherwise than when it was saved")
VOCABULARY_NOT_LOADED = Code("vocabulary-not-loaded", "error", "`load_weights` leaves a vocabulary as it is")
