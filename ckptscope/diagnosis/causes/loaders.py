"""The artifact is sound, and the program read it with the loader of another format."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ckptscope.diagnosis import snippets
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.loading import load_code, load_lines, signature_line
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.fix import PythonCode
from ckptscope.model.output_names import split_ending
from ckptscope.releases import Release
from ckptscope.storage import paths


def _wrong(case: Case, headline: str, fix: str | None, *evidence: str) -> Explanation:
    return Explanation(codes.WRONG_LOADER, headline, evidence, fix, subjects=(case.path,))


def _what(case: Case) -> str:
    graphs = case.artifact.graphs
    return case.artifact.format.description + (" in text form" if graphs and graphs[0].file.is_text else "")


def _read_as(case: Case) -> str | None:
    """The format that the message shows the loader expected, unless the artifact has it."""
    held, has = case.artifact.format, case.error.has
    is_text = bool(case.artifact.graphs) and case.artifact.graphs[0].file.is_text
    wants_saved_model = has("no-saved-model") or (has("not-a-proto", "unknown-tags") and case.wants_saved_model)
    expected = {
        "a TF1 Hub module": has("no-hub-module"),
        "a TFLite model": has("not-tflite") and not held.is_port,
        "a pickle": has("not-a-pickle"),
        "a SavedModel": wants_saved_model and not held.is_saved_model,
        "a Keras file": has("not-hdf5", "not-a-zip", "keras-3-format") and not held.keras and not case.is_keras_model,
        "a checkpoint": has("not-a-checkpoint") and not held.is_checkpoint,
        "text": has("not-text") and not is_text and held.keras != "json",
        "a binary GraphDef": has("not-a-proto") and not wants_saved_model and (is_text or not held.holds_constants),
    }
    return next((name for name, applies in expected.items() if applies), None)


def _as_saved_model(case: Case, headline: str) -> Explanation | None:
    is_in_run = case.artifact.format.is_checkpoint and paths.parent(case.path) not in ("", os.curdir)
    output = wording.output_beside(paths.parent(case.path), "saved-model") if is_in_run else None
    output = output or split_ending(wording.output_beside(case.path, "saved-model"))[0]
    command = wording.command("convert", case.path, "--to", "saved-model", "-o", output)
    if case.artifact.graph is None or not case.rehearse(command):
        return None
    is_v1 = case.releases[-1] < Release(2, 0) or "loader.load" in case.error.calls
    lines = snippets.load_in_session(output, ["serve"]) if is_v1 else [f"model = tf.saved_model.load({output!r})"]
    return Explanation(codes.WRONG_LOADER, headline, (), command, then=case.code(*lines), subjects=(case.path,))


def _to_tflite(case: Case) -> PythonCode | None:
    if not (case.is_keras_model or case.artifact.format.is_saved_model):
        return load_code(case)
    converter = f"from_saved_model({case.path!r})"
    if not case.artifact.format.is_saved_model:
        converter = f"from_keras_model(keras.models.load_model({case.path!r}, compile=False))"
    return case.code(
        f"converted = tf.lite.TFLiteConverter.{converter}.convert()",
        "interpreter = tf.lite.Interpreter(model_content=converted)",
    )


def other_format(case: Case) -> Iterator[Explanation]:
    held, error = case.artifact.format, case.error
    if not (expected := _read_as(case)):
        return
    if not case.is_path_exact and not os.path.exists(case.used):
        return  # Keras 2 tries a path that leads nowhere as a SavedModel
    if held.is_checkpoint and ("load_model" in error.calls or "load_weights" in error.calls):
        return  # `weights_only` and `checkpoint_into_keras_3` know better
    headline = f"{case.path} is {_what(case)}, and the program read it as {expected}."
    if expected == "a SavedModel" and (converted := _as_saved_model(case, headline)):
        yield converted
    elif expected == "a TFLite model":
        yield _wrong(case, headline, _to_tflite(case), "It has to go through the TFLite converter first.")
    elif expected == "a TF1 Hub module":
        yield _wrong(case, headline, load_code(case), "hub.Module wants a tfhub_module.pb. hub.load reads both kinds.")
    elif expected == "a Keras file" and held.graph:
        evidence = "It holds a graph and no Keras layers, so it can be run, but not loaded as a Keras model."
        yield _wrong(case, headline, _runnable(case) if held.is_saved_model else load_code(case), evidence)
    else:
        yield _wrong(case, headline, load_code(case))


def weights_only(case: Case) -> Iterator[Explanation]:
    held, error = case.artifact.format, case.error
    is_weights = (held.is_checkpoint and case.saved.graph) or (held.keras and not case.is_keras_model)
    refusals = ("no-saved-model", "nothing-there", "keras-3-format", "not-hdf5", "not-a-zip")
    wants_model = "load_model" in error.calls or error.has("no-saved-model")
    if not is_weights or not (error.has("no-model-inside") or (wants_model and error.has(*refusals))):
        return
    headline = f"{case.path} holds weights only, and the program tried to load a whole model from it."
    for config in _configs_beside(case):
        lines = f"model = keras.models.model_from_json(open({config!r}).read())", f"model.load_weights({case.path!r})"
        yield _wrong(case, headline, case.code(*lines), f"{config} beside it has the layers.")
        return
    lines = "# after your code has built the model", f"model.load_weights({case.path!r})"
    evidence = "save_weights and ModelCheckpoint(save_weights_only=True) store no layers."
    yield _wrong(case, headline, case.code(*lines), evidence)


def _configs_beside(case: Case) -> list[str]:
    from ckptscope.readers.discover import discover

    nearby = [] if paths.is_url(case.path) else discover(case.artifact.location.folder).locations
    return [
        location.path
        for location in nearby
        if location.format.keras == "json"
        and any(os.path.realpath(file.path) == os.path.realpath(case.path) for file in location.files)
    ]


def _runnable(case: Case) -> PythonCode:
    return case.code(f"loaded = tf.saved_model.load({case.path!r})", signature_line(case, "model", "loaded"))


def not_a_keras_model(case: Case) -> Iterator[Explanation]:
    if not case.error.has("not-a-keras-model", "no-keras-inside") or not case.artifact.format.is_saved_model:
        return
    if case.is_keras_model and case.generation != 3:
        headline = "tf.saved_model.load returns a plain object, without the methods of a Keras model."
        fix = case.code(f"model = keras.models.load_model({case.path!r})")
        yield _wrong(case, headline, fix, f"Keras saved {case.path}, so Keras can rebuild the model.")
    else:
        headline = f"{case.path} loads as a plain object with functions to call, not as a Keras model."
        reason = "Keras 3 loads no SavedModel." if case.is_keras_model else "It has no Keras metadata."
        yield _wrong(case, headline, _runnable(case), f"{reason} The function takes and returns tensors.")


def meta_in_eager_mode(case: Case) -> Iterator[Explanation]:
    if case.error.has("meta-in-eager") and case.artifact.graph:
        headline = "A .meta file can be imported only into a graph, and TensorFlow 2 runs eagerly."
        yield _wrong(case, headline, load_code(case))


def empty_graph(case: Case) -> Iterator[Explanation]:
    if case.error.has("no-variables") and case.artifact.format.holds_variables:
        lines = (
            load_lines(case) if case.artifact.graph else ["# after your code has built the model", *load_lines(case)]
        )
        headline = "The Saver was made in a graph that has no variables yet."
        evidence = "A Saver fills variables, and does not make them."
        yield Explanation(codes.MODEL_NOT_BUILT, headline, (evidence,), case.code(*lines), subjects=(case.path,))


def name_based(case: Case) -> Iterator[Explanation]:
    if case.error.has("name-based") and case.saved.layout == "names":
        yield _wrong(case, "The checkpoint is name-based, and was read as an object-based one.", load_code(case))


def unknown_tags(case: Case) -> Iterator[Explanation]:
    graph = case.artifact.graph
    if not case.error.has("unknown-tags") or not case.artifact.format.is_saved_model or graph is None:
        return
    sets = wording.listed("{" + ", ".join(one.tags) + "}" for one in case.artifact.graphs)
    evidence = [f"Its graphs are tagged {sets}."]
    if len(graph.tags) > 1 and all(len(tag) == 1 for tag in graph.tags):
        evidence.append(f"The exporter was given the string {''.join(graph.tags)!r} where it wants a list of tags.")
    headline = f"{case.path} has no graph with the tags that the loader asked for."
    output = wording.output_beside(case.path, "serve")
    command = wording.command("convert", case.path, "--to", "saved-model", "-o", output)
    if graph.tags != ("serve",) and case.rehearse(command):
        then = case.code(*load_lines(case, output, ("serve",)))
        yield Explanation(codes.UNKNOWN_TAGS, headline, tuple(evidence), command, then=then, subjects=graph.tags)
    else:
        yield Explanation(codes.UNKNOWN_TAGS, headline, tuple(evidence), load_code(case), subjects=graph.tags)
