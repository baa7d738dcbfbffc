"""What the ending of a name promises. We go by content, but Keras, other tools and people go by the name."""

from __future__ import annotations

TEXT_GRAPH = "text graph"  # stands for a graph's kind where it is stored as text
# For each kind its usual ending first. A SavedModel has none.
_ENDINGS: dict[str, tuple[str, ...]] = {
    "bundle": ("", ".ckpt"),
    "keras_h5": (".h5", ".hdf5"),
    "keras_zip": (".keras",),
    "keras_dir": ("", ".keras"),
    "keras_sharded_weights": (".weights.json",),
    "keras_json": (".json",),
    "graph_def": (".pb",),
    "meta_graph": (".meta", ".pb"),
    TEXT_GRAPH: (".pbtxt", ".meta"),
    "npz": (".npz",),
    "safetensors": (".safetensors",),
}
_NEVER_WRITTEN = (".tflite", ".onnx", ".pt", ".pth", ".npy")
_KNOWN = [ending for endings in (*_ENDINGS.values(), _NEVER_WRITTEN) for ending in endings if ending]


def split_ending(name: str) -> tuple[str, str]:
    """`("model", ".weights.h5")`. The ending is empty unless it is that of a model format."""
    ending = next(filter(name.lower().endswith, [".weights.h5", *_KNOWN]), "")
    return name[: len(name) - len(ending)], name[len(name) - len(ending) :]


def truthful_name(name: str, kind: str) -> str:
    """`name`, with the usual ending of `kind` in place of one that belongs to another format."""
    stem, ending = split_ending(name)
    own = _ENDINGS.get(kind, ("",))
    return name if not ending or ending.lower().endswith(tuple(filter(None, own))) else stem + own[0]
