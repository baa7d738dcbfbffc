"""Whether a Keras loads a model."""

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.keras_format import structure_blockers
from ckptscope.analyzers.compat.keras_names import mention_blockers
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.analyzers.compat.keras_values import value_blockers
from ckptscope.releases import Keras, Release

FIRST_TO_REBUILD_SAVED_LAYERS = Release(2, 2)


def keras_blockers(saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    """For a Keras that opens the container."""
    yield from structure_blockers(saved, keras)
    builds_layers = saved.container != "saved_model" or keras.release >= FIRST_TO_REBUILD_SAVED_LAYERS
    for alike in saved.alike:
        if builds_layers or alike[0].owner == "compile":
            for blocker in (*mention_blockers(alike[0], saved, keras), *value_blockers(alike[0], saved, keras)):
                yield replace(blocker, nodes=tuple(mention.owner for mention in alike[:EXAMPLES]), count=len(alike))
