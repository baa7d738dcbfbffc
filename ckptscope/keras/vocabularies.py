"""The vocabularies of lookup layers as tensors, wherever they are stored: in an asset, a table, a graph or a config."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ckptscope.errors import DamagedError, LimitError
from ckptscope.model.artifact import Artifact
from ckptscope.model.role import Verdict
from ckptscope.model.tensor import Tensor

_VERDICT = Verdict("state", "table", "a lookup layer's vocabulary, in the order of its indices")


@dataclass
class _Words:
    path: str
    words: list[Any]

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if tensor.dtype == "string":
            return (str(word).encode("utf-8", "surrogateescape") for word in self.words)
        return iter([b"".join(word.to_bytes(8, "little", signed=True) for word in self.words)])


def _may_have_any(artifact: Artifact) -> bool:
    """Spares the other models the reading of their config."""
    text = str(artifact.keras.config) if artifact.keras and artifact.is_whole else ""
    return "Lookup" in text or "TextVectorization" in text


def _read(artifact: Artifact) -> Iterator[Tensor]:
    from ckptscope.keras.attaching import attach_weights
    from ckptscope.keras.classes import LOOKUP_LAYERS
    from ckptscope.keras.reading import read_model
    from ckptscope.keras.translation.preprocessing import vocabulary_of

    if not (model := artifact.keras and read_model(artifact.keras, artifact.path)):
        return
    attach_weights(model, artifact)
    for layer in (layer for layer in model.walk() if layer.kind in LOOKUP_LAYERS):
        # What the config or an asset holds can be anything.
        with suppress(ValueError, TypeError, AttributeError, OverflowError):
            if words := vocabulary_of(layer):
                is_text, is_numbers = layer.kind == "TextVectorization", layer.kind == "IntegerLookup"
                mask = "" if is_text else layer.get("mask_token")
                special = [mask] if mask is not None and layer.get("output_mode", "int") == "int" else []
                special += [layer.get("oov_token", -1 if is_numbers else "[UNK]")] * min(
                    layer.get("num_oov_indices", 1), 1 << 20
                )
                words = words if words[: len(special)] == special else special + words
                source = _Words(artifact.path, words)
                tensor = Tensor(
                    f"{layer.name}/vocabulary", "int64" if is_numbers else "string", (len(words),), (), source, _VERDICT
                )
                next(source.stream(tensor))
                yield tensor


def vocabularies(artifact: Artifact) -> list[Tensor]:
    """Each is what its layer's `get_vocabulary()` gives, so with the mask and the unknown token first."""
    with suppress(DamagedError, LimitError):  # the stored tensors are still of use, and verify names the damage
        return [t for t in _read(artifact) if t.name not in artifact.tensors] if _may_have_any(artifact) else []
    return []


def with_vocabularies(artifact: Artifact) -> Artifact:
    found = {tensor.name: tensor for tensor in vocabularies(artifact)}
    return replace(artifact, load_tensors=lambda: artifact.tensors | found) if found else artifact
