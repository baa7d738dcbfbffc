"""Where values come from, and the ops that hand them on."""

from __future__ import annotations

from functools import reduce

from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import Each, Outcomes, fixed, like, per_input, rule, shape_input
from ckptscope.graphs.tracing.steps import HandleData, Step

rule(
    "Identity RefIdentity StopGradient PreventGradient Snapshot Enter RefEnter Exit RefExit NextIteration "
    "RefNextIteration Print CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 GuaranteeConst "
    "TPUReplicatedInput XlaSharding DebugGradientIdentity",
    view=True,
)(lambda step: step.inputs[0])
rule("IdentityN", view=True)(lambda step: list(step.inputs))
rule("LoopCond", view=True)(fixed(()))
rule("NoOp Assert ControlTrigger PrintV2 DisableCopyOnRead AssignVariableOp Save SaveV2 SaveSlices")(fixed())
rule(
    "VarIsInitializedOp IsVariableInitialized ScalarSummary HistogramSummary ImageSummary MergeSummary "
    "TensorSummaryV2 ShardedFilename ShardedFilespec Timestamp ReadFile StringFormat OptionalNone OptionalFromValue "
    "OptionalHasValue IteratorToStringHandle QueueSizeV2 LookupTableSizeV2 EncodeJpeg EncodePng"
)(fixed(()))
rule("Placeholder PlaceholderV2 Variable VariableV2 TemporaryVariable", view=True)(
    lambda step: shapes.from_sizes(step.attr("shape"))
)
rule("VarHandleOp", view=True)(lambda step: HandleData(shapes.from_sizes(step.attr("shape"))))
rule("ReadVariableOp", view=True)(lambda step: step.container().element)
rule("Assign", view=True)(like(1))
rule("AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp", per_input(1, 1), view=True)(like(0))
rule(
    "RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal ParameterizedTruncatedNormal Empty "
    "StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2 "
    "StatelessTruncatedNormal StatelessTruncatedNormalV2 StatelessRandomUniformInt StatelessRandomUniformIntV2"
)(shape_input(0))
rule("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")(fixed((1,), (2,), ()))
rule("StatelessRandomGetAlg")(fixed(()))
rule("RngReadAndSkip")(fixed((3,)))
rule("Multinomial StatelessMultinomial")(lambda step: (step.ranked(0, 2)[0], step.inputs[1].scalar))
rule("PyFunc PyFuncStateless EagerPyFunc", lambda step: shapes.count(None))(lambda step: Each(None))


@rule("Const HostConst", view=True)
def _constant(step: Step) -> Outcomes:
    if step.node is None or "value" not in step.node.attr:
        raise shapes.ConflictError("it has no value")
    return shapes.from_proto(step.node.attr["value"].tensor.tensor_shape)


@rule("PlaceholderWithDefault", view=True)
def _default(step: Step) -> Outcomes:
    default = step.inputs[0]
    return default if shapes.is_known(default.shape) else shapes.refined(default.shape, _declared(step))


@rule("EnsureShape", view=True)
def _ensured(step: Step) -> Outcomes:
    value = step.inputs[0]
    return value if shapes.is_known(value.shape) else shapes.refined(value.shape, _declared(step))


def _declared(step: Step) -> shapes.MaybeShape:
    return shapes.from_sizes(step.attr("shape"))


@rule("Switch RefSwitch", view=True)
def _switch(step: Step) -> Outcomes:
    if isinstance(taken := step.inputs[1].scalar, bool):
        step.outputs[not taken].dead = True
    return Each(step.inputs[0])


@rule("Merge RefMerge", view=True)
def _merge(step: Step) -> Outcomes:
    live = step.inputs = [value for value in step.inputs if not value.dead]
    step.passes_on = len(live) == 1
    return [live[0] if step.passes_on else reduce(shapes.either, [value.shape for value in live]), ()]


# An optimizer's update, for each element of the gradient.
for _name, _flops, _gradient in (
    ("GradientDescent", 2, 2), ("Momentum", 4, 3), ("Adagrad", 6, 3), ("AdagradV2", 7, 4),
    ("RMSProp", 11, 7), ("Adam", 12, 9), ("Adadelta", 16, 6), ("Ftrl", 16, 3),
):  # fmt: skip
    rule(f"Apply{_name} ResourceApply{_name}", per_input(_flops, _gradient), view=True)(like(0))
