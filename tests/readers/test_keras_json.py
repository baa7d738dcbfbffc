"""A `model.to_json()` file and its weights are one artifact."""

import json
import shutil

import h5py
import pytest

import ckptscope
from tests.support import LFS_POINTER, codes


@pytest.fixture(scope="module")
def saved(tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2, name="out")])
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(folder / "model.weights.h5")
    model.save(folder / "whole.h5")
    return folder, model


def lay_out(saved, folder, config, *weights):
    shutil.copy(saved[0] / "model.json", folder / config)
    for name in weights:
        shutil.copy(saved[0] / ("whole.h5" if "whole" in name else "model.weights.h5"), folder / name)
    return folder / config


@pytest.mark.parametrize(
    ("config", "weights", "taken"),
    [
        ("model.json", ["model.h5", "model_2.h5"], "model.h5"),
        ("vgg_architecture.json", ["VGG-weights.hdf5", "resnet_weights.h5"], "VGG-weights.hdf5"),
        ("net.json", ["best.h5"], "best.h5"),
        ("net.json", ["whole.h5"], None),
        ("model.json", ["weights.01.h5", "weights.02.h5"], None),
        ("model.json", [], None),
    ],
)
def test_only_obvious_weights_are_taken(saved, tmp_path, config, weights, taken):
    artifact = ckptscope.open(lay_out(saved, tmp_path, config, *weights))
    assert [file.name for file in artifact.location.files] == list(filter(None, [config, taken]))
    assert artifact.keras.config["class_name"] == "Sequential"
    assert (len(artifact.tensors), codes(artifact)) == ((2, set()) if taken else (0, {"no-weights-file"}))


def test_the_weights_of_another_config_are_left_to_it(saved, tmp_path):
    lay_out(saved, tmp_path, "a.json", "a.h5")
    assert not ckptscope.open(lay_out(saved, tmp_path, "b.json")).tensors


def test_named_weights_win(saved, tmp_path):
    config = lay_out(saved, tmp_path, "model.json", "model.h5", "other.h5")
    with h5py.File(tmp_path / "other.h5", "r+") as file:
        file["layers/dense/vars/1"][:] = 7
    assert ckptscope.open(config, weights=tmp_path / "other.h5").find_tensor("out/bias").read().tolist() == [7, 7]
    with pytest.raises(ckptscope.UsageError, match="to_json"):
        ckptscope.open(tmp_path / "model.h5", weights=tmp_path / "other.h5")


@pytest.mark.parametrize("spell", [json.dumps, lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2) + "\r\n"])
def test_a_config_as_users_save_it(saved, tmp_path, spell):
    config = lay_out(saved, tmp_path, "model.json", "model.h5")
    config.write_text(spell(saved[1].to_json()), encoding="utf-8")
    assert ckptscope.open(config).keras.config == json.loads(saved[1].to_json())


def test_commands_read_the_pair(saved, tmp_path):
    config = lay_out(saved, tmp_path, "model.json", "model.h5")
    assert ckptscope.info(tmp_path).result.parameters == ckptscope.graph(config).result.parameters == 8
    assert ckptscope.sizes(config).result.total_bytes == sum(file.stat().st_size for file in tmp_path.iterdir())
    assert [row.kind for row in ckptscope.scan(tmp_path).result.artifacts] == ["keras_json"]
    assert ckptscope.verify(config).exit_status() == 0
    (tmp_path / "model.h5").write_bytes(LFS_POINTER)
    assert "git-lfs-pointer" in codes(ckptscope.info(config))
