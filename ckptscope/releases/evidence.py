"""The constructs that were seen to load and predict rightly in real releases of Keras.

`scripts/keras_trials/verdicts.py harvest` writes the file. For each generation of writer and each container, it lists
the constructs under the releases in which they worked.
"""

import json
from collections.abc import Iterable
from functools import cache

from ckptscope.releases.kerases import KERAS_3, Keras
from ckptscope.releases.names import Release
from ckptscope.releases.tables import DATA

EVIDENCE = DATA / "evidence.json"


def source_name(generation: int, container: str) -> str:
    return f"Keras {generation}, {container}"


@cache
def _seen() -> dict[tuple[str, str], list[Release]]:
    seen = {}
    for source, groups in json.loads(EVIDENCE.read_bytes()).items():
        for names, constructs in groups.items():
            releases = [Release.parse(name) for name in names.split()]
            seen.update({(source, construct): releases for construct in constructs})
    return seen


def is_tested(construct: str, sources: Iterable[str], keras: Keras) -> bool:
    """Whether it worked in that release, or in an older and a newer one of the same generation."""
    seen = [release for source in sources for release in _seen().get((source, construct), ())]
    alike = [release for release in seen if (release >= KERAS_3) == (keras.release >= KERAS_3)]
    return bool(alike) and min(alike) <= keras.release <= max(alike)
