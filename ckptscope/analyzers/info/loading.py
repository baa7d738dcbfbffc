"""The call that loads each kind of artifact."""

from __future__ import annotations

from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY


def _checkpoint_calls(artifact: Artifact, path: str) -> list[str]:
    if OBJECT_GRAPH_KEY not in artifact.tensors:
        meta = next((part.path for part in artifact.parts if part.purpose == "graph" and not part.error), None)
        saver = f"import_meta_graph({meta!r})" if meta else "Saver()"
        return [f"tf.compat.v1.train.{saver}.restore(sess, {path})"]
    nodes = artifact.object_graph.nodes if artifact.object_graph else []
    names = [name for name in (nodes[0].children if nodes else ()) if name != "save_counter"]
    if any(name.startswith("layer-") for name in names):
        return [f"model.load_weights({path}).assert_existing_objects_matched()"]
    # These names come from the file, so only plain ones go into code.
    arguments = (
        ", ".join(f"{name}={name}" for name in names) if len(names) < 9 and all(map(str.isidentifier, names)) else "..."
    )
    return [f"tf.train.Checkpoint({arguments or '...'}).restore({path}).assert_existing_objects_matched()"]


def _saved_model_calls(artifact: Artifact, path: str) -> list[str]:
    graph = artifact.graph
    tags = list(graph.tags) if graph else ["serve"]
    if graph and graph.meta and not graph.meta.object_graph_def.nodes:
        return [f"tf.compat.v1.saved_model.load(sess, {tags!r}, {path})", f"tf.saved_model.load({path}, tags={tags!r})"]
    return [f"tf.saved_model.load({path})", *([f"tf_keras.models.load_model({path})"] if artifact.keras else [])]


def _keras_calls(artifact: Artifact, path: str) -> list[str]:
    if artifact.format.keras == "json":
        weights = [f"model.load_weights({file.path!r})" for file in artifact.location.files[1:]]
        return [f"model = keras.models.model_from_json(open({path}).read())", *weights]
    is_model = artifact.keras and artifact.keras.config
    return [f"keras.models.load_model({path})" if is_model else f"model.load_weights({path})"]


def loading_calls(artifact: Artifact) -> list[str]:
    held, path = artifact.format, repr(artifact.path)
    if held.is_checkpoint:
        return _checkpoint_calls(artifact, path)
    if held.is_saved_model:
        return _saved_model_calls(artifact, repr(artifact.location.folder))
    if held.keras:
        return _keras_calls(artifact, path)
    if held.holds_constants:
        if artifact.graphs[0].file.is_text:
            return [f"tf.import_graph_def(text_format.Parse(open({path}).read(), tf.compat.v1.GraphDef()), name='')"]
        return [f"tf.import_graph_def(tf.compat.v1.GraphDef.FromString(open({path}, 'rb').read()), name='')"]
    if len(artifact.location.files) > 1 and artifact.path.endswith(".json"):
        return []  # a list of shards has no one call
    return [held.load_call.format(path=path)] if held.load_call else []
