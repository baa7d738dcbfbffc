"""Broken and hostile graphs give findings and a partial answer."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckptscope
from ckptscope.graphs.tracing.rules import RULES
from ckptscope.releases import newest_op
from tests.graph_builders import FLOAT, add_call, add_constant, add_function, add_node, graph_with_input, names, written
from tests.support import codes


@pytest.mark.parametrize(
    ("nodes", "code", "status"),
    [
        ([("y", "Add", "a", "lost")], "dangling-input", 1),
        ([("y", "Add", "a", "a:3")], "dangling-input", 1),
        ([("y", "Add", "a", "a:²")], "dangling-input", 1),
        ([("b", "Add", "a", "c"), ("c", "Exp", "b"), ("y", "Exp", "c")], "graph-cycle", 1),
        ([("y", "Exp", "a"), ("y", "Log", "a")], "duplicate-node", 1),
        ([("b", "HomeMade", "a"), ("y", "Exp", "b:2")], "unknown-op", 0),
        ([("y", "Cholesky", "a")], "op-not-costed", 0),
        ([("y", "MatMul", "a", "a")], "shape-conflict", 0),
        ([("y", "Conv2D", "a")], "shape-conflict", 0),
    ],
)
def test_the_rest_is_still_measured(tmp_path, nodes, code, status):
    graph = graph_with_input()
    for node in [("a", "Relu", "x"), *nodes]:
        add_node(graph.node, *node)
    report = ckptscope.graph(written(graph, tmp_path))
    assert (codes(report), report.exit_status()) == ({code}, status)
    assert (names(report.result.outputs), report.result.flops_by_op["Relu"]) == (["y"], 4)


@pytest.mark.parametrize(
    ("calls", "code", "relus"),
    [
        ({"f0": ["f1"], "f1": ["f0", "f1"]}, "recursive-function", 3),
        ({"f0": ["gone"]}, "missing-function", 2),
        ({f"f{n}": [f"f{n + 1}"] for n in range(3000)} | {"f3000": []}, "calls-not-followed", 65),
        ({f"f{n}": [f"f{n + 1}"] * 2 for n in range(50)} | {"f50": []}, "calls-not-followed", 1),
    ],
    ids=["recursive", "missing", "deep", "doubling"],
)
def test_calls_that_cannot_be_followed(tmp_path, calls, code, relus):
    graph = graph_with_input()
    for name, callees in calls.items():
        add_function(graph, name, *callees)
    add_node(graph.node, "a", "Relu", "x")
    add_call(graph.node, "y", "f0", "a")
    report = ckptscope.graph(written(graph, tmp_path))
    assert (codes(report), report.result.flops) == ({code}, 4 * relus)
    assert "at least" in report.result.summary


def test_a_long_chain_stored_backwards(tmp_path):
    graph = graph_with_input()
    for number in reversed(range(5000)):
        add_node(graph.node, f"s/n{number}", "Relu", f"s/n{number - 1}" if number else "x")
    result = ckptscope.graph(written(graph, tmp_path), inputs_of="s/n4999", depth=5000).result
    assert (result.flops, result.inputs_of.feeds[-1].source) == (4 * 5000, "x")


def test_a_huge_constant_is_measured_but_never_filled(tmp_path):
    graph = graph_with_input(-1, 10**6)
    add_constant(graph.node, "w", [10**6, 10**6], [1.0], FLOAT)
    add_node(graph.node, "y", "MatMul", "x", "w")
    report = ckptscope.graph(written(graph, tmp_path), inputs_of="y")
    assert (report.result.parameters, report.result.flops) == (10**12, 2 * 10**12)
    assert "past the limit" in report.unchecked[0]


def test_nodes_with_countless_outputs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ckptscope.graphs.tracing.trace.MAX_EXTRA_OUTPUTS", 100_000)
    graph = graph_with_input()
    for number in range(1000):
        add_node(graph.node, f"n{number}", "Unpack", "x", num=60_000)
    with pytest.raises(ckptscope.LimitError):
        ckptscope.graph(written(graph, tmp_path))


def test_a_graph_with_no_model_says_so(tmp_path):
    report = ckptscope.graph(written(graph_with_input(), tmp_path))
    assert (codes(report), report.result.outputs) == ({"no-outputs"}, ())


_NUMBERS = st.sampled_from([0, 1, 2, 3, 4, -1, -2, 2**31 - 1, -(2**31)])
_OPS = st.sampled_from([*sorted(RULES), "If", "While", "Case", "PartitionedCall", "f", "HomeMade"])


@settings(max_examples=120)
@given(st.data())
def test_any_nodes_in_any_wiring(tmp_path_factory, data):
    graph, known = graph_with_input(-1, 4, 4, 2), ["x", "x", "scalar", "vector", "matrix", "real", "n3", "n0:1"]
    add_function(graph, "f")
    for name, shape in (("scalar", []), ("vector", [data.draw(st.integers(0, 4))]), ("matrix", [2, 2])):
        add_constant(graph.node, name, shape, data.draw(st.lists(_NUMBERS, max_size=len(shape) * 2 or 1)))
    add_constant(graph.node, "real", [], [data.draw(st.floats(width=32))], FLOAT)
    random = data.draw(st.randoms(use_true_random=True))
    for number, op in enumerate(data.draw(st.lists(_OPS, min_size=8, max_size=12))):
        definition = newest_op(op)
        count = max((len(definition.inputs) if definition else 1) + random.choice([0, 0, 0, 0, 1, -1]), 0)
        node = add_node(graph.node, f"n{number}", op, *random.choices(known, k=count))
        node.attr["T"].type = random.choice([1, 3])
        for name, attribute in definition.attrs.items() if definition else ():
            if attribute.type == "int" or random.random() < 0.05:
                node.attr[name].i = random.randint(-1, 3)
            elif attribute.type.startswith("list"):
                (node.attr[name].list.i if "int" in attribute.type else node.attr[name].list.type).extend([1] * 4)
            elif attribute.type == "func":
                node.attr[name].func.name = "f"
        known.append(node.name)
    path = written(graph, tmp_path_factory.mktemp("any"))
    for report in (ckptscope.graph(path), ckptscope.graph(path, output=known[8:], inputs_of=known[-1], depth=9)):
        assert report.result.flops == sum(report.to_dict()["result"]["flops_by_op"].values()) >= 0
        assert report.to_text()
