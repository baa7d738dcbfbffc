"""Errors whose cause is the machine or the release, not the checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, rewrite
from ckptscope.analyzers.audit.causes.cudnn import SAME_LAYER
from ckptscope.analyzers.audit.messages.message import Message, error
from ckptscope.findings import codes
from ckptscope.graphs.devices import LOADER_OPTIONS, pinned_nodes
from ckptscope.model import wording

_VERSION_SKEW = (
    "bad marshal data",
    "GraphDef min consumer version",
    "is not available in GraphDef version",
    "could not be deserialized properly",
    "Could not deserialize class",
    "Error when deserializing class",
    "is not in the list of allowed values",
    "Unexpected keyword argument passed to optimizer",
    "Unrecognized keyword arguments",
    "Could not interpret initializer identifier",
)
_NO_KERNEL = r"No OpKernel was registered to support Op '(\w+)'"


def device_pin(message: Message) -> Iterator[Cause]:
    is_pin = message.find(
        "Cannot assign a device", "Could not satisfy (explicit )?device", "Unable to find any devices"
    )
    # An op without a kernel cannot be placed either, and clearing the pins would not help.
    if not is_pin or message.find(_NO_KERNEL):
        return
    asked = message.find(
        r"explicitly assigned to '?(/[\w:/*]+)",
        r"(?:device specification '|devices for spec )(/[\w:/*]+)",
        r"_device=\"(/[\w:/*]+)",
    )
    device = asked[1] if asked else "a device"
    graph = message.artifact.graph
    pins = pinned_nodes(graph) if graph else {}
    headline = (
        f"The cause is a device pin, not the checkpoint: the graph asks for {device}, which is not to be had there."
    )
    if pins:
        count = wording.counted(sum(map(len, pins.values())), "node")
        detail = f"{message.acquittal}The stored graph pins {count} to {wording.listed(pins)}. {LOADER_OPTIONS}"
        yield error(codes.DEVICE_PIN, headline, detail, tuple(pins), rewrite(message.artifact.path, "cpu", "--cpu"))
    else:
        detail = (
            f"{message.acquittal}No stored graph here has such a pin, so it comes from the code or from another "
            "graph file."
        )
        fix = "Remove the tf.device scope, or make the session with allow_soft_placement=True."
        yield error(codes.DEVICE_PIN, headline, detail, (device,), fix)


def missing_kernel(message: Message) -> Iterator[Cause]:
    if not (
        match := message.find(
            _NO_KERNEL, r"Could not find device for node:? .{0,200}?= (\w+)\[", r"No registered '(\w+)' OpKernel"
        )
    ):
        return
    op, path = match[1], message.artifact.path
    headline = f"The cause is the op {op}, not the checkpoint: that machine has no kernel for it."
    if op.lower().startswith("cudnn"):
        stored = message.known_cause(codes.CUDNN_LAYOUT)
        detail = f"{message.acquittal}CuDNN layers run only on a GPU. On a CPU, build the plain layer."
        fix = (
            stored.fix
            if stored
            else "Use a GPU, or build the plain layer and convert the weights with rewrite --convert-cudnn."
        )
        yield error(codes.CUDNN_LAYOUT, headline, detail, (op,), fix, SAME_LAYER)
    else:
        fix = (
            rewrite(path, "cpu", "--cpu")
            if op.startswith("Nccl") and message.artifact.graph
            else wording.command("compat", path)
        )
        yield error(codes.NO_CPU_KERNEL, headline, message.acquittal, (op,), fix)


def channels_first(message: Message) -> Iterator[Cause]:
    if message.find("only supports (the )?NHWC"):
        headline = "The cause is the layout NCHW, not the checkpoint: it needs a GPU there."
        has_graph = message.artifact.graph is not None
        fix = (
            rewrite(message.artifact.path, "cpu", "--cpu")
            if has_graph
            else "Build the model with data_format='channels_last'."
        )
        yield error(codes.CHANNELS_FIRST, headline, message.acquittal, (), fix)


def other_release(message: Message) -> Iterator[Cause]:
    compat = wording.command("compat", message.artifact.path)
    known = (
        (r"Op type not registered '(\w+)'|No op named (\w+) in defined operations", "knows no op {}"),
        (r"NodeDef (?:mentions|missing) attr(?:ibute)? '?(\w+)", "disagrees about the attribute {}"),
        (
            r"Unknown (?:layer|activation function|initializer|optimizer|loss function|metric function): '?(\w+)|"
            r"Could not locate (?:class|function) '(\w+)'",
            "knows no Keras object {}",
        ),
        (
            r"Unrecognized keyword arguments?(?: passed to \w+)?: [\[{]'(\w+)|"
            r"Keyword argument not understood:', '(\w+)",
            "has a Keras that does not take the argument {}",
        ),
    )
    for pattern, problem in known:
        if match := message.find(pattern):
            name = match[1] or match[2]
            headline = f"The cause is the installation, not the weights: it {problem.format(name)}."
            yield error(
                codes.OTHER_RELEASE,
                headline,
                f"{message.acquittal}Another release, an add-on or custom code wrote the model.",
                (name,),
                compat,
            )
            return
    # import_meta_graph reports an op that it does not know as a bare KeyError.
    lookup, graph = message.find(r"KeyError: b?'(\w+)'"), message.artifact.graph
    if lookup and graph and any(node.op == lookup[1] for _, node in graph.iter_nodes()):
        headline = f"The cause is the installation, not the weights: it knows no op {lookup[1]}."
        yield error(
            codes.OTHER_RELEASE, headline, "Another release or an add-on wrote the graph.", (lookup[1],), compat
        )
    elif symptom := message.find(*_VERSION_SKEW):
        headline = "The cause is the release, not the weights: another one wrote the model."
        yield error(codes.OTHER_RELEASE, headline, f'"{symptom[0]}" is a sign of that.', (), compat)


def out_of_memory(message: Message) -> Iterator[Cause]:
    if message.find("OOM when allocating", "ResourceExhaustedError", "Dst tensor is not initialized"):
        stored = wording.size(sum(tensor.nbytes for tensor in message.saved.variables.values()))
        detail = f"{message.acquittal}The saved variables take {stored}."
        fix = "Free the device, which another process may hold, or restore without the optimizer."
        yield error(codes.OUT_OF_MEMORY, "The cause is a lack of memory, not the checkpoint.", detail, (), fix)
