import numpy as np
import pytest

import ckptscope


@pytest.mark.parametrize(("package", "name"), [("keras", "model.keras"), ("tf_keras", "saved")])
def test_ls_show_and_export_give_what_get_vocabulary_gives(tf, tmp_path, package, name):
    keras = __import__(package)
    adapted = keras.layers.TextVectorization(name="text", output_sequence_length=2)
    adapted.adapt(["b a b", "é c"])
    listed = keras.layers.IntegerLookup(vocabulary=[7, 3], mask_token=0, name="numbers")
    words, numbers = keras.Input((1,), dtype="string"), keras.Input((1,), dtype="int64")
    keras.Model([words, numbers], [adapted(words), listed(numbers)]).save(path := str(tmp_path / name))
    expected = {f"{layer.name}/vocabulary": layer.get_vocabulary() for layer in (adapted, listed)}
    listing = ckptscope.ls(path)
    assert {row.name: row.size for row in listing.result.vocabularies} == {k: len(v) for k, v in expected.items()}
    assert "text/vocabulary" in listing.to_text()
    assert {key: list(ckptscope.show(path, key).result.values) for key in expected} == expected
    ckptscope.export(path, tmp_path / "out.npz", include="vocabulary")
    with np.load(tmp_path / "out.npz") as stored:
        assert [word.decode() for word in stored["text/vocabulary"]] == expected["text/vocabulary"]
        assert stored["numbers/vocabulary"].tolist() == expected["numbers/vocabulary"]
