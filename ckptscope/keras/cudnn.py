"""The weights of CuDNNGRU and CuDNNLSTM as those of the plain layers.

cuDNN keeps each gate's matrix transposed, and has one bias for the input and one for the state. An LSTM only ever
adds the two. A GRU resets between them, which the plain layer does only with `reset_after=True`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

PLAIN_ARGUMENTS: dict[str, dict[str, Any]] = {
    "GRU": {"reset_after": True, "recurrent_activation": "sigmoid"},
    "LSTM": {"recurrent_activation": "sigmoid"},
}


def plain_values(values: NDArray[Any], part: str, gates: int) -> NDArray[Any]:
    """`part` is `kernel`, `recurrent_kernel` or `bias`."""
    import numpy as np

    if part == "bias":
        halves = values.reshape(2, -1)
        return halves if gates == 3 else halves[0] + halves[1]
    return np.hstack([gate.reshape(gate.shape[::-1]).T for gate in np.hsplit(values, gates)])
