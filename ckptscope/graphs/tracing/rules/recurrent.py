"""Recurrent layers that are one op. The others are loops around ordinary ops."""

from __future__ import annotations

from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import Each, Outcomes, rule
from ckptscope.graphs.tracing.steps import Step

_GATES = {"lstm": 4, "gru": 3, "rnn_relu": 1, "rnn_tanh": 1}


def _cell_flops(rows: int, inputs: shapes.Size, units: shapes.Size, gates: int) -> int:
    """For each gate and unit: the products, then a bias, an activation and one op that joins it to the state."""
    return shapes.count(rows, gates, units, 2 * (shapes.count(inputs) + shapes.count(units)) + 3)


def _block_flops(step: Step) -> int:
    data = step.dims(1 if step.op.startswith("BlockLSTM") else 0)
    units = step.dims(2 if step.op.startswith("BlockLSTM") else 1)[-1]
    return _cell_flops(shapes.count(*data[:-1]), data[-1], units, 3 if step.op.startswith("GRU") else 4)


rule("LSTMBlockCell GRUBlockCell", _block_flops)(lambda step: Each((step.ranked(0, 2)[0], step.ranked(1, 2)[1])))
rule("BlockLSTM BlockLSTMV2", _block_flops)(lambda step: Each((*step.ranked(1, 3)[:2], step.ranked(2, 2)[1])))


def _directions(step: Step) -> int:
    return 2 if step.attr("direction") == "bidirectional" else 1


def _cudnn_flops(step: Step) -> int:
    data, state, directions = step.ranked(0, 3), step.ranked(1, 3), _directions(step)
    rows, gates = shapes.count(*data[:2]), _GATES[step.attr("rnn_mode")]
    cells = shapes.count(state[0 if step.attr("time_major", True) else 1])
    deeper = _cell_flops(rows, shapes.count(state[2], directions), state[2], gates)
    return directions * _cell_flops(rows, data[2], state[2], gates) + max(cells - directions, 0) * deeper


@rule("CudnnRNN CudnnRNNV2 CudnnRNNV3", _cudnn_flops)
def _cudnn(step: Step) -> Outcomes:
    state = step.ranked(1, 3)
    output = (*step.ranked(0, 3)[:2], shapes.product([state[2], _directions(step)]))
    return [output, state, step.inputs[2].shape if step.attr("rnn_mode") == "lstm" else ()]


@rule("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2")
def _cudnn_parameters(step: Step) -> Outcomes:
    return (shapes.total(shapes.product(value.shape) for value in step.inputs[3:]),)


@rule("CTCGreedyDecoder")
def _greedy_decoder(step: Step) -> Outcomes:
    return [(None, 2), (None,), (2,), (step.ranked(0, 3)[1], 1)]


@rule("CTCBeamSearchDecoder")
def _beam_decoder(step: Step) -> Outcomes:
    paths = (len(step.outputs) - 1) // 3
    return [*[(None, 2)] * paths, *[(None,)] * paths, *[(2,)] * paths, (step.ranked(0, 3)[1], paths)]
