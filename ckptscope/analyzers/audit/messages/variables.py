"""Errors about variables that do not match."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.causes.duplicates import BUILD_ONCE
from ckptscope.analyzers.audit.causes.generations import KEEP_LEGACY, drop_optimizer
from ckptscope.analyzers.audit.causes.pairing import modern
from ckptscope.analyzers.audit.causes.renames import change, describe_change, name_change, shared_start
from ckptscope.analyzers.audit.causes.shapes import dtype_cause, shape_cause
from ckptscope.analyzers.audit.layers import layers_of
from ckptscope.analyzers.audit.messages.message import Message, error
from ckptscope.analyzers.audit.variable_set import VariableSet, declared, is_essential
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS
from ckptscope.model.names import without_suffixes
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY, readable_key
from ckptscope.readers.roles import named as named_roles

_SHAPE = r"[\[(](?P<{}>[\d, L]{{0,200}})[\])]"
_MODEL, _SAVED = _SHAPE.format("model"), _SHAPE.format("saved")
_SHAPE_ERRORS = (
    rf"lhs shape= ?{_MODEL} rhs shape= ?{_SAVED}",
    rf"incompatible tensor with shape {_SAVED} when attempting to restore variable with shape {_MODEL}",
    rf"variable shape {_MODEL},? and the (?:assigned )?value (?:shape )?{_SAVED}",
    rf"variable\.shape={_MODEL}, Received: value\.shape={_SAVED}",
    rf"Weight expects shape {_MODEL}\. Received saved weight with shape {_SAVED}",
    rf"has shape {_MODEL}, but the saved weight has shape {_SAVED}",
    rf"shape_and_slice spec {_MODEL} does not match the shape stored in checkpoint: {_SAVED}",
    rf"Tensor's shape {_SAVED} is not compatible with supplied shape {_MODEL}",
    rf"Layer weight shape {_MODEL} not compatible with provided weight shape {_SAVED}",
    rf"Shapes are {_MODEL} and {_SAVED}",
    rf"Shapes {_MODEL} and {_SAVED} are incompatible",
)
_MISSING = re.compile(
    r"""Key (\S{1,500}) not found in checkpoint|Tensor name "([^"]{1,500})" not found in checkpoint""", re.I
)
_C_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_AGAINST = "Save the model that your code builds, and audit with --against to see every mismatch."


def legacy_optimizer(message: Message) -> Iterator[Cause]:
    if message.find(r"checkpoint from a legacy (TF-)?Keras optimizer"):
        headline = "A legacy optimizer saved the checkpoint, and the model has one of Keras 2.11 or later."
        yield error(
            codes.OPTIMIZER_GENERATION, headline, KEEP_LEGACY, (message.artifact.path,), drop_optimizer(message.saved)
        )


def _is_optimizer_state(key: str, saved: VariableSet) -> bool:
    """By the rules that give roles to stored tensors, had the key been stored beside its weight."""
    weight = saved.variables.get(key.rpartition("/")[0])
    trial = {key: declared("", key, "float32", weight.shape if weight else ())}
    trial |= {t.name: declared("", t.name, t.dtype, t.shape) for t in ([weight] if weight else [])}
    named_roles.classify(trial, None)
    return trial[key].role == "optimizer" or bool(re.search(r"(^|/)beta[12]_power(_\d+)?$", key))


def _counterpart(key: str, saved: VariableSet) -> str | None:
    """The saved name that shares the longest end with `key`, apart from suffixes and old spellings."""

    def backwards(name: str) -> list[str]:
        return [without_suffixes(part) for part in reversed(modern(name.split("/")))]

    def likeness(name: str) -> tuple[int, bool, int]:
        literally = shared_start(name.split("/")[::-1], key.split("/")[::-1])
        return shared_start(backwards(name), wanted), backwards(name) == wanted, literally

    wanted = backwards(key)
    best = max(saved.own_names.values(), key=likeness, default=None)
    return best if best and likeness(best)[0] >= min(2, len(wanted), len(backwards(best))) else None


def missing_key(message: Message) -> Iterator[Cause]:
    # A Saver that misses a key tries the object-based format next, and that failure is printed too.
    key = next(
        (k for match in _MISSING.finditer(message.text) if (k := match[1] or match[2]) != OBJECT_GRAPH_KEY), None
    )
    if key is None:
        return
    saved, subjects = message.saved, (key,)
    if key in saved.variables:
        headline = f"This checkpoint does have {readable_key(key)}, so the program read another one."
        yield error(codes.WRONG_PATH, headline, "", subjects, "Print the path that is passed to restore.")
    elif _is_optimizer_state(key, saved):
        headline = f"The checkpoint lacks the optimizer's state, to which {key} belongs."
        fix = (
            "Make the Saver before the optimizer, or give it the model's variables as var_list, and initialize the "
            "rest."
        )
        yield error(codes.OPTIMIZER_STATE_MISSING, headline, "", subjects, fix)
    elif (other := _counterpart(key, saved)) and other != key:
        old, new = other.split("/"), key.split("/")
        code = name_change(old, new)
        headline = f"The model asks for {key}, and the checkpoint has {other}."
        detail = f"So {describe_change(*change(old, new)[1:])}. The message gives no shape to check that by."
        if code == codes.NUMERIC_SUFFIX:
            yield error(
                code,
                headline,
                "TensorFlow adds a suffix where a name is taken: the model was built twice, or has more layers.",
                subjects,
                BUILD_ONCE,
            )
        else:
            yield error(code, headline, detail, subjects, _AGAINST)
    elif (stored := message.known_cause(codes.CUDNN_LAYOUT, codes.NO_WEIGHTS)) and (
        stored.code == codes.NO_WEIGHTS or message.find("lstm|gru")
    ):
        yield replace(stored, severity="error")
    else:
        close = wording.nearest(key, saved.own_names.values())
        detail = (
            f"The nearest names are {wording.listed(close)}."
            if close
            else f"It holds {named(saved.variables.values()) or 'no variable'}."
        )
        yield error(codes.NOT_IN_CHECKPOINT, f"The checkpoint has nothing like {key}.", detail, subjects, _AGAINST)


def other_dtype(message: Message) -> Iterator[Cause]:
    if match := message.find(
        r"tensor_name = (\S{1,500}); expected dtype (\w+) does not equal (?:original|restored) dtype (\w+)"
    ):
        wanted, stored = (_C_DTYPES.get(name, name) for name in (match[2], match[3]))
        yield replace(dtype_cause([(declared("", match[1], stored, ()), wanted)], (match[1],)), severity="error")


def other_shape(message: Message) -> Iterator[Cause]:
    if not (match := message.find(*_SHAPE_ERRORS)):
        return
    model, saved = (tuple(map(int, re.findall(r"\d{1,18}", match[side]))) for side in ("model", "saved"))
    fitting = [tensor for tensor in message.saved.variables.values() if tensor.shape == saved]
    if fitting := [tensor for tensor in fitting if is_essential(tensor)] or fitting:
        # Most messages name the variable somewhere, in one spelling or another.
        mentioned = [t for t in fitting if message.saved.own_names[t.name] in message.text]
        yield replace(
            shape_cause([(tensor, model) for tensor in mentioned or fitting], keys(mentioned or fitting)),
            severity="error",
        )
    else:
        headline = (
            f"Nothing in this checkpoint has the shape {wording.shape_text(saved)}, so the program read another one."
        )
        yield error(
            codes.WRONG_PATH,
            headline,
            "Or the error did not come from the restore.",
            (),
            "Print the path that is passed to restore.",
        )


def layer_count(message: Message) -> Iterator[Cause]:
    counts = message.find(
        r"Model expected (?P<model>\d{1,9}) layers, found (?P<saved>\d{1,9}) saved layers",
        r"containing (?P<saved>\d{1,9}) layers into a model with (?P<model>\d{1,9}) layers",
    )
    uneven = message.find(
        r"Layer '([^']{1,200})' expected \d+ variables, but received \d+",
        r"Weight count mismatch for layer #\d+ \(named (\S{1,200}?)[ )]",
    )
    if (counts or uneven) and (stored := message.known_cause(codes.MISLEADING_EXTENSION)):
        yield replace(stored, severity="error")
    elif counts and not int(counts["model"]):
        yield _not_built()
    elif counts:
        names = [layer.name for layer in layers_of(message.saved) if layer.name != TOP_LEVEL_WEIGHTS]
        hint = (
            " A file with one layer was usually saved from a wrapper, such as multi_gpu_model."
            if len(names) == 1
            else ""
        )
        headline = f"The model has {counts['model']} layers with weights, and the file has {counts['saved']}."
        yield error(
            codes.LAYER_COUNT_DIFFERS,
            headline,
            f"Those of this file are {wording.listed(names, 8) or 'none'}.{hint}",
            (),
            _AGAINST,
        )
    elif uneven:
        detail = (
            "The layer is of another class, has another argument such as use_bias, or lies at another path in the file."
        )
        yield error(
            codes.VARIABLE_COUNT_DIFFERS,
            f"The file has another number of variables for the layer {uneven[1]}.",
            detail,
            (uneven[1],),
            _AGAINST,
        )


def _root_names(saved: VariableSet) -> str:
    edges = saved.graph.nodes[0].children if saved.graph and saved.graph.nodes else {}
    return wording.listed((name for name in edges if name not in ("root", "save_counter")), 5)


def unmatched_objects(message: Message) -> Iterator[Cause]:
    roots = _root_names(message.saved)
    if message.find("Nothing except the root object matched"):
        fix = (
            "Restore through a tf.train.Checkpoint with those keyword names; or, if they are layers, with load_weights."
        )
        yield error(
            codes.CHECKPOINT_VS_SAVE_WEIGHTS,
            "The model and the checkpoint differ at the very root.",
            f"The checkpoint's root has {roots or 'nothing'}.",
            (),
            fix,
        )
    elif message.find("Python objects (that )?were not bound to checkpointed values"):
        unbound = tuple(
            dict.fromkeys(re.findall(r"<(?:tf\.Variable '|(?:Keras)?Variable path=)([^':,]{1,300})", message.text))
        )
        stored = message.known_cause(codes.CUDNN_LAYOUT)
        if stored and any(re.search("gru|lstm", name) for name in unbound):
            yield replace(stored, severity="error")
        else:
            detail = (
                f"The message names {wording.listed(unbound) or 'none of them'}. The checkpoint's root has "
                f"{roots or 'nothing'}."
            )
            yield error(
                codes.NOT_RESTORED,
                "Some of the model's variables are at paths that the checkpoint lacks.",
                detail,
                unbound,
                _AGAINST,
            )


def unused_values(message: Message) -> Iterator[Cause]:
    if not message.find(
        "Unresolved object in checkpoint", "Value in checkpoint could not be found in the restored object"
    ):
        return
    paths = re.findall(r'checkpoint_key: "([^"]{1,500})"|\(root\)\.([\w.\-]{1,500})(\'s state)?', message.text)
    spared = {key for key, tensor in message.saved.variables.items() if not is_essential(tensor)}
    needed = {readable_key(key).replace("/", ".") + "." for key in message.saved.variables.keys() - spared}
    homes = {name[: dot.end()] for name in needed for dot in re.finditer(r"\.", name)}
    lost = tuple(
        dict.fromkeys(
            key or path
            for key, path, is_slot in paths
            if not is_slot and (key not in spared if key else path.rstrip(".") + "." in homes)
        )
    )
    if lost or not paths:
        detail = f"That concerns {wording.listed(map(readable_key, lost))}. " if lost else ""
        yield error(
            codes.UNUSED_WEIGHTS,
            "The model took only a part of the checkpoint.",
            detail + "It was never called, or it keeps these weights under other paths.",
            lost,
            _AGAINST,
        )
    else:
        fix = (
            "Call expect_partial() on the status, and use assert_existing_objects_matched() in place of "
            "assert_consumed()."
        )
        yield Cause(
            codes.HARMLESS_LEFTOVERS,
            "What the message lists as unused is training state, which is harmless.",
            "",
            (),
            fix,
            severity="note",
        )


def _not_built() -> Cause:
    return error(
        codes.MODEL_NOT_BUILT,
        "The model was not built yet.",
        "It had no variables to restore into.",
        (),
        "Call the model once on a sample input first.",
    )


def too_early(message: Message) -> Iterator[Cause]:
    if message.find(
        "has not created its variables yet", "has not yet been built", "was never built", "No variables to save"
    ):
        yield _not_built()
    elif match := message.find(
        r"uninitialized value (\S{1,500})", r"(?:Could not find|Error while reading resource) variable (\S{1,500}?)\.? "
    ):
        name = match[1]
        if name in message.saved.own_names.values():
            fix = "Restore in the session that runs the model, with a Saver made after the variable."
            yield error(
                codes.NOT_RESTORED,
                f"The checkpoint has {name}, but it was not restored in that session.",
                "",
                (name,),
                fix,
            )
        else:
            fix = "Run its initializer before the restore. Local variables and tables have initializers of their own."
            yield error(
                codes.NOT_IN_CHECKPOINT,
                f"The checkpoint does not hold {name}, and nothing initialized it.",
                "",
                (name,),
                fix,
            )
