"""The learning rate at the time of a save, where it was stored."""

from __future__ import annotations

import re

from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import READING_OPS, Graph, data_inputs
from ckptscope.model.keras import settings
from ckptscope.model.tensor import Tensor
from ckptscope.weights.step import scalar_value

_NAMED = re.compile(r"(?:^|/)(?:lr|learning_rate)(?::0)?$", re.IGNORECASE)


def _applied(graph: Graph, artifact: Artifact) -> Tensor | None:
    """The constant or variable that a TF1 training op takes as its rate. A fed or computed rate is not stored."""
    positions = {
        op.name: position
        for op in (graph.meta.meta_info_def.stripped_op_list.op if graph.meta else ())
        for position, argument in enumerate(op.input_arg)
        if "Apply" in op.name and argument.name in ("lr", "alpha")
    }
    node = next((node for node in graph.graph_def.node if node.op in positions), None)
    if node is None or len(inputs := data_inputs(node)) <= positions[node.op]:
        return None
    source = graph.origin(inputs[positions[node.op]], READING_OPS | {"Cast"})
    return None if source is None else graph.constant(source) or artifact.tensors.get(source.name)


def learning_rate(artifact: Artifact) -> float | None:
    scalars = [tensor for tensor in artifact.tensors.values() if not tensor.shape]
    tensor = (
        next((tensor for tensor in scalars if tensor.purpose == "learning_rate"), None)
        or (_applied(artifact.graph, artifact) if artifact.graph else None)
        or next((tensor for tensor in scalars if _NAMED.search(tensor.label)), None)
    )
    config = settings(artifact.keras.optimizer_config) if artifact.keras else {}
    rate = scalar_value(tensor) if tensor else config.get("learning_rate", config.get("lr"))
    return float(rate) if isinstance(rate, float) else None
