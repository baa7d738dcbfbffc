"""A path inside a file is reported and never followed out of the artifact."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest

import ckptscope
from ckptscope.formats.schema import message_class
from tests.support import FORMATS, codes


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    with h5py.File(tmp_path / "secret.h5", "w") as file:
        file["layers/secret/vars/0"] = [42.0]
    (tmp_path / "secret.bin").write_bytes(np.float32(42).tobytes())
    return tmp_path / "model"


def assert_reported_and_unread(path):
    report = ckptscope.ls(path, sha256=True)
    assert "outside-path" in codes(report)
    assert not [row for row in report.result.tensors if "secret" in row.name and row.sha256]


def test_hdf5_links_storage_and_virtual_datasets(model):
    secret = str(model.parent / "secret.h5")
    layout = h5py.VirtualLayout((1,), "f8")
    layout[:] = h5py.VirtualSource(secret, "layers/secret/vars/0", (1,))
    with h5py.File(model / "m.h5", "w") as file:
        file["layers/secret_link"] = h5py.ExternalLink(secret, "/layers/secret")
        file.create_dataset(
            "layers/secret_storage/vars/0", (1,), "f4", external=[(str(model.parent / "secret.bin"), 0, 4)]
        )
        file.create_virtual_dataset("layers/secret_virtual/vars/0", layout)
    assert_reported_and_unread(model / "m.h5")


@pytest.mark.parametrize("name", ["../secret.h5", "{parent}/secret.h5", "zip://x::../secret.h5"])
def test_a_shard_list(model, name):
    shards = [name.format(parent=model.parent)]
    (model / "m.weights.json").write_text(json.dumps({"weight_map": {"/layers/secret/vars": shards}}))
    assert_reported_and_unread(model / "m.weights.json")


def test_a_zip_member(model):
    with zipfile.ZipFile(shutil.copy(FORMATS / "tf222_k3_formats/model.keras", model), "a") as archive:
        archive.writestr("../escaped", "x")
    assert_reported_and_unread(model / "model.keras")


def test_an_asset(model):
    shutil.copytree(FORMATS / "tf222_k3_formats/saved", model, dirs_exist_ok=True)
    saved = message_class("SavedModel").FromString((model / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].asset_file_def.add(filename="../../secret.bin")
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert_reported_and_unread(model)
    assert not [file for file in ckptscope.sizes(model).result.files if "secret" in file.path]
