"""A Saver asks for a key that the checkpoint lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.renames import change, describe_change, name_change, shared_start
from ckptscope.analyzers.audit.variable_set import VariableSet, declared
from ckptscope.diagnosis import snippets
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.graph_release import rewritten
from ckptscope.diagnosis.loading import load_code, root_names
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.names import without_suffixes
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY, readable_key
from ckptscope.readers.roles import named as named_roles
from ckptscope.weights.renames import modern

_AVERAGE = "/ExponentialMovingAverage"
_ONLY_THE_FIRST = "TensorFlow names only the first missing key; --against MODEL shows them all."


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

    def likeness(name: str) -> tuple[int, bool, int, int]:
        parts = name.split("/")
        literally = shared_start(parts[::-1], key.split("/")[::-1])
        return (
            shared_start(backwards(name), wanted),
            backwards(name) == wanted,
            literally,
            shared_start(parts, key.split("/")),
        )

    wanted = backwards(key)
    best = max(saved.own_names.values(), key=likeness, default=None)
    if best and likeness(best)[0] >= min(2, len(wanted), len(backwards(best))):
        return best
    # A name as short as `net/w` has only its last part left once its scope has changed.
    scope, _, rest = key.partition("/")
    names = [name.partition("/") for name in saved.own_names.values()]
    moved = ["".join(parts) for parts in names if rest and parts[2] == rest]
    return moved[0] if len(moved) == 1 and all(parts[0] != scope for parts in names) else None


def _partly(case: Case, code: str, headline: str, key: str, *evidence: str) -> Explanation:
    fix = case.code(*snippets.restore_only(case.path, "v.op.name in saved"))
    return Explanation(
        code, headline, (*evidence, "The fix restores what is there, and initializes the rest."), fix, subjects=(key,)
    )


def _built_twice(case: Case, code: str, key: str, other: str) -> Explanation:
    what = "optimizer" if code == codes.BUILT_TWICE else "model"
    return Explanation(
        code,
        f"The {what} was built more than once in one graph, as when a notebook cell runs again.",
        (f"The program asks for {key}, and the checkpoint has {other}. TensorFlow numbers a name that is taken.",),
        case.code("v1.reset_default_graph()  # each time, before the code that builds the model"),
        subjects=(key,),
    )


def _rules(old: list[str], new: list[str], saved: VariableSet) -> list[str]:
    """Renames for every key that differs as this pair does."""
    if tuple(new) == modern(old):
        # Outside recurrent cells, `weights` and `biases` may well be the model's own names.
        scope = "(?i)(cell.*/)" if any("cell" in part.lower() for part in old) else "(^|/)"
        keys = [key for key in saved.variables if re.search(scope, key)]
        parts = dict.fromkeys(part for key in keys for part in key.split("/") if modern([part]) != (part,))
        leaves = {key.rpartition("/")[2] for key in keys}
        return [
            rf"{scope}{re.escape(part)}(/|$)=\1{''.join(modern([part]))}\2"
            if part in leaves
            else rf"(^|/){re.escape(part)}/=\1{''.join(name + '/' for name in modern([part]))}"
            for part in parts
        ]
    start, was, now = change(old, new)
    if start + len(was.split("/") if was else ()) == len(old):
        return [rf"(^|/){re.escape(was)}$=\1{now}"] if was and now else []
    was, now = (part + "/" if part else "" for part in (was, now))
    if not start:
        return [f"^{re.escape(was) or '(?!global_step$)'}={now}"]
    return [rf"(^|/){re.escape(f'{old[start - 1]}/{was}')}=\g<1>{old[start - 1]}/{now}"]


def _renamed(case: Case, key: str, other: str) -> Iterator[Explanation]:
    old, new = other.split("/"), key.split("/")
    code = name_change(old, new)
    if code == codes.NUMERIC_SUFFIX:
        yield from _numbered(case, key, other)
        return
    headline = f"The model asks for {key}, and the checkpoint has {other}."
    reason = "TensorFlow renamed these between releases" if code == codes.HISTORICAL_RENAME else "So"
    detail = f"{reason}{':' if code == codes.HISTORICAL_RENAME else ''} {describe_change(*change(old, new)[1:])}."
    found = Explanation(code, headline, (detail, _ONLY_THE_FIRST), subjects=(key,))
    rules = [] if case.saved.graph or set("=\\") & set(key + other) else _rules(old, new, case.saved)
    flags = [word for rule in rules for word in ("--rename", rule)]
    cured = rewritten(case, found, "renamed", *flags) if flags else None
    yield cured or replace(found, fix="Give the model's variables the names that they were saved with.")


def _numbered(case: Case, key: str, other: str) -> Iterator[Explanation]:
    if key == without_suffixes(key):
        found = Explanation(
            codes.NUMERIC_SUFFIX,
            f"The model asks for {key}, and the checkpoint has {other}.",
            ("The program that saved it had built the model, or another one, before.", _ONLY_THE_FIRST),
            "Save the model that your code builds, and give it to --against for the renames.",
            subjects=(key,),
        )
        was, now = next((a, b) for a, b in zip(other.split("/"), key.split("/"), strict=True) if a != b)
        is_alone = not any(without_suffixes(p) == now and p != was for k in case.saved.variables for p in k.split("/"))
        rule = rf"(^|/){re.escape(was)}(/|$)=\g<1>{now}\2"
        yield (is_alone and rewritten(case, found, "renamed", "--rename", rule)) or found
        return
    yield replace(
        _built_twice(case, codes.NUMERIC_SUFFIX, key, other),
        tell_apart="It is this if the first run in a fresh process works, or if the code builds the model twice.",
    )
    yield replace(
        _partly(case, codes.NOT_IN_CHECKPOINT, "The model has more layers than the one that was saved.", key),
        tell_apart="It is this if the model was changed since the save.",
    )


def _object_based(case: Case, key: str) -> Explanation:
    headline = "The checkpoint is object-based, from TensorFlow 2, and the program restores by name with a Saver."
    if case.error.details("names-in-objects").get("matched", "0") == "0":
        roots = wording.listed(root_names(case), 5)
        fix = f"Restore it with a tf.train.Checkpoint of {roots}, or use a checkpoint made for TensorFlow 1."
        return Explanation(codes.WRONG_LOADER, headline, (f"It has no variable named {key}.",), fix, subjects=(key,))
    fix = case.code(
        "from tensorflow.python.training.saver import object_graph_key_mapping",
        f"keys = object_graph_key_mapping({case.path!r})",
        "sess.run(v1.global_variables_initializer())",
        "fitting = {keys[v.op.name]: v for v in v1.global_variables() if v.op.name in keys}",
        f"v1.train.Saver(fitting).restore(sess, {case.path!r})",
    )
    return Explanation(codes.WRONG_LOADER, headline, ("Some of the names do match.",), fix, subjects=(key,))


def missing_key(case: Case) -> Iterator[Explanation]:
    # A Saver that misses a key tries the object-based format next, and that failure is printed too.
    key = next((key for key in case.error.values("missing-key", "key") if key != OBJECT_GRAPH_KEY), None)
    if key is not None:
        yield from explain_key(case, key)


def explain_key(case: Case, key: str) -> Iterator[Explanation]:
    saved = case.saved
    if key in saved.variables:
        headline = f"This checkpoint does have {readable_key(key)}, so the program read another one."
        yield Explanation(codes.WRONG_PATH, headline, (), load_code(case), subjects=(key,))
    elif saved.graph and ATTRIBUTES not in key and key not in saved.own_names.values():
        yield _object_based(case, key)
    elif key.endswith(_AVERAGE) and key.removesuffix(_AVERAGE) in saved.variables:
        yield _without_averages(case, key)
    elif _is_optimizer_state(key, saved):
        stem = re.sub(r"_\d+$", "", key)
        if stem in saved.variables:
            yield _built_twice(case, codes.BUILT_TWICE, key, stem)
        else:
            headline = f"The checkpoint lacks the optimizer's state, to which {key} belongs."
            yield _partly(case, codes.OPTIMIZER_STATE_MISSING, headline, key)
    elif (other := _counterpart(key, saved)) and other != key:
        yield from _renamed(case, key, other)
    elif (stored := case.audit_found(codes.CUDNN_LAYOUT, codes.NO_WEIGHTS)) and (
        stored.code == codes.NO_WEIGHTS or re.search("lstm|gru", key, re.IGNORECASE)
    ):
        yield Explanation.from_audit(stored, "error")
    else:
        close = wording.nearest(key, saved.own_names.values())
        held = (
            f"The nearest names are {wording.listed(close)}."
            if close
            else f"It holds {wording.listed(map(readable_key, saved.variables))}."
        )
        headline = (
            f"The checkpoint has nothing like {key}: the model is not the one that was saved, or has grown since."
        )
        yield _partly(case, codes.NOT_IN_CHECKPOINT, headline, key, held)


def _without_averages(case: Case, key: str) -> Explanation:
    return Explanation(
        codes.AVERAGES_MISSING,
        "The program asks for moving averages of the weights, and the checkpoint was saved without them.",
        (f"It has {key.removesuffix(_AVERAGE)}, but not {key}. The fix gives each average its weight's value.",),
        case.code(
            "for v in v1.global_variables():",
            f"    v.load(tf.train.load_variable({case.path!r}, v.op.name.replace({_AVERAGE!r}, '')), sess)",
        ),
        subjects=(key,),
    )
