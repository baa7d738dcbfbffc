import codecs
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.analyzers import ignoring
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


def test_a_rule_matches_the_name_that_the_table_shows(tf, tmp_path):
    for units in (5, 7):
        layers = [tf.keras.Input((2,)), tf.keras.layers.Dense(3), tf.keras.layers.Dense(units, name="head")]
        tf.keras.Sequential(layers).save_weights(tmp_path / f"{units}.weights.h5")
    report = ckptscope.audit(tmp_path / "5.weights.h5", tmp_path / "7.weights.h5")
    assert (report.exit_status(), report.ignoring("head/*").exit_status()) == (1, 0)


def test_a_rule_that_matches_nothing_is_reported():
    report = audit("object_attribute_renamed").ignoring("*/bias", "haed/*", "Not-Restored", "nan-values")
    assert report.unused_rules == ("haed/*", "nan-values")
    assert "--ignore haed/* and nan-values matched nothing" in report.to_text()


@given(st.lists(st.text("ab/*?[]!", min_size=1, max_size=5), max_size=8), st.text("ab/[]", max_size=5))
def test_rules_match_as_if_each_were_tried(rules, name):
    expected = {rule for rule in rules if rule == name or fnmatchcase(name, rule)}
    assert ignoring._Rules(rules).matching(name) == expected


def test_a_long_list_is_not_tried_rule_by_rule(monkeypatch):
    tried = []
    monkeypatch.setattr(ignoring, "fnmatchcase", lambda name, rule: tried.append(rule) or fnmatchcase(name, rule))
    rules = ignoring._Rules([f"encoder/*/block_{number}/*" for number in range(500)])
    assert all(rules.matching(f"encoder/a/block_{number}/kernel") for number in range(500))
    assert len(tried) == 500
