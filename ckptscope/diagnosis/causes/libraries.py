"""Loaders with rules of their own: TensorFlow Serving, TensorFlow Hub, transformers and TensorFlow.js."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.absent import emptied_cache
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.storage import paths


def serving_layout(case: Case) -> Iterator[Explanation]:
    if not case.error.has("no-servable") or not case.artifact.format.is_saved_model:
        return
    base = case.error.details("no-servable").get("path")
    if paths.basename(case.path).isdecimal():
        yield Explanation(
            codes.SERVING_LAYOUT,
            f"Serving's base path must be the folder above the version, and {base} leads elsewhere.",
            (f"{case.path} is a version. In Docker, a mount whose source is mistyped shows an empty folder.",),
            f"Make {os.path.abspath(paths.parent(case.path))} the base path, or mount it at {base}.",
            subjects=(case.path,),
        )
        return
    served = wording.output_beside(case.path, "served")
    output = paths.join(served, "1")
    yield Explanation(
        codes.SERVING_LAYOUT,
        f"Serving takes only SavedModels in folders that are named by a number, and this one is {case.path}.",
        (f"After the fix, make {served} the base path.",),
        wording.command("rewrite", case.path, "-o", output),
        then=case.code(f"model = tf.saved_model.load({output!r})"),
        subjects=(case.path,),
    )


def hub_cache_without_graph(case: Case) -> Iterator[Explanation]:
    if case.error.has("no-saved-model") and case.artifact.format.is_checkpoint:
        yield from emptied_cache(case.path)


def missing_hub_module(case: Case) -> Iterator[Explanation]:
    layers = (
        case.model.walk()
        if case.model and case.error.has("nothing-there", "no-saved-model", "no-hub-module", "hub-handle")
        else ()
    )
    for layer in layers:
        if (
            layer.kind == "KerasLayer"
            and isinstance(handle := layer.get("handle"), str)
            and case.error.mentions(handle)
        ):
            yield Explanation(
                codes.MISSING_HUB_MODULE,
                f"The layer {layer.name} holds only the address of its Hub model, {handle}, and nothing is there.",
                ("The file has the weights, but Keras needs the Hub model itself to rebuild the layer.",),
                f"Put that Hub model at {handle} again. A SavedModel would hold it whole.",
                subjects=(layer.name,),
            )
            return


def transformers_names(case: Case) -> Iterator[Explanation]:
    """`from_pretrained` drops the first scope of each name, and matches the rest."""
    error = case.error
    if not error.has("transformers-unused", "transformers-new"):
        return
    saved = {
        "/".join(name.split("/")[-depth:]) for name in case.saved.variables for depth in range(3, name.count("/") + 1)
    }
    key = error.details("transformers-new").get("key", "")
    # The message lists them in any order, and a few have another name in the file.
    new = re.findall(r"'([^' ]+:0)'", error.text.partition("newly initialized")[2])
    if not (scoped := [name for name in (key, *new) if name.partition("/")[2] in saved]):
        headline = "The checkpoint and the model have different heads, and the layers that they share are loaded."
        advice = "Train the new head before you use it." if key else None
        yield Explanation(
            codes.LAYER_ADDED if key else codes.HARMLESS_LEFTOVERS,
            headline,
            (),
            advice,
            severity="warning" if key else "note",
        )
        return
    name, key = error.details("transformers-unused").get("model", ""), scoped[0]
    folder = paths.parent(case.path) or os.curdir
    yield Explanation(
        codes.SCOPE_CHANGED,
        "from_pretrained ran inside a name scope, so no name matched, and every weight kept its initial value.",
        (f"transformers drops one leading scope and matches the rest. It looked for {key}, with one scope too many.",),
        case.code(
            "import transformers",
            "# outside any tf.name_scope",
            f"model = transformers.{name if name.isidentifier() else 'TFAutoModel'}.from_pretrained({folder!r})",
        ),
        subjects=(key,),
    )


def tfjs_from_keras_3(case: Case) -> Iterator[Explanation]:
    if not case.error.has("tfjs-input"):
        return
    headline = "Keras 3 wrote the model's layers, and TensorFlow.js reads only the form of Keras 2."
    evidence = "Convert the Keras model, and give the copy to tensorflowjs_converter --input_format keras."
    from ckptscope.diagnosis.search import models_under

    above = paths.parent(case.artifact.location.folder) or os.curdir
    sources = (
        [case.path]
        if case.is_keras_model
        else [one.path for one in models_under(above) if one.format.keras in ("hdf5", "zip")]
    )
    if len(sources) == 1:
        output = os.path.splitext(sources[0])[0] + "-keras2.h5"
        if case.rehearse(command := wording.command("convert", sources[0], "--to", "keras2", "-o", output)):
            yield Explanation(codes.KERAS_GENERATION, headline, (evidence,), command, subjects=(case.path,))
            return
    fix = "Run ckptscope convert MODEL --to keras2 -o copy.h5 on the Keras model, and convert that copy for the web."
    yield Explanation(codes.KERAS_GENERATION, headline, (), fix, subjects=(case.path,))
