import shutil

import pytest

import ckptscope
from scripts.make_chunked_sample import OUTPUT, whole_model
from tests.support import FORMATS, codes


@pytest.fixture
def chunked(tmp_path):
    folder = shutil.copytree(FORMATS / "tf222_module/saved", tmp_path / "chunked")
    (folder / "saved_model.pb").unlink()
    shutil.copy(OUTPUT, folder / "saved_model.cpb")
    return folder


def test_the_chunks_give_the_graph_that_was_cut(chunked, tmp_path):
    whole = shutil.copytree(FORMATS / "tf222_module/saved", tmp_path / "whole")
    (whole / "saved_model.pb").write_bytes(whole_model().SerializeToString())
    graph, expected = ckptscope.open(chunked).graph, whole_model().meta_graphs[0].graph_def
    assert (graph.graph_def.node[:-2], graph.graph_def.library) == (expected.node[:-2], expected.library)
    for node in expected.node[-2:]:
        assert graph.nodes[node.name].ByteSize() < 200
        assert graph.constant(graph.nodes[node.name]).read().tobytes() == node.attr["value"].tensor.tensor_content
    assert ckptscope.diff(whole, chunked).exit_status() == ckptscope.verify(chunked).exit_status() == 0


def test_a_cut_one_leaves_the_variables_readable(chunked):
    (chunked / "saved_model.cpb").write_bytes(OUTPUT.read_bytes()[:-9])
    artifact = ckptscope.open(chunked)
    assert (codes(artifact), bool(artifact.tensors), artifact.graphs) == ({"cut-short"}, True, [])


def test_an_edit_of_the_graph_is_refused(chunked):
    with pytest.raises(ckptscope.UnsupportedError, match="chunked"):
        list(ckptscope.open(chunked).graph.file.encode())
