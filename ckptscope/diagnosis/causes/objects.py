"""The warnings and failed assertions of an object-based restore, and those about the optimizer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.graph_release import rewritten
from ckptscope.diagnosis.causes.user_code import load_with_own
from ckptscope.diagnosis.loading import is_from_save_weights, root_names
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.object_graph import readable_key
from ckptscope.weights.relevance import is_essential

_AGAINST = "Save the model that your code builds, and give it to --against, which pairs the variables."
_LISTED = re.compile(r"""checkpoint_key: "([^"]{1,500})"|\(root\)\.([\w.\-]{1,500})('s state '\w+' for \S+)?""")
_UNBOUND = re.compile(r"<(?:tf\.Variable '|(?:Keras)?Variable path=)([^':,]{1,300})")


def legacy_optimizer(case: Case) -> Iterator[Explanation]:
    if case.error.has("legacy-optimizer"):
        found = Explanation(
            codes.OPTIMIZER_GENERATION,
            "A legacy optimizer saved the checkpoint, and the model has one of Keras 2.11 or later.",
            ("The fix starts the optimizer afresh. To keep its state, use its class in tf.keras.optimizers.legacy.",),
            subjects=(case.path,),
        )
        yield rewritten(case, found, "weights", "--drop", "optimizer") or found


def _other_root(case: Case) -> Explanation | None:
    """`save_weights` makes the model the root, and a Checkpoint puts it under a keyword."""
    roots, code = root_names(case), codes.CHECKPOINT_VS_SAVE_WEIGHTS
    if is_from_save_weights(case):
        if "restore" not in case.error.calls or "load_weights" in case.error.calls:
            return None
        headline = "save_weights wrote the checkpoint, and the program restores it through a tf.train.Checkpoint."
        return Explanation(code, headline, (), case.code(f"model.load_weights({case.path!r})"), subjects=(case.path,))
    holders = {weight.name.partition("/")[0] for weight in case.saved.weights if "/layer" in weight.name}
    if "load_weights" not in case.error.calls or len(holders) != 1 or (root := holders.pop()) not in roots:
        return None
    argument = f"{root}=model" if root.isidentifier() else f"**{{{root!r}: model}}"
    fix = case.code(f"tf.train.Checkpoint({argument}).restore({case.path!r}).expect_partial()")
    headline = (
        f"A tf.train.Checkpoint saved the model under the name {root}, and load_weights looks for it at the root."
    )
    return Explanation(code, headline, (), fix, subjects=(case.path,))


def unmatched(case: Case) -> Iterator[Explanation]:
    error = case.error
    if not error.has("nothing-matched", "unbound"):
        return
    roots = f"The checkpoint's root has {wording.listed(root_names(case), 5) or 'nothing'}."
    unbound = tuple(dict.fromkeys(_UNBOUND.findall(error.text)))
    cudnn = case.audit_found(codes.CUDNN_LAYOUT)
    if case.saved.layout == "names":
        headline = "The checkpoint is name-based, from a Saver, and the model's variables have other names."
        yield Explanation(codes.NOT_RESTORED, headline, (), _AGAINST, subjects=unbound)
    elif other_root := _other_root(case):
        yield other_root
    elif error.has("nothing-matched"):
        fix = "Restore through a tf.train.Checkpoint with those keywords; or, if they are layers, with load_weights."
        headline = "The model and the checkpoint differ at the very root."
        yield Explanation(codes.CHECKPOINT_VS_SAVE_WEIGHTS, headline, (roots,), fix)
    elif cudnn and any(re.search("gru|lstm", name) for name in unbound):
        yield Explanation.from_audit(cudnn, "error")
    else:
        headline = (
            "Some of the model's variables are at paths that the checkpoint lacks, and keep their initial values."
        )
        evidence = f"The message names {wording.listed(unbound) or 'none of them'}.", roots
        yield Explanation(codes.NOT_RESTORED, headline, evidence, _AGAINST, subjects=unbound)


def _harmless(headline: str, fix: str | None, *evidence: str) -> Explanation:
    return Explanation(codes.HARMLESS_LEFTOVERS, headline, evidence, fix, severity="note")


def unused_values(case: Case) -> Iterator[Explanation]:
    error = case.error
    is_asserted = error.mentions("AssertionError")
    if not error.has("unused") or (error.has_raised and not is_asserted):
        return
    listed = _LISTED.findall(error.text)
    spared = {key for key, tensor in case.saved.variables.items() if not is_essential(tensor)}
    needed = {readable_key(key).replace("/", ".") + "." for key in case.saved.variables.keys() - spared}
    homes = {name[: dot.end()] for name in needed for dot in re.finditer(r"\.", name)}
    lost = tuple(
        dict.fromkeys(
            key or path
            for key, path, slot in listed
            if not slot and (key not in spared if key else path.rstrip(".") + "." in homes)
        )
    )
    if lost or not listed:
        yield _other_root(case) or Explanation(
            codes.UNUSED_WEIGHTS,
            "The model took only a part of the checkpoint: it was never called, or keeps weights under other paths.",
            (f"That concerns {wording.listed(map(readable_key, lost))}.",) if lost else (),
            _AGAINST,
            subjects=lost,
        )
        return
    call = "model.load_weights" if is_from_save_weights(case) else "checkpoint.restore"
    yield _harmless(
        "The warnings are harmless: all that they list is training state, such as the optimizer's, and no weight.",
        case.code(f"{call}({case.path!r}).expect_partial()"),
        "It matters only if training is to go on exactly where it stopped.",
        *(["assert_existing_objects_matched() checks the weights alone."] if is_asserted else []),
    )


def optimizer_only(case: Case) -> Iterator[Explanation]:
    error = case.error
    if error.has("optimizer-misfit") and case.is_keras_model:
        yield Explanation(
            codes.OPTIMIZER_STATE_DIFFERS,
            "The weights fit, but the saved state of the optimizer does not fit the optimizer that Keras rebuilt.",
            ("To train on, call compile after the load; the optimizer then starts afresh.",),
            load_with_own(case, case.path, compiles=False),
            subjects=(case.path,),
        )
    elif error.has("must-compile"):
        yield Explanation(
            codes.NOT_COMPILED,
            "The loaded model has no optimizer and no loss, which predict does without, and fit and evaluate need.",
            () if case.artifact.keras and case.artifact.keras.training_config else ("The file holds none.",),
            "Call model.compile with the loss and the metrics that you want.",
        )
    elif error.has_raised or not case.artifact.keras:
        return
    elif error.has("optimizer-skipped"):
        yield _harmless(
            "The warning is harmless for predicting: every weight is loaded, and only the optimizer starts afresh.",
            None
            if case.is_keras_model and "load_weights" not in error.calls
            else case.code(
                "model.optimizer.build(model.trainable_variables)  # only to train on with the saved state",
                f"model.load_weights({case.path!r})",
            ),
        )
    elif error.has("not-compiled", "metrics-not-built") and case.is_keras_model:
        headline = "The warning is harmless: it concerns the compile settings, and every weight is loaded."
        yield _harmless(headline, load_with_own(case, case.path, compiles=False))
