"""Rewriting."""

from ckptscope.findings.code import Code

# fmt: off
DAMAGED_INPUT = Code(
    "damaged-input", "error", "The input is damaged; `export` says so too",
    "The input is damaged, and a copy would hide that. {cause}.",
)
FILES_LEFT_OUT = Code(
    "files-left-out", "warning", "Links and `.git` in the model's folder are not copied; `salvage` says so too",
    "The copy lacks {subjects:list}: links and .git are not followed.",
    fix="Copy what you need of them by hand.",
)
FOLDER_NOT_LISTED = Code(
    "folder-not-listed", "warning", "A web server lists no files, so the copy may lack some; `salvage` says so too",
    "The server does not list {subjects[0]}, so the copy lacks any file that the model does not name, such as a Keras "
    "vocabulary in assets/ or a licence.",
    fix="Download the whole folder, and run the command on that.",
)
BLOCKER_REMAINS = Code("blocker-remains", "error", "The target would still refuse the copy")
NO_CPU_FORM = Code("no-cpu-form", "error", "Nodes cannot be made to run on a CPU")
NO_EXACT_REPAIR = Code("no-exact-repair", "error", "No conversion is exact for the target")
NAME_COLLISION = Code("name-collision", "error", "Two tensors would share a name")
CANNOT_RENAME = Code("cannot-rename", "error", "The format does not allow the new name")
CANNOT_COPY = Code("cannot-copy", "error", "Editing would lose a part of the file")
VARIABLE_NEEDED = Code("variable-needed", "error", "The model computes with a variable that would be dropped")
NOTHING_LEFT = Code("nothing-left", "error", "Every tensor would be dropped")
OUTPUT_NOT_VERIFIED = Code("output-not-verified", "error", "The copy did not read back, and was not published")
OUTPUT_NAME = Code("output-name", "note", "Keras will not load the output under this name; `salvage` says so too")
STATE_NAMES_OTHER = Code(
    "state-names-other", "note", "`latest_checkpoint` will not find the copy; `salvage` says so too",
    "{subjects[0]} still names {latest}, so tf.train.latest_checkpoint finds that and not {output}.",
    fix="Restore the copy by its name, or write it to a new folder, which gets a state file of its own.",
)
NOTHING_TO_CHANGE = Code(
    "nothing-to-change", "note", "No step changed anything",
    "No step found anything to change, so the copy is a plain one.",
)
NO_CUDNN_WEIGHTS = Code("no-cudnn-weights", "note", "There were no CuDNN weights to convert")
LAYER_ARGUMENTS = Code("layer-arguments", "note", "The arguments that the converted weights need")
LAYERS_INCOMPLETE = Code("layers-incomplete", "warning", "Layers lack weights that were dropped")
AVERAGES_DROPPED = Code("averages-dropped", "warning", "Weight averages went with the optimizer")
VARIABLE_NOT_RESTORED = Code("variable-not-restored", "note", "The graph keeps a variable that was dropped")
INITIALIZERS_ZEROED = Code("initializers-zeroed", "note", "The initializers now give zeros")
INITIALIZER_KEPT = Code("initializer-kept", "warning", "An initial value is needed, and stays")
CHECKPOINT_LEFT_OUT = Code("checkpoint-left-out", "warning", "The state file leaves out a damaged checkpoint")
NEEDS_DEVICES = Code("needs-devices", "warning", "The copy needs the devices that the original did")
KERAS_LAYERS_UNCHANGED = Code(
    "keras-layers-unchanged", "warning", "The graph was converted, and the Keras configs were not",
)
KERAS_CANNOT_LOAD = Code("keras-cannot-load", "warning", "The target's `load_model` will not take the copy as it is")
SOURCES_DIFFER = Code("sources-differ", "error", "The artifacts to average, or to take values from, do not fit")
VALUES_PAIRED_BY_ORDER = Code(
    "values-paired-by-order", "warning", "Values were paired by order and shape, since the names differ",
    "{count:#weight was/weights were} paired with those of {source} by order and shape: {pairs:list}.",
    fix="Check the pairs with --all. For --take-from, --rename-map corrects them.",
)
NOT_AVERAGED = Code(
    "not-averaged", "note", "Training state that not every save has was not averaged",
    "Not every save has {subjects:list}, so the copy has the values of {path}.",
)
NO_AVERAGES = Code("no-averages", "error", "There is no moving average that `--use-ema` could take")
NO_AVERAGE_FOR = Code(
    "no-average-for", "note", "Weights without a moving average keep their values",
    "No moving average is stored for {labels:list}, so the copy has the same values there.",
)
SEVERAL_AVERAGES = Code(
    "several-averages", "warning", "Weights have several moving averages, and the first was taken",
    "{count:#weight has/weights have} several moving averages. The copy has the first by name, as {taken}.",
    fix="To take another, --drop the first in a rewrite before this one.",
)
NOT_TAKEN = Code(
    "not-taken", "note", "Weights keep the input's values under `--take-from`",
    "{count:#weight keeps its/weights keep their} own values: {labels:list}.",
)
SOURCE_UNUSED = Code(
    "source-unused", "note", "Weights of the source found no place",
    "{count:#weight} of {source} found no place: {labels:list}.",
)
CANNOT_CAST = Code("cannot-cast", "error", "The file's loader does not read that dtype")
NOT_CAST = Code(
    "not-cast", "warning", "Variables of a SavedModel keep their dtype",
    "The cast leaves out {labels:list}, which the SavedModel's functions update with ops that need the dtype.",
)
CAST_NEEDS_DTYPE = Code(
    "cast-needs-dtype", "note", "A checkpoint without a graph restores only into variables of the new dtype",
    "TensorFlow does not cast when it restores, so the copy fits only a model whose variables are {cast}.",
)
LAYERS_FROM_FUNCTIONS = Code(
    "layers-from-functions", "note", "Keras loads the layers of a cast SavedModel from their stored functions",
    "Keras will load the layers from their stored functions, since their classes would make variables of the old "
    "dtype. The model predicts as before, but its layers have no get_config.",
)
