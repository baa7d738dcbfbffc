"""One edit anywhere in a second export is found, and nothing else is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.analyzers.diff.graphs import compare_graphs
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.model.graph import data_inputs, graphs_of
from ckptscope.weights.gap import EXACT
from tests.diff_builders import PAIRS


@pytest.mark.parametrize("kind", ["tf1", "tf2", "keras"])
@given(data=st.data())
def test_one_edit_is_the_one_change(kind, data):
    base, again = (ckptscope.open(PAIRS / f"{kind}_{name}").graph for name in ("base", "again"))
    (edited,) = graphs_of(again.file.copy())
    nodes = list(edited.iter_nodes())
    function, node = nodes[data.draw(st.integers(0, len(nodes) - 1))]
    edits = ["op", "device", "attr:added", *(f"input:{number}" for number in range(len(data_inputs(node))))]
    field = data.draw(st.sampled_from(edits))
    if field.startswith("input:"):
        node.input[int(field[6:])] = node.name
    elif field == "attr:added":
        node.attr["added"].i = 0
    else:
        setattr(node, field, "Other")
    changes = compare_graphs(base, edited, Scope(()), EXACT, frozenset()).changes
    assert [(change.function_b, change.node, change.field) for change in changes] == [(function, node.name, field)]


def test_only_the_value_of_the_object_list_is_noise():
    base = ckptscope.open(PAIRS / "tf2_base").graph
    (edited,) = graphs_of(base.file.copy())
    (node,) = (node for function, node in edited.iter_nodes() if (function, node.name) == (None, "Const"))
    node.attr["added"].i = 0
    changes = compare_graphs(base, edited, Scope(()), EXACT, frozenset()).changes
    assert [(change.node, change.field) for change in changes] == [("Const", "attr:added")]
