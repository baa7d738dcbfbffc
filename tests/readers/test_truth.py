"""Every fixture against what the TensorFlow or h5py that wrote it read back."""

import os

import pytest

import ckptscope
from tests.support import FORMATS, truth_rows

ROWS = truth_rows(FORMATS)
every_row = pytest.mark.parametrize("row", ROWS, ids=[row["path"] for row in ROWS])


@every_row
def test_tensors_equal_tensorflows(row):
    artifact = ckptscope.open(FORMATS / row["path"])
    assert artifact.is_whole
    if not row["kind"].startswith(("graph_def", "meta_graph")):
        assert set(artifact.tensors) == set(row["tensors"] or ())
    for name, expected in (row["tensors"] or {}).items():
        tensor = artifact.tensors[name]
        found = {
            "dtype": tensor.dtype,
            "shape": list(tensor.shape),
            "sha256": tensor.sha256() if tensor.is_numeric else None,
            "role": tensor.role,
        }
        assert found == expected, name


@every_row
def test_the_byte_map_tiles_every_file(row):
    artifact = ckptscope.open(FORMATS / row["path"])
    assert not artifact.byte_map.overlaps
    assert not artifact.byte_map.missing
    for part in artifact.parts:
        position = 0
        for span in (span for span in artifact.byte_map.spans if span.path == part.path):
            assert span.offset == position
            assert span.role != "unreferenced"
            position += span.length
        assert position == os.path.getsize(part.path)
