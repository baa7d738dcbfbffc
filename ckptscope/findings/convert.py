"""Converting."""

from ckptscope.findings.code import Code

# fmt: off
NO_EXACT_FORM = Code(
    "no-exact-form", "error", "A layer cannot be made to compute the same in the target",
    "{subjects:list} cannot be converted: {reason}.",
)
CONTRADICTORY_MODEL = Code(
    "contradictory-model", "error", "The config contradicts itself or the stored weights",
    "The file contradicts itself, and Keras would refuse it too: {cause}.",
)
CUSTOM_OBJECTS = Code(
    "custom-objects", "warning", "The copy needs classes or functions of the user's own",
    "The copy needs your own {subjects:list}, and their code must run in {target}.",
)
LAYERS_UNTIED = Code(
    "layers-untied", "warning", "A layer that several nested models share is copied for each",
    "Several nested models share {subjects:list}, and each gets a copy. The predictions are the same, but training "
    "moves the copies apart.",
)
LAYERS_PINNED = Code(
    "layers-pinned", "warning", "Layers after a call with `training=True` are fixed in inference mode",
    "Keras 3 hands training=True on to the layers that follow, so the copy calls {subjects:list} with training=False. "
    "The predictions are the same, but in training they neither drop out nor update their statistics.",
)
CONVERSION_ASSUMES = Code(
    "conversion-assumes", "warning", "The file leaves something open, and the copy rests on an assumption",
    "The copy assumes that {text}.", fix="Check it with --live.",
)
LEFT_OUT_OF_COPY = Code(
    "left-out-of-copy", "note", "Something that only training uses has no exact form",
    "The copy lacks {text}{where}.",
)
