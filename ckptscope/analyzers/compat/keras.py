"""Whether a Keras loads a model."""

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.keras_evidence import constructs_of, untested
from ckptscope.analyzers.compat.keras_format import container_blocker, weights_blockers
from ckptscope.analyzers.compat.keras_masks import mask_rules
from ckptscope.analyzers.compat.keras_names import mention_blockers
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.analyzers.compat.keras_values import value_blockers
from ckptscope.analyzers.compat.keras_wiring import wiring_rules
from ckptscope.findings import codes
from ckptscope.keras.consistency import contradictions
from ckptscope.keras.mentions import COMPILE
from ckptscope.releases import Keras, Release

FIRST_TO_REBUILD_SAVED_LAYERS = Release(2, 2)


class KerasCheck:
    """One model, read once, against any Keras."""

    def __init__(self, saved: SavedKeras) -> None:
        self.saved, self.constructs = saved, constructs_of(saved)
        self._contradictions = [
            codes.CONTRADICTORY_CONFIG(fault=fault) for fault in contradictions(saved.root, saved.artifact)[:1]
        ]
        self._wiring = [*wiring_rules(saved), *mask_rules(saved)]  # after the weights were attached for those

    def known_blockers(self, keras: Keras) -> Iterator[Blocker]:
        saved = self.saved
        if refusal := container_blocker(saved, keras):
            yield refusal
            return
        yield from (blocker for applies, blocker in self._wiring if applies(keras.release))
        yield from map(Blocker.of, self._contradictions)
        yield from weights_blockers(saved, keras.release)
        builds_layers = saved.container != "saved_model" or keras.release >= FIRST_TO_REBUILD_SAVED_LAYERS
        for alike in saved.alike:
            if builds_layers or alike[0].owner == COMPILE:
                for blocker in (*mention_blockers(alike[0], saved, keras), *value_blockers(alike[0], saved, keras)):
                    yield replace(blocker, nodes=tuple(mention.owner for mention in alike[:EXAMPLES]), count=len(alike))

    def blockers(self, keras: Keras) -> list[Blocker]:
        """What is known to block; failing that, what is not known to work."""
        found = list(self.known_blockers(keras))
        if any(blocker.answer == "no" for blocker in found):
            return found
        return [*found, *untested(self.constructs, self.saved, keras)]
