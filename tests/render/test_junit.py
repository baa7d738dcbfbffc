from dataclasses import replace
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.render.junit import junit
from tests.support import CASES

PAIR = CASES / "restore_pairs" / "object_attribute_renamed"
REPORT = ckptscope.audit(PAIR / "saved", PAIR / "model")


def having(report, fail_on, outcome):
    suite = ElementTree.fromstring(junit(report, fail_on))
    names = [case.get("name") for case in suite if case.find(outcome) is not None]
    assert int(suite.get({"failure": "failures"}.get(outcome, outcome))) == len(names)
    return names


def test_failures_follow_the_threshold():
    assert having(REPORT, "error", "failure") == ["not-restored"]
    assert having(REPORT, "warning", "failure") == ["not-restored", "attribute-renamed"]


def test_what_is_ignored_or_unchecked_is_skipped():
    assert having(REPORT.ignoring("not-restored"), "error", "skipped") == ["not-restored", "unchecked"]


@given(st.text(st.characters() | st.sampled_from("\0\x1b<&]>\udcff\uffff")))
def test_any_text_gives_well_formed_xml(text):
    finding = ckptscope.Finding("code", "error", text, (text,), text)
    assert having(replace(REPORT, path=text, findings=(finding,), unchecked=(text,)), "error", "failure") == ["code"]
