import shutil

import pytest

import ckptscope
from tests.support import FORMATS, HTML_PAGE, LFS_POINTER, SAMPLES, SHARD, codes, copy_checkpoint

SOURCE = SAMPLES / "growth/small/model.ckpt-200"
STATE = b'model_checkpoint_path: "model.ckpt-12520"\n'


@pytest.fixture
def prefix(tmp_path):
    copy_checkpoint(SOURCE, tmp_path / "run[1]" / "model.ckpt-900")
    return copy_checkpoint(SOURCE, tmp_path / "run[1]" / "model.ckpt-12520")


def error_of(path):
    with pytest.raises(ckptscope.CkptscopeError) as raised:
        ckptscope.open(path)
    assert "\n" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize("suffix", ["", ".index", ".meta", ".data", SHARD])
def test_any_member_leads_to_the_prefix(prefix, suffix):
    assert ckptscope.open(f"{prefix}{suffix}").path == str(prefix)


@pytest.mark.parametrize("name", ["", "model.ckpt", "model.ckpt.meta"])
def test_without_a_step_the_newest_is_taken_with_a_note(prefix, name):
    artifact = ckptscope.open(prefix.parent / name)
    assert (artifact.path, codes(artifact)) == (str(prefix), {"newest-taken"})


@pytest.mark.parametrize(
    ("state", "code"),
    [
        (STATE, None),
        (STATE.replace(b"\n", b"\r\n"), None),
        (b"\xef\xbb\xbf" + STATE, "unreadable-state-file"),
        (STATE.decode().encode("utf-16"), "unreadable-state-file"),
        (b"", "unreadable-state-file"),
        (STATE.replace(b'"m', b'"/content/drive/My Drive/m'), "stale-state-file"),
        (STATE.replace(b'"m', b'"C:\\\\runs\\\\m'), "stale-state-file"),
        (STATE.replace(b"12520", b"13000"), "stale-state-file"),
    ],
)
@pytest.mark.parametrize("given", ["", "checkpoint"])
def test_a_state_file_leads_to_the_checkpoint_beside_it(prefix, state, code, given):
    (prefix.parent / "checkpoint").write_bytes(state)
    artifact = ckptscope.open(prefix.parent / given)
    assert artifact.path == str(prefix)
    assert codes(artifact) - {"newest-taken"} == ({code} if code else set())


def test_a_state_file_never_leads_out_of_its_folder(prefix, tmp_path):
    other = copy_checkpoint(SOURCE, tmp_path / "other" / "secret")
    for stored in (other, "../other/secret"):
        (prefix.parent / "checkpoint").write_text(f'model_checkpoint_path: "{stored}"')
        assert ckptscope.open(prefix.parent).path == str(prefix)


def test_the_state_file_wins_over_a_higher_number(prefix):
    (prefix.parent / "checkpoint").write_bytes(STATE.replace(b"12520", b"900"))
    artifact = ckptscope.open(prefix.parent)
    assert (artifact.location.name, codes(artifact)) == ("model.ckpt-900", {"newer-checkpoint"})


def test_a_prefix_may_be_named_like_the_state_file(tmp_path):
    prefix = copy_checkpoint(SOURCE, tmp_path / "checkpoint")
    prefix.write_text('model_checkpoint_path: "checkpoint"')
    assert ckptscope.open(prefix).path == ckptscope.open(tmp_path).path == str(prefix)


@pytest.mark.parametrize("names", [("vgg_16.ckpt", "vgg_19.ckpt"), ("encoder-1", "decoder-2")])
def test_unrelated_artifacts_get_a_list(tmp_path, names):
    for name in names:
        copy_checkpoint(SOURCE, tmp_path / name)
    error = error_of(tmp_path)
    assert error.code == "ambiguous-path"
    assert all(name in error.cause for name in names)


@pytest.mark.parametrize(
    "member", ["", "saved_model.pb", "variables", "variables/variables.index", "keras_metadata.pb"]
)
def test_members_of_a_saved_model(member):
    folder = FORMATS / "tf222_k2_formats/saved"
    artifact = ckptscope.open(folder / member)
    assert (artifact.kind, artifact.path) == ("saved_model", str(folder))


def test_numbered_versions_lead_to_the_newest(tmp_path):
    for version in ("9", "10"):
        shutil.copytree(FORMATS / "tf222_module/saved", tmp_path / version)
    assert ckptscope.open(tmp_path).path == str(tmp_path / "10")


def test_sharded_v1_by_prefix_pattern_or_shard():
    whole = ckptscope.open(FORMATS / "tf112_v1_sharded")
    assert "?????" in whole.path
    for path in (whole.path, whole.path.partition("-?")[0], whole.parts[0].path):
        assert ckptscope.open(path).tensors.keys() == whole.tensors.keys()


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("tf222_k3_formats/model.keras", "keras_zip"),
        ("tf222_k3_formats/model.h5", "keras_h5"),
        ("tf115_graph_exports/frozen.pb", "graph_def"),
        ("tf115_graph_exports/frozen.pbtxt", "graph_def"),
        ("tf113_ema/model.ckpt.meta", "meta_graph"),
        ("tf112_v1_dtypes/all.ckpt", "v1_checkpoint"),
    ],
)
@pytest.mark.parametrize("name", ["download (1)", "MODEL.H5", "saved_model.pb"])
def test_content_decides_not_the_name(tmp_path, source, kind, name):
    assert ckptscope.open(shutil.copy(FORMATS / source, tmp_path / name)).kind == kind


def test_a_text_graph_as_windows_saves_it(tmp_path):
    source = FORMATS / "tf115_graph_exports/frozen.pbtxt"
    (tmp_path / "graph.txt").write_bytes(
        b"\xef\xbb\xbf# exported\r\n\r\n" + source.read_bytes().replace(b"\n", b"\r\n")
    )
    assert ckptscope.ls(tmp_path / "graph.txt", sha256=True).rows() == ckptscope.ls(source, sha256=True).rows()


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "frozen.pb", "model.ckpt.index", "saved_model.pb"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (LFS_POINTER, "Git LFS pointer, not the real file of 123,456 bytes"),
        (HTML_PAGE, "HTML"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19." + bytes(50), "PyTorch"),
        (b"\x1c\0\0\0TFL3" + bytes(50), "TFLite"),
    ],
)
def test_a_file_that_is_something_else_says_what(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    error = error_of(tmp_path / name)
    assert words in error.cause
    assert error.file.endswith(name)


@pytest.mark.parametrize(
    "source", ["tf222_k3_formats/model.keras", "tf222_k3_formats/model.h5", "tf115_graph_exports/frozen.pb"]
)
def test_a_file_with_only_its_start_is_cut_short(tmp_path, source):
    (tmp_path / "model").write_bytes((FORMATS / source).read_bytes()[:120])
    assert error_of(tmp_path / "model").code == "cut-short"


def test_a_wrong_path_is_not_blamed_on_damage(prefix):
    error = error_of(prefix.with_name("modle.ckpt-900"))
    assert isinstance(error, ckptscope.PathError)
    assert "model.ckpt-900" in error.cause
    assert "does not exist" in error_of(prefix.parent / "nowhere" / "model").cause


def test_an_interrupted_save_is_named(tmp_path):
    (tmp_path / "ckpt-1_temp").mkdir()
    (tmp_path / "ckpt-1_temp" / f"part-00000-of-00001{SHARD}.tempstate1").write_bytes(b"x")
    assert error_of(tmp_path).code == error_of(tmp_path / "ckpt-1").code == "interrupted-save"
