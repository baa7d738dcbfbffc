import codecs

import pytest

import ckptscope
from tests.support import CASES, codes

PAIRS = CASES / "restore_pairs"
RULES = "# accepted\nmodel/classifier/*\n"


def audit(name, model="model", **options):
    return ckptscope.audit(PAIRS / name / model.replace("model", "saved"), PAIRS / name / model, **options)


@pytest.mark.parametrize(
    ("report", "pattern"),
    [
        (lambda: audit("object_attribute_renamed"), "model/classifier/*"),
        (lambda: audit("object_shape_changed"), "*/layer_with_weights-1/*"),
        (lambda: audit("name_shape_changed"), "net/dense_1/*"),
        (lambda: audit("name_built_twice"), "?_1"),
        (lambda: audit("h5_skip_mismatch", "model.h5", by_name=True, skip_mismatch=True), "out/*"),
    ],
)
def test_an_audit_passes_when_only_ignored_variables_are_missed(report, pattern):
    assert report().ignoring("elsewhere/*").exit_status() == 1
    assert report().ignoring(pattern).exit_status("note") == 0


def test_a_finding_stands_while_one_of_its_subjects_does():
    [standing, _] = audit("object_attribute_renamed").ignoring("*/bias").findings
    assert standing.subjects == ("model/classifier/kernel/.ATTRIBUTES/VARIABLE_VALUE",)
    assert standing.message.endswith("(Ignored: 1 of these 2.)")


def test_accepting_a_new_layer_does_not_hide_that_it_shifts_the_others():
    assert codes(audit("object_dense_inserted").ignoring("layer_with_weights-2/*")) == {"shifted-weights"}


def test_a_code_takes_only_its_own_finding():
    assert codes(audit("object_attribute_renamed").ignoring(" Not-Restored ")) == {"attribute-renamed"}


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b"model/classifier/*\r\n",
        RULES.replace("\n", "\r\n").encode("utf-16"),
        RULES.replace("\n", "\r").encode(),
        "Accepted findings\n\n\t model/classifier/*\u00a0 # a new head".encode(),
        b"'model/classifier/*'\n",
    ],
)
def test_a_list_as_editors_save_it(tmp_path, data):
    (tmp_path / "list").write_bytes(data)
    assert audit("object_attribute_renamed").ignoring(str(tmp_path / "list")).findings == ()


def test_a_list_in_an_unknown_encoding_is_refused(tmp_path):
    (tmp_path / "list").write_bytes("modèle/*".encode("cp1252"))
    with pytest.raises(ckptscope.CkptscopeError, match="save it again as UTF-8"):
        audit("name_identical").ignoring(str(tmp_path / "list"))
