"""The harvested tables, against the installed TensorFlow and Keras, and the way that they are stored."""

import importlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats.schema import message_class
from ckptscope.releases import OpDef, Release, all_tensorflows, keras, newest_op, tensorflow, tensorflow_releases
from ckptscope.releases.tables import Table
from tests.support import ROOT

RELEASES = st.builds(Release, st.integers(0, 3), st.integers(0, 30))


@pytest.fixture(scope="module")
def harvest():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts" / "releases")
        yield importlib.import_module("harvest")


@given(RELEASES, st.sampled_from(["", "v", "V"]), st.sampled_from(["", ".0", ".3-rc1", ".0rc0", ".4-tf", ".0+nv23"]))
def test_a_version_gives_its_release(release, prefix, suffix):
    assert Release.parse(f"{prefix}{release}{suffix}") == release


@given(st.text(max_size=12))
def test_any_text_is_a_release_or_none(text):
    release = Release.of(text)
    assert release is None or Release.parse(str(release)) == release


def test_every_minor_release_is_there_with_a_recipe(harvest):
    expected = [f"1.{minor}" for minor in range(8, 16)] + [f"2.{minor}" for minor in range(23)]
    assert list(map(str, tensorflow_releases())) == expected
    assert [name for name, recipe in harvest.recipes().items() if recipe["group"] == "tensorflow"] == expected
    assert all(keras(Release.parse(known.keras)) and known.cpu_kernels("MatMul") for known in all_tensorflows())


def test_ops_are_those_of_the_installed_release(tf):
    from tensorflow.python.framework import op_def_registry

    known = tensorflow(Release.parse(tf.__version__))
    assert known.graph_def_version == tf.version.GRAPH_DEF_VERSION
    real = [definition for name in dir(tf.raw_ops) if (definition := op_def_registry.get(name))]
    assert len(real) > 1000
    assert [op.name for op in real if known.op(op.name) != OpDef.from_message(op)] == []


def test_keras_classes_take_what_the_installed_keras_writes(tf):
    known, layers = keras(Release.parse(tf.keras.__version__)), tf.keras.layers
    for built in (layers.Dense(2), layers.LSTM(2), layers.Conv2D(1, 1), layers.InputLayer((2,))):
        described = known.find_class("layer", type(built).__name__)
        assert [argument for argument in built.get_config() if not described.takes(argument)] == []
    assert not known.find_class("layer", "Dense").takes("time_major")


def test_an_output_is_found_by_name_and_position():
    count = message_class("AttrValue")(i=3)
    assert newest_op("TopKV2").output_index("indices", 0, {}) == 1
    assert newest_op("SparseSplit").output_index("output_shape", 1, {"num_split": count}) == 7
    assert newest_op("TopKV2").output_index("absent", 0, {}) is None


def test_a_damaged_definition_is_still_one():
    message = message_class("OpDef")(output_arg=[{"number_attr": "lost"}, {"name": "y"}])
    assert OpDef.from_message(message).output_index("y", 0, {}) == 0


SECTIONS = st.fixed_dictionaries({"ops": st.dictionaries(st.sampled_from("abc"), st.integers(0, 2))})


@given(st.dictionaries(RELEASES, SECTIONS, min_size=1, max_size=4))
def test_releases_stored_in_any_order_read_back_whole(harvest, tmp_path_factory, contents):
    harvest.DATA = tmp_path_factory.mktemp("tables")
    for release, sections in contents.items():
        harvest.store("product", release, sections)
    table = Table(harvest.DATA / "product")
    assert {r: table.expand(r).get("ops", {}) for r in table.releases} == {r: s["ops"] for r, s in contents.items()}


def test_only_the_difference_is_stored(harvest, tmp_path):
    harvest.DATA = tmp_path
    harvest.store("product", Release(1, 0), {"ops": {"kept": 1, "changed": 1, "gone": 1}})
    harvest.store("product", Release(1, 1), {"ops": {"kept": 1, "changed": 2}})
    assert json.loads((tmp_path / "product/1.1.json").read_bytes()) == {"ops": {"changed": 2, "gone": None}}


@given(st.sets(st.tuples(st.integers(1, 3), st.integers(1, 3))))
def test_merged_kernels_serve_the_same_types(harvest, pairs):
    merged = harvest.merged_kernels([{"T": [first], "U": [second]} for first, second in pairs])
    assert {(first, second) for kernel in merged for first in kernel["T"] for second in kernel["U"]} == pairs
