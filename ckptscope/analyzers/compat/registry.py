"""Nodes against a release's op registry: ops, attributes and their allowed values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from ckptscope.analyzers.compat.blocker import Answer, Blocker, describe_releases
from ckptscope.analyzers.compat.loader import FIRST_TO_IGNORE_ATTRIBUTES, Loader
from ckptscope.analyzers.compat.usage import Usage
from ckptscope.findings import codes
from ckptscope.formats.dtypes import dtype_name
from ckptscope.graphs.ops import REFERENCE_OFFSET
from ckptscope.releases import (
    AttrDef,
    OpDef,
    Release,
    TensorFlow,
    addon_package,
    all_tensorflows,
    newest_op,
    plain_value,
)

INERT_ATTRIBUTES = frozenset(
    {
        "debug_name", "grad_a", "grad_b", "grad_x", "grad_y",  # names, and hints for XLA's precision
        "metadata", "use_inter_op_parallelism", "force_synchronous", "replicate_on_split",  # tf.data's tuning
        "is_files", "parallel_copy", "use_unbounded_threadpool",
        "parallel_iterations", "sparse_gradient",  # how a loop or a gradient is scheduled and stored
        "allow_missing_files", "validate_shape", "allowed_devices",  # checks on saving and assigning
    }
)  # fmt: skip
"""Attributes that cannot change a result, whatever their value."""

LOWERED_OPS = {
    "AddV2": "Add",
    "DisableCopyOnRead": "NoOp",
    "FusedBatchNormGradV3": "FusedBatchNormGradV2",
    "FusedBatchNormV3": "FusedBatchNormV2",
    "LeakyRelu": "Select",
    "LeakyReluGrad": "Select",
    "StaticRegexFullMatch": "RegexFullMatch",
    "StaticRegexReplace": "RegexReplace",
}
"""Ops that `rewrite --target-tf` always replaces, each with the youngest op that takes its place."""

_EXPORT_AGAIN = "Use one of those releases, or export the model again from the target release."


def found(usage: Usage, code: str, answer: Answer, message: str, way_out: str, **details: Any) -> Blocker:
    return Blocker(code, answer, message, way_out, usage.op, nodes=tuple(usage.nodes), count=usage.count, **details)


def lacking(usage: Usage, code: str, message: str, has: Callable[[TensorFlow], object], **details: Any) -> Blocker:
    """A blocker for something that other releases have."""
    releases = [known.release for known in all_tensorflows() if has(known)]
    if not releases:
        return found(usage, code, "no", f"{message}; no release in the tables has it.", "", **details)
    message = f"{message}; it is in {describe_releases(releases)}."
    return found(usage, code, "no", message, _EXPORT_AGAIN, first_release=str(releases[0]), **details)


def registry_blockers(usage: Usage, loader: Loader) -> Iterator[Blocker]:
    definition = loader.tensorflow.op(usage.op)
    if definition is None or _missing_in_python(usage, loader):
        if loader.looks_up(usage):
            yield _unknown_op(usage, loader, definition)
    elif loader.validates(usage):
        yield from _removal(usage, definition, loader)
        if not _takes_inputs(definition, usage):
            message = f"{usage.op} takes another number of inputs than {usage.inputs}"
            yield lacking(
                usage, codes.CHANGED_INPUTS, message, lambda k: (op := k.op(usage.op)) and _takes_inputs(op, usage)
            )
        for name, value in usage.attrs.items():
            if name in definition.attrs:
                yield from _refused_values(usage, name, definition.attrs[name], plain_value(value), loader)
            elif not name.startswith("_"):
                yield from _unknown_attribute(usage, name, loader)
        for name, attr in definition.attrs.items():
            if attr.default is None and name not in usage.attrs:
                yield lacking(
                    usage, codes.MISSING_ATTRIBUTE, f"{usage.op} has no default for {name}, which the file leaves out",
                    lambda known, name=name: (op := known.op(usage.op))  # type: ignore[misc]
                    and (name not in op.attrs or op.attrs[name].default is not None),
                    attribute=name,
                )  # fmt: skip


def _takes_inputs(definition: OpDef, usage: Usage) -> bool:
    has_lists = any(argument.number_attr or argument.type_list_attr for argument in definition.inputs)
    return has_lists or usage.inputs in (None, len(definition.inputs))


def _missing_in_python(usage: Usage, loader: Loader) -> bool:
    """The importer asks the Python registry only about the ops that a meta graph lists."""
    return (
        usage.op in loader.tensorflow.ops_missing_in_python
        and usage.op in loader.graph.writer_ops
        and not usage.in_function
    )


def _unknown_op(usage: Usage, loader: Loader, definition: OpDef | None) -> Blocker:
    op = usage.op
    if package := loader.tensorflow.contrib_package(op):
        return found(usage, codes.CONTRIB_OP, "no", f"{op} is registered only once {package} is imported.",
                     f"Name {package} in your code before loading.")  # fmt: skip
    if definition:
        message = f"{op} is not in the Python registry until the module that wraps it is imported."
        return found(usage, codes.CONTRIB_OP, "no", message, "Import that module, often in tf.contrib, before loading.")
    if any(known.op(op) for known in all_tensorflows()):
        blocker = lacking(usage, codes.UNKNOWN_OP, f"The op {op} is unknown", lambda known: known.op(op))
        return replace(blocker, rewrite="--target-tf") if loader.tensorflow.op(LOWERED_OPS.get(op, op)) else blocker
    if package := addon_package(op):
        return found(usage, codes.ADDON_OP, "no", f"{op} comes from the package {package}, not from TensorFlow.",
                     f"Install the {package} that matches the release, and import it before loading.")  # fmt: skip
    if any(known.contrib_package(op) for known in all_tensorflows()):
        return lacking(usage, codes.CONTRIB_OP, f"{op} belongs to tf.contrib", lambda known: known.contrib_package(op))
    return found(usage, codes.CUSTOM_OP, "no", f"{op} is in no release and no add-on package in the tables.",
                 "Load the library that defines it with tf.load_op_library first.")  # fmt: skip


def _removal(usage: Usage, definition: OpDef, loader: Loader) -> Iterator[Blocker]:
    stamp = loader.graph.stamp.producer
    if definition.removed_at and stamp >= definition.removed_at and not usage.in_function:
        message = (
            f"{usage.op} was removed at GraphDef version {definition.removed_at}, and the graph is stamped {stamp}."
        )
        yield found(usage, codes.REMOVED_OP, "no", message, definition.advice.rstrip(".") + ".")


def _unknown_attribute(usage: Usage, name: str, loader: Loader) -> Iterator[Blocker]:
    listed = loader.graph.writer_ops.get(usage.op)
    writer = next((op.attrs[name] for op in (listed, *_definitions(usage.op)) if op and name in op.attrs), None)
    at_default = writer is not None and writer.is_default(usage.attrs[name])
    # The importer strips what the meta graph's own op list calls a default, but it does not look into functions.
    if at_default and listed and name in listed.attrs and not usage.in_function:
        return
    harmless = at_default or name in INERT_ATTRIBUTES
    if loader.release < FIRST_TO_IGNORE_ATTRIBUTES:
        code, message = codes.UNKNOWN_ATTRIBUTE, f"{usage.op} has no attribute {name}"
    elif harmless or not (loader.runs(usage) or (writer and "type" in writer.type)):
        return
    else:
        code, message = (
            codes.IGNORED_ATTRIBUTE,
            f"{usage.op} would ignore {name}, which is set and can change the result",
        )
    yield lacking(
        usage, code, message, lambda known: (op := known.op(usage.op)) and name in op.attrs,
        attribute=name, rewrite="--target-tf" if harmless else None,
    )  # fmt: skip


@cache
def _definitions(op: str) -> tuple[OpDef | None, ...]:
    return (newest_op(op), *(known.op(op) for known in reversed(all_tensorflows())))


def _items(value: Any) -> list[Any]:
    """One value or each of a list. A shape, which a damaged node can hold anywhere, becomes hashable."""
    return [tuple(item) if isinstance(item, list) else item for item in (value if isinstance(value, list) else [value])]


def _refused_values(usage: Usage, name: str, attr: AttrDef, value: Any, loader: Loader) -> Iterator[Blocker]:
    is_type = "type" in attr.type
    for item in dict.fromkeys(_items(value)) if is_type or attr.allowed else ():

        def allows(known: TensorFlow, item: Any = item) -> bool:
            definition = known.op(usage.op)
            if not definition or name not in definition.attrs:
                return False
            allowed = definition.attrs[name].allowed
            is_known_type = not is_type or not isinstance(item, int) or item % REFERENCE_OFFSET in (0, *known.dtypes)
            return is_known_type and (allowed is None or item in allowed)

        if not allows(loader.tensorflow):
            shown = dtype_name(item) if is_type and isinstance(item, int) else item
            yield lacking(
                usage, codes.REFUSED_VALUE, f"{usage.op} does not take {name}={shown}", allows, attribute=name
            )


def stamp_blockers(loader: Loader) -> Iterator[Blocker]:
    """TensorFlow's own check, on the graph's VersionDef."""
    stamp = loader.graph.stamp

    def accepts(known: TensorFlow) -> bool:
        consumer = known.graph_def_version
        return bool(
            stamp.producer >= known.min_producer
            and consumer >= stamp.min_consumer
            and consumer not in stamp.bad_consumers
        )

    if not accepts(loader.tensorflow) and not loader.rebuilds_objects:
        releases: list[Release] = [known.release for known in all_tensorflows() if accepts(known)]
        yield Blocker(
            codes.VERSION_STAMP,
            "no",
            f"The graph's stamp (producer {stamp.producer}, min_consumer {stamp.min_consumer}, bad_consumers "
            f"{list(stamp.bad_consumers)}) admits {describe_releases(releases) or 'no release in the tables'}.",
            "Use a release that it admits.",
            first_release=str(releases[0]) if releases else None,
        )
