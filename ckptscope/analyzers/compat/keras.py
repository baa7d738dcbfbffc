"""Whether a Keras loads a model."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.keras_format import structure_blockers
from ckptscope.analyzers.compat.keras_names import mention_blockers
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.releases import Keras, Release

FIRST_TO_REBUILD_SAVED_LAYERS = Release(2, 2)


def keras_blockers(saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    """For a Keras that opens the container."""
    yield from structure_blockers(saved, keras)
    builds_layers = saved.container != "saved_model" or keras.release >= FIRST_TO_REBUILD_SAVED_LAYERS
    for mention in saved.mentions:
        if builds_layers or mention.owner == "compile":
            yield from mention_blockers(mention, saved, keras)
