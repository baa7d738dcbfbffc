"""The program's TensorFlow, or its machine, cannot run the stored graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.diagnosis.case import OLDEST_LIKELY, Case
from ckptscope.diagnosis.loading import load_code, load_lines
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.graphs.devices import pinned_nodes
from ckptscope.model import wording
from ckptscope.model.fix import ShellCommand
from ckptscope.releases import Release, addon_package, all_tensorflows
from ckptscope.weights.recurrent import contrib_cudnn_weights

_RELEASE_CODES = (
    codes.UNKNOWN_OP, codes.REMOVED_OP, codes.BROKEN_OP, codes.UNKNOWN_ATTRIBUTE, codes.CHANGED_INPUTS,
    codes.MISSING_ATTRIBUTE, codes.REFUSED_VALUE, codes.VERSION_STAMP, codes.UNKNOWN_DTYPE,
)  # fmt: skip


def _not_the_checkpoint(case: Case) -> tuple[str, ...]:
    blames = case.error.mentions("Restoring from checkpoint failed")
    return ("The message opens by blaming the checkpoint, as it does whatever fails in a restore.",) if blames else ()


def rewritten(case: Case, found: Explanation, tag: str, *flags: str) -> Explanation | None:
    """`found` with a rewrite as its fix, unless that would be refused."""
    planned = case.rewrite(tag, *flags)
    return planned and replace(found, fix=planned[0], then=load_code(case, planned[1]))


def _has_op(case: Case, op: str) -> bool:
    return any(node.op == op for graph in case.artifact.graphs for _, node in graph.iter_nodes())


def device_pin(case: Case) -> Iterator[Explanation]:
    error, graph = case.error, case.artifact.graph
    # An op without a kernel cannot be placed either, and clearing the pins would not help.
    if not error.has("device") or error.has("no-kernel"):
        return
    pins = pinned_nodes(graph) if graph else {}
    if not pins:
        yield Explanation(
            codes.DEVICE_PIN,
            "The program asks for a device that its machine lacks, and the file is not at fault.",
            (*_not_the_checkpoint(case), "No stored graph here has a pin, so it comes from a tf.device in the code."),
            case.code("sess = v1.Session(config=v1.ConfigProto(allow_soft_placement=True))", *load_lines(case)),
        )
        return
    evidence = f"The graph pins {wording.counted(sum(map(len, pins.values())), 'node')} to {wording.listed(pins)}."
    if error.has("no-gpu-kernel"):
        node = graph.nodes.get(error.details("device").get("node", "")) if graph else None
        headline = f"The graph pins {node.op if node else 'an op'} to the GPU, and that op runs only on a CPU."
        evidence += " Without pins, TensorFlow still uses the GPU wherever it can."
    else:
        headline = f"The stored graph is pinned to {wording.listed(pins)}, which the program's machine lacks."
    found = Explanation(codes.DEVICE_PIN, headline, (*_not_the_checkpoint(case), evidence), subjects=tuple(pins))
    yield rewritten(case, found, "cpu", "--cpu") or replace(found, fix=load_code(case))


def _contrib_cudnn(case: Case, found: Explanation) -> Explanation | None:
    """Its saver stores the weights under the names of the CudnnCompatible cells."""
    names = [tensor.name for tensor in contrib_cudnn_weights(case.saved.weights)]
    scopes = {name.partition("/rnn/multi_rnn_cell/")[0] for name in names if "/rnn/multi_rnn_cell/" in name}
    biases = [case.saved.variables[name] for name in names if name.endswith(("_lstm_cell/bias", "/gates/bias"))]
    if len(scopes) != 1 or not biases:
        return None
    kind, gates = ("LSTM", 4) if "lstm_cell" in biases[0].name else ("GRU", 2)
    sizes = [(bias.shape[0] or 0) // gates for bias in biases]
    return replace(
        found,
        fix=case.code(
            "# in place of the CuDNN layer; `inputs` are time-major, as they were for it",
            f"with v1.variable_scope({scopes.pop()!r}):",
            f"    cells = [tf.contrib.cudnn_rnn.CudnnCompatible{kind}Cell(units) for units in {sizes}]",
            "    outputs, state = v1.nn.dynamic_rnn(",
            "        v1.nn.rnn_cell.MultiRNNCell(cells), inputs, dtype=tf.float32, time_major=True)",
        ),
    )


def missing_kernel(case: Case) -> Iterator[Explanation]:
    from ckptscope.diagnosis.causes.keras_release import converted

    if not (op := case.error.details("no-kernel").get("op")):
        return
    if not op.lower().startswith("cudnn"):
        headline = f"The program's machine has no kernel for the op {op}, and the weights are not at fault."
        found = Explanation(codes.NO_CPU_KERNEL, headline, _not_the_checkpoint(case), subjects=(op,))
        cured = rewritten(case, found, "cpu", "--cpu") if op.startswith("Nccl") else None
        yield cured or replace(found, fix=f"Run it where {op} has a kernel: {wording.command('compat', case.path)}")
        return
    headline = f"The model has a CuDNN layer ({op}), which runs only on a GPU, and the program has none."
    found = Explanation(codes.CUDNN_LAYOUT, headline, _not_the_checkpoint(case), subjects=(op,))
    stored = case.audit_found(codes.CUDNN_LAYOUT)
    yield (
        _contrib_cudnn(case, found)
        or (converted(case, found, case.likely_release) if case.is_keras_model else None)
        or replace(found, fix=stored.fix if stored else "Use a GPU, or build the model with the plain LSTM or GRU.")
    )


def channels_first(case: Case) -> Iterator[Explanation]:
    if not case.error.has("channels-first"):
        return
    where = "the TFLite converter" if case.error.mentions("ConverterError") else "the program's CPU"
    headline = f"The model's images are channels-first (NCHW), and {where} takes only channels-last."
    found = Explanation(codes.CHANNELS_FIRST, headline, _not_the_checkpoint(case), subjects=(case.path,))
    cured = rewritten(case, found, "cpu", "--cpu") if case.artifact.graph else None
    if cured and case.error.mentions("ConverterError") and case.artifact.format.is_saved_model:
        cured = replace(cured, then=case.code(f"tf.lite.TFLiteConverter.from_saved_model({cured.output!r}).convert()"))
    yield cured or replace(found, fix="Use a GPU, or build the model with data_format='channels_last'.")


def _package_op(case: Case, op: str) -> Explanation | None:
    if package := addon_package(op):
        module = package.replace("-", "_")
        line = f"import {module}  # pip install {package}"
        lines = [line, f"{module}.register_all()"] if package == "tensorflow-addons" else [line]
        headline = f"The op {op} comes from {package}, which the program has not imported."
        return Explanation(codes.ADDON_OP, headline, (), case.code(*lines, *load_lines(case)), subjects=(op,))
    if package := next(filter(None, (known.contrib_package(op) for known in all_tensorflows())), None):
        if case.releases[0] >= Release(2, 0):
            headline = f"The op {op} comes from tf.contrib, which TensorFlow 2 does not have."
            return Explanation(codes.CONTRIB_OP, headline, (), "Run it in TensorFlow 1.15.", subjects=(op,))
        headline = f"The op {op} comes from tf.contrib, which registers its ops only once it is used."
        touch = f"import tensorflow.contrib.{package.rpartition('contrib.')[2]}  # TensorFlow 1 only"
        return Explanation(codes.CONTRIB_OP, headline, (), case.code(touch, *load_lines(case)), subjects=(op,))
    return None


def _blockers(case: Case, release: Release) -> list[Blocker]:
    return [one for found in case.release_check.of_tensorflow(release).values() for one in found if one.answer == "no"]


def _for_release(case: Case, release: Release, blockers: list[Blocker]) -> Explanation:
    writer = f"TensorFlow {case.artifact.producer}" if case.artifact.producer else "Another TensorFlow"
    found = Explanation(
        blockers[0].code,
        f"{writer} wrote the graph, and it uses something that the program's release lacks.",
        (*_not_the_checkpoint(case), *dict.fromkeys(blocker.sentence for blocker in blockers[:3])),
        subjects=(blockers[0].subject,),
    )
    if cured := rewritten(case, found, f"tf{release.major}_{release.minor}", "--target-tf", str(release)):
        return cured
    needed = [Release.parse(blocker.first_release) for blocker in blockers if blocker.first_release]
    if needed and max(needed) > release:
        return replace(found, fix=ShellCommand("pip", "install", f"tensorflow>={max(needed)}"))
    return replace(found, fix=blockers[0].way_out or None)


def other_tensorflow(case: Case) -> Iterator[Explanation]:
    error = case.error
    # import_meta_graph reports an op that it does not know as a bare KeyError.
    ops = error.values("unknown-op", "op") or [
        name for name in error.values("key-error", "name") if _has_op(case, name)
    ]
    if not ops and not error.has("graph-too-new"):
        return
    is_built_in = bool(ops) and any(
        known.op(ops[0]) and not known.contrib_package(ops[0]) for known in all_tensorflows()
    )
    if ops and not is_built_in and (from_package := _package_op(case, ops[0])):
        yield from_package
        return
    told = {*ops, *error.values("graph-too-new", "attribute")}
    fitting = {}
    for release in case.releases if case.artifact.graph else ():
        blockers = [one for one in _blockers(case, release) if one.code in _RELEASE_CODES]
        blockers.sort(key=lambda one: (one.attribute or one.op) not in told)
        if blockers and (not told or (blockers[0].attribute or blockers[0].op) in told):
            fitting[release] = blockers
    if fitting:
        release = next((one for one in fitting if one >= OLDEST_LIKELY), max(fitting))
        yield _for_release(case, release, fitting[release])
    elif ops and not is_built_in:
        headline = f"The op {ops[0]} is in no release of TensorFlow, so it was compiled for this model."
        fix = "Call tf.load_op_library on the library that came with the model, before the load."
        yield Explanation(codes.CUSTOM_OP, headline, (), fix, subjects=(ops[0],))
    else:
        headline = f"The program's TensorFlow does not know {wording.listed(sorted(told)) or 'a part of the graph'}."
        fix = f"Use the release that wrote it. {wording.command('compat', case.path)} lists those that fit."
        yield Explanation(codes.OTHER_RELEASE, headline, _not_the_checkpoint(case), fix, subjects=tuple(told))


def blocked(case: Case) -> Iterator[Explanation]:
    """What the files say against the program's release, or the newest, whatever the message is."""
    if case.artifact.graph is None or case.artifact.format.is_port:
        return
    release = case.releases[-1]
    blockers = [
        one
        for found in case.release_check.of_tensorflow(release).values()
        for one in found
        # A doubt is worth telling where a rewrite ends it.
        if (one.answer == "no" or one.rewrite) and one.use != "keras" and one.code != codes.INCOMPLETE
    ]
    for code in dict.fromkeys(blocker.code for blocker in blockers):
        own = [blocker for blocker in blockers if blocker.code == code]
        is_certain = any(blocker.answer == "no" for blocker in own)
        headline = f"The graph {'does' if is_certain else 'may'} not run in TensorFlow {release} on a CPU."
        found = Explanation(code, headline, (own[0].sentence,), own[0].way_out or None, subjects=own[0].nodes)
        found = found if is_certain else replace(found, severity="warning")
        flags = ["--cpu"] if own[0].rewrite == "--cpu" else ["--target-tf", str(release)]
        yield (own[0].rewrite and rewritten(case, found, "runnable", *flags)) or found


def frozen_assignment(case: Case) -> Iterator[Explanation]:
    if not case.error.has("frozen-assignment") or not case.artifact.format.holds_constants:
        return
    found = Explanation(
        codes.FROZEN_VARIABLE_IN_USE,
        "The graph was frozen with nodes of its training, which assign to variables that have become constants.",
        ("They are batch norm's updates in training mode, or a saver or optimizer that was listed as an output.",),
        "Build the graph with training=False, restore the checkpoint into it, and freeze that.",
        subjects=(case.path,),
    )
    output = wording.output_beside(case.path, "inference")
    command = wording.command("convert", case.path, "--to", "frozen", "-o", output)
    yield found if not case.rehearse(command) else replace(found, fix=command, then=load_code(case, output))


def python_callback(case: Case) -> Iterator[Explanation]:
    if case.error.has("python-callback"):
        yield Explanation(
            codes.PYTHON_CALLBACK,
            "The graph calls a Python function through py_func, and no file can hold that function.",
            (),
            "Build the model from its code and restore the weights, or export it with ops in that function's place.",
            subjects=(case.path,),
        )


def out_of_memory(case: Case) -> Iterator[Explanation]:
    if case.error.has("no-memory"):
        stored = wording.size(sum(tensor.nbytes for tensor in case.saved.variables.values()))
        yield Explanation(
            codes.OUT_OF_MEMORY,
            "The device ran out of memory, and the file is not at fault.",
            (*_not_the_checkpoint(case), f"The saved variables take {stored}."),
            "Free the device, which another process may hold, use a smaller batch, or restore without the optimizer.",
        )
