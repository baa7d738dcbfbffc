"""The bytecode reader, on what real Pythons compiled (`scripts/lambdas/harvest.py`)."""

import ast
import base64
import json
import lzma
import marshal
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckptscope.keras.operators.bytecode.stored import read_lambda, stored_function
from ckptscope.keras.reading import read_layer

SAMPLES = json.loads(lzma.decompress((Path(__file__).parents[2] / "data/lambdas.json.xz").read_bytes()))
PYTHONS = ["2.7", *(f"3.{minor}" for minor in range(5, 14))]
MARSHALLED = [base64.b64decode(code) for sample in SAMPLES for code in sample["code"].values()]


def layer_of(config):
    return read_layer({"class_name": "Lambda", "config": config}, 2)


def describe_lambda(config):
    return read_lambda(layer_of(config))


def config_of(data, defaults=None, closure=None):
    return {"function": [base64.encodebytes(data).decode(), defaults, closure], "function_type": "lambda"}


def compiled(source):
    scope = {}
    exec(compile(source, "model.py", "exec"), scope)
    return marshal.dumps(scope["f"].__code__)


@pytest.mark.parametrize("python", PYTHONS)
def test_each_python_reads_back_as_its_source(python):
    samples = [sample for sample in SAMPLES if python in sample["code"]]
    assert len(samples) > 100
    for sample in samples:
        found = describe_lambda(config_of(base64.b64decode(sample["code"][python])))
        if "reason" in sample:
            assert found.expression is None
            assert sample["reason"] in found.problem
            assert (found.name, found.file, found.line) == ("f", "model.py", 1)
        else:
            assert found.expression == f"lambda x, y: {ast.unparse(ast.parse(sample['expression']))}", found.problem


def test_every_generation_stores_the_same_function():
    data = compiled("f = (lambda shift: lambda x, scale=2: x * scale + shift)(3)")
    text, raw = base64.b64encode(data).decode(), data.decode("raw_unicode_escape")
    as_tuple = {"class_name": "__tuple__", "items": [text, {"class_name": "__tuple__", "items": [2]}, [3]]}
    configs = [
        {"function": [raw, [2], [3]], "function_type": "lambda"},
        {"function": [text, [2], [3]], "function_type": "lambda"},
        {"function": as_tuple, "function_type": "lambda"},
        {"function": {"class_name": "__lambda__", "config": {"code": text, "defaults": [2], "closure": [3]}}},
    ]
    for config in configs:
        assert describe_lambda(config).expression == "lambda x, scale: x * scale + shift"
        assert stored_function(layer_of(config)).values == {"scale": 2, "shift": 3}
    assert describe_lambda({"function": raw, "function_type": "lambda"}).expression


def test_windows_turns_the_unpacking_opcode_into_a_slash():
    sample = next(sample for sample in SAMPLES if "a, b = x\n" in sample["source"])
    for python in PYTHONS[:8]:
        data = base64.b64decode(sample["code"][python])
        assert b"\\" in data
        assert describe_lambda(config_of(data.replace(b"\\", b"/"))).expression == "lambda x, y: x[0] - x[1]"


def test_another_body_gives_what_could_be_read():
    found = describe_lambda(config_of(compiled("def f(x):\n return [os.system(a) for a in x]")))
    assert str(found) == "f from model.py, line 1, which uses os, system"


def test_doubling_variables_are_not_written_out():
    found = describe_lambda(config_of(compiled("def f(x):\n" + " x = x + x\n" * 80 + " return x")))
    assert found.problem == "its expression is too long to print"
    found = describe_lambda(config_of(compiled("def f(x):\n" + " x = x + 1\n" * 2000 + " return x")))
    assert "nested deeper" in found.problem


def test_doubling_references_are_refused():
    levels = b"".join(b"\xa9\x02" + (b"r" + struct.pack("<i", level)) * 2 for level in range(60))
    assert "damaged" in describe_lambda(config_of(b")\x3d\xa9\x00" + levels)).problem


@settings(max_examples=400)
@given(st.sampled_from(MARSHALLED), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=3))
def test_changed_bytes_give_an_expression_or_a_reason(data, changes):
    changed = bytearray(data)
    for offset, byte in changes:
        changed[offset % len(changed)] = byte
    found = describe_lambda(config_of(bytes(changed)))
    assert (found.expression is None) != (found.problem is None)


@given(st.sampled_from(MARSHALLED), st.integers(1, 60))
def test_cut_bytecode_is_damaged(data, lost):
    assert "damaged" in describe_lambda(config_of(data[:-lost])).problem
