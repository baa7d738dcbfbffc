"""Opens a saved model in the Keras of this Python."""

import io

from installed import GENERATION, TENSORFLOW, keras


def load(path, weights=None, compile=True, names=None):
    """A plain `load_model`, unless `names` gives what the Lambdas of a model of our own making refer to."""
    options = {"custom_objects": names} if names else {}
    if weights:
        with io.open(path, encoding="utf-8") as file:
            text = file.read()
        if names and GENERATION == 3:
            keras.config.enable_unsafe_deserialization()
        model = keras.models.model_from_json(text, **options)
        model.load_weights(weights)
        return model
    if names and TENSORFLOW >= (2, 13):
        options["safe_mode"] = False
    if GENERATION > 1:
        options["compile"] = compile
    return keras.models.load_model(path, **options)
