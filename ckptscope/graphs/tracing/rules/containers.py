"""Lists, tensor arrays, queues, iterators and tables."""

from __future__ import annotations

from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import MaybeShape, Size
from ckptscope.graphs.tracing.rules.table import Outcomes, content, fixed, rule
from ckptscope.graphs.tracing.steps import HandleData, Step


def _element_input(step: Step, position: int) -> MaybeShape:
    """A list's element shape, which is the scalar -1 where even its rank is unknown."""
    values = step.inputs[position].content
    return shapes.from_sizes(list(values)) if values is not None and values.ndim == 1 else None


def _stacked(length: Size, element: MaybeShape) -> MaybeShape:
    return None if element is None else (length, *element)


def _rows(shape: MaybeShape) -> MaybeShape:
    return None if shape is None else shape[1:]


def _element(step: Step, position: int) -> MaybeShape:
    return shapes.refined(step.container().element, _element_input(step, position))


rule("TensorListReserve")(
    lambda step: HandleData(_element_input(step, 0), step.inputs[1].scalar, starts_empty=step.inputs[1].scalar == 0)
)
rule("EmptyTensorList")(lambda step: HandleData(_element_input(step, 0)))
rule("TensorListFromTensor", view=True)(lambda step: HandleData(step.dims()[1:], step.dims()[0]))
rule("TensorListScatter TensorListScatterV2")(lambda step: HandleData(step.dims()[1:]))
rule("TensorListGetItem", view=True)(lambda step: _element(step, 2))
rule("TensorListGather")(lambda step: _stacked(step.ranked(1, 1)[0], _element(step, 2)))
rule("TensorListLength TensorArraySizeV3 TensorArraySizeV2")(lambda step: content(step.container().length))
rule("TensorListElementShape")(lambda step: (None,))
rule("TensorListConcat TensorListConcatV2 TensorArrayConcatV3")(
    lambda step: [_stacked(None, _rows(step.container().element)), (step.container().length,)]
)


@rule("TensorListSetItem TensorListPushBack TensorListScatterIntoExistingList")
def _put(step: Step) -> Outcomes:
    held = step.container()
    held.write(_rows(step.inputs[1].shape) if "Scatter" in step.op else step.inputs[-1].shape)
    if step.op == "TensorListPushBack" or step.attr("resize_if_index_out_of_bounds"):
        held.length = None
    return held


@rule("TensorListPopBack", view=True)
def _pop(step: Step) -> Outcomes:
    step.container().length = None
    return [step.container(), _element(step, 1)]


@rule("TensorListStack")
def _stack(step: Step) -> Outcomes:
    length = step.attr("num_elements")
    return _stacked(step.container().length if length < 0 else length, _element(step, 1))


@rule("TensorArrayV3 TensorArrayV2")
def _new_array(step: Step) -> Outcomes:
    length = None if step.attr("dynamic_size") else step.inputs[0].scalar
    shapes.check((length,))
    step.outputs[0].container = HandleData(shapes.from_sizes(step.attr("element_shape")), length)
    step.outputs[0].container.starts_empty = step.inputs[0].scalar == 0
    return [(2,), ()]


@rule("TensorArrayGradV3")
def _gradient_array(step: Step) -> Outcomes:
    return [step.inputs[0], ()]


@rule("TensorArrayWriteV3 TensorArrayWriteV2 TensorArrayScatterV3 TensorArrayScatterV2")
def _write(step: Step) -> Outcomes:
    step.container().write(step.inputs[2].shape if "Write" in step.op else _rows(step.inputs[2].shape))
    if step.loop and step.name in step.loop.filled:
        step.container().length = step.loop.filled[step.name]
    return ()


rule("TensorArrayReadV3 TensorArrayReadV2", view=True)(lambda step: step.container().element)
rule("TensorArrayCloseV3 StackCloseV2")(fixed())


@rule("TensorArrayGatherV3 TensorArrayGatherV2")
def _gather(step: Step) -> Outcomes:
    element = shapes.refined(step.container().element, shapes.from_sizes(step.attr("element_shape")))
    return _stacked(step.ranked(1, 1)[0], element)


rule("StackV2")(lambda step: HandleData())
rule("StackPopV2", view=True)(lambda step: step.container().element)


@rule("StackPushV2", view=True)
def _push(step: Step) -> Outcomes:
    step.container().write(step.inputs[1].shape)
    return step.inputs[1]


def _listed(step: Step, name: str) -> list[MaybeShape]:
    return [shapes.from_sizes(shape) for shape in step.attr(name)]


rule(
    "FIFOQueue FIFOQueueV2 PaddingFIFOQueue PaddingFIFOQueueV2 RandomShuffleQueue RandomShuffleQueueV2",
)(lambda step: HandleData(components=_listed(step, "shapes")))
rule("QueueDequeue QueueDequeueV2")(lambda step: list(step.container().components))
rule("QueueDequeueMany QueueDequeueManyV2")(
    lambda step: [_stacked(step.inputs[1].scalar, shape) for shape in step.container().components]
)
rule("QueueDequeueUpTo QueueDequeueUpToV2")(
    lambda step: [_stacked(None, shape) for shape in step.container().components]
)
rule("IteratorGetNext IteratorGetNextSync MultiDeviceIteratorGetNextFromShard OptionalGetValue")(
    lambda step: _listed(step, "output_shapes")
)
rule("Iterator IteratorV2 OneShotIterator IteratorFromStringHandle IteratorFromStringHandleV2")(fixed(()))
rule("InfeedDequeueTuple")(lambda step: _listed(step, "shapes"))
rule("HashTable HashTableV2 MutableHashTableV2")(lambda step: HandleData(()))
rule("MutableHashTableOfTensorsV2 MutableDenseHashTableV2")(
    lambda step: HandleData(shapes.from_sizes(step.attr("value_shape")))
)


@rule("LookupTableFind LookupTableFindV2")
def _look_up(step: Step) -> Outcomes:
    value = step.container().element
    return (*step.dims(1), *(step.dims(2) if value is None else value))
