import io
import shutil
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.errors import CkptscopeError
from ckptscope.storage import zip_archive
from ckptscope.storage.files import files_under, find_file, listing
from tests.servers import EVERY_KIND, contents, failure_of, files_of, rerooted, serving, tar_of
from tests.support import FORMATS

FORMS = ["stored.zip", "deflated.zip", "plain.tar", "gz.tar", "bz2.tar", "xz.tar"]


def packed(form, files):
    how, stream = form.partition(".")[0], io.BytesIO()
    if form.endswith(".tar"):
        return tar_of({"./" + name: data for name, data in files.items()}, how.replace("plain", ""))
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_STORED if how == "stored" else zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, archive.compression)
    return stream.getvalue()


def url_of(archive, member=""):
    return f"{str(archive)[-3:]}://{member}::{archive}"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for folder in {name.split("/")[0] for name in EVERY_KIND}:
        shutil.copytree(FORMATS / folder, root / folder)
    return root


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_reads_as_unpacked(tree, tmp_path, form):
    (archive := tmp_path / form).write_bytes(packed(form, files_of(tree)))
    for name in EVERY_KIND:
        assert contents(url_of(archive, name)) == contents(f"{tree}/{name}"), name


@pytest.mark.parametrize("form", ["deflated.zip", "gz.tar"])
def test_scan_takes_an_archive_as_its_root(tree, tmp_path, form):
    (archive := tmp_path / form).write_bytes(packed(form, files_of(tree)))
    found, expected = ckptscope.scan(archive).result, rerooted(ckptscope.scan(tree), tree)["result"]
    assert (found.total_bytes, len(found.runs)) == (expected["total_bytes"], len(expected["runs"]))
    assert {row.path: row.roles for row in found.artifacts} == {
        url_of(archive, row["path"].removeprefix("ROOT/")): row["roles"] for row in expected["artifacts"]
    }


def test_a_model_at_the_top_of_an_archive_in_an_archive_on_a_server(tmp_path):
    saved = FORMATS / "tf222_module" / "saved"
    finder = {"._saved_model.pb": b"\0\5", "variables/._variables.index": b"\0\5"}
    (tmp_path / "all.zip").write_bytes(packed("stored.zip", {"hub.tgz": packed("gz.tar", files_of(saved) | finder)}))
    with serving(tmp_path) as server:
        assert contents(f"tar://::zip://hub.tgz::{server.url}/all.zip?token=1") == contents(saved)


NAMES = st.lists(st.text("abé [*", min_size=1, max_size=2), min_size=1, max_size=3).map(lambda n: "/".join(n) + ".bin")


@given(st.sampled_from(FORMS[:4]), st.dictionaries(NAMES, st.binary(max_size=99), min_size=1, max_size=5), st.data())
def test_any_range_of_any_member(tmp_path_factory, form, files, data):
    (archive := tmp_path_factory.mktemp("range") / form).write_bytes(packed(form, files))
    assert {file.path: file.size for file in files_under(url_of(archive))} == {
        url_of(archive, name): len(stored) for name, stored in files.items()
    }
    for name, stored in files.items():
        start = data.draw(st.integers(0, len(stored)))
        length = data.draw(st.integers(0, len(stored) - start))
        assert find_file(url_of(archive, name)).read(start, length) == stored[start : start + length]


@given(st.sampled_from(FORMS), st.data())
def test_a_damaged_archive_gives_an_error_of_ours(tmp_path_factory, form, data):
    stored = bytearray(packed(form, {"run/a": b"a" * 99, "b": bytes(range(99))}))[:2048]
    for _ in range(3):
        stored[data.draw(st.integers(0, len(stored) - 1))] = data.draw(st.integers(0, 255))
    (archive := tmp_path_factory.mktemp("damaged") / form).write_bytes(
        stored[: data.draw(st.none() | st.integers(0, 600))]
    )
    try:
        assert all(len(file.read(0, file.size)) == file.size for file in files_under(url_of(archive)))
    except CkptscopeError as error:
        assert form in error.file


def test_members_that_lead_outside_are_not_there(tmp_path):
    (archive := tmp_path / "plain.tar").write_bytes(
        packed("plain.tar", {"../up": b"1", "a/../../up": b"2", "in": b"3"})
    )
    with tarfile.open(archive, "a") as appended:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(archive)
        appended.addfile(link)
    assert list(listing(url_of(archive))) == ["in"]


@pytest.mark.parametrize("form", ["deflated.zip", "gz.tar"])
def test_inflation_has_a_limit(tmp_path, monkeypatch, form):
    monkeypatch.setattr(zip_archive, "ANY_INFLATION_BYTES", 1000)
    (archive := tmp_path / form).write_bytes(packed(form, {"model.h5": bytes(4 << 20)}))
    assert failure_of(ckptscope.open, url_of(archive, "model.h5")).code == "over-limit"


def test_names_have_limits(tmp_path):
    for number, names in enumerate([["a/" * 3000 + "b"], [f"{n}/" + "a/" * 2000 + "b" for n in range(300)]]):
        (archive := tmp_path / f"{number}.zip").write_bytes(packed("stored.zip", dict.fromkeys(names, b"")))
        assert failure_of(ckptscope.scan, archive).code == "over-limit"


def test_each_mistake_has_its_own_message(tmp_path):
    archive = tmp_path / "gz.tar"
    assert failure_of(ckptscope.open, url_of(archive, "model.h5")).cause == "no such archive"
    assert "names no archive" in failure_of(ckptscope.open, "zip://model.h5").cause
    stored = packed("gz.tar", files_of(FORMATS / "tf222_k3_formats"))
    archive.write_bytes(stored)
    assert "did you mean" in failure_of(ckptscope.open, url_of(archive, "modl.h5")).cause
    assert "another kind" in failure_of(ckptscope.open, f"zip://model.h5::{archive}").cause
    archive.write_bytes(stored[:-999])
    assert failure_of(ckptscope.open, url_of(archive, "model.h5")).code == "cut-short"
