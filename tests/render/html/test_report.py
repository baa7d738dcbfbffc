import copy
import json
import math
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckptscope
from ckptscope.api.saved_reports import report_from_json
from ckptscope.cli.main import COMMANDS
from ckptscope.formats import saved_report
from ckptscope.render.curves import thinned
from ckptscope.render.html.page import render_page
from tests.report_builders import LARGE, SMALL, damaged_copy, every_report
from tests.support import CASES, FORMATS, LFS_POINTER, SAMPLES, codes, copy_checkpoint, run


def headlines(report):
    return {verdict.command: verdict.headline for verdict in report.result.verdicts}


def test_the_cause_of_growth_comes_first(tmp_path):
    done = run("report", LARGE, "--baseline", SMALL, "-o", tmp_path / "page.html", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["result"]["verdicts"][0]["headline"] == "+312.7 kB: vocabulary 503 → 1,201"


def test_damage_comes_first_is_told_once_and_sets_the_status(tmp_path):
    report = ckptscope.report(damaged_copy(tmp_path / "in"), tmp_path / "page.html")
    assert report.result.verdicts[0][:2] == ("verify", "error")
    assert sorted(f.code for f in report.findings if f.severity == "error") == ["cut-short", "flipped-bit"]


def test_what_was_not_checked_is_not_called_good(tmp_path):
    plain = ckptscope.report(FORMATS / "tf23_v2_formats/model.h5", tmp_path / "h5.html")
    assert ("verify", "plain", "No damage found") in [verdict[:3] for verdict in plain.result.verdicts]
    quick = ckptscope.report(SAMPLES / "history", tmp_path / "quick.html", quick=True)
    assert "verify" not in quick.result.commands
    assert "the checksums and the numbers" in (tmp_path / "quick.html").read_text()


def test_a_target_release_gets_its_verdict(tmp_path):
    report = ckptscope.report(LARGE, tmp_path / "page.html", target_tf="1.9", title="For Ops")
    assert (headlines(report)["compat"], report.exit_status()) == ("Fails in 1.9", 1)
    assert "<h1>For Ops</h1>" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("path", "has", "lacks"),
    [
        (FORMATS / "tf222_events", "history", "sizes"),
        (FORMATS / "tf222_module/saved", "compat", "history"),
        (FORMATS / "tf222_k3_formats/model.keras", "ls", "history"),
        (FORMATS / "tf222_k3_sharded/model.weights.json", "verify", "history"),
        (CASES / "graph_metrics/convnet_frozen.pb", "sizes", "audit"),
    ],
)
def test_each_kind_gets_the_sections_that_apply(tmp_path, path, has, lacks):
    commands = ckptscope.report(path, tmp_path / "page.html").result.commands
    assert has in commands
    assert lacks not in commands


def test_a_run_with_its_checkpoints_in_a_subfolder(tmp_path):
    copy_checkpoint(SAMPLES / "history/ckpt-100", tmp_path / "run/checkpoints/ckpt-100")
    shutil.copytree(SAMPLES / "history/train", tmp_path / "run/logs")
    report = ckptscope.report(tmp_path / "run", tmp_path / "page.html")
    assert report.path.endswith("ckpt-100")
    assert headlines(report)["history"] == "Diverged"


def test_a_file_that_does_not_open_still_gets_its_page(tmp_path):
    folder = shutil.copytree(FORMATS / "tf222_module/saved", tmp_path / "saved")
    for name in ("saved_model.pb", "variables/variables.index"):
        (folder / name).write_bytes(LFS_POINTER)
    assert "git-lfs-pointer" in codes(ckptscope.report(folder, tmp_path / "page.html"))


def test_no_input_is_replaced(tmp_path):
    new, old = (copy_checkpoint(SAMPLES / "history/ckpt-100", tmp_path / name / "m") for name in ("new", "old"))
    saved = tmp_path / "saved.json"
    saved.write_text(every_report()["ls"].to_json())
    for path, output, baseline in [(new, f"{new}.index", None), (new, f"{old}.index", old), (saved, saved, None)]:
        with pytest.raises(ckptscope.OutputError, match="never changed"):
            ckptscope.report(path, output, baseline=baseline, force=True)
    with pytest.raises(ckptscope.OutputError, match="already exists"):
        ckptscope.report(new, saved)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_and_jq_save_it_gives_the_same_page(tmp_path, encoding):
    document = every_report()["sizes"].to_dict()
    (tmp_path / "clean.json").write_text(json.dumps(document))
    reordered = json.dumps(dict(sorted(document.items())), indent=2, ensure_ascii=False)
    (tmp_path / "download (1).txt").write_bytes(("\n" + reordered + "\n\n").replace("\n", "\r\n").encode(encoding))
    ckptscope.report(tmp_path / "clean.json", tmp_path / "a.html")
    ckptscope.report(tmp_path / "download (1).txt", tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('A title\n{"schema": 1, "command": "ls", "result": {}}', "line 1 column 1.*nothing else"),
        ('{"schema": 1, "command": "ls", "resu', "not valid JSON"),
        ('{"schema": 2, "command": "ls", "result": {}}', "not in JSON schema 1"),
        ('{"schema": 1, "command": [], "result": {}}', "has no command"),
        ('{"path": "a", "reclaimable_bytes": 0}\n{"path": "b"}', "not --jsonl"),
        ('{"schema": 1, "result": ' + "[" * 4000 + "]" * 4000 + "}", "nested more than"),
        ('{"schema": 1}' + " " * 10_000, "past the limit"),
    ],
)
def test_other_json_is_refused_with_its_cause(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(saved_report, "MAX_SAVED_REPORT_BYTES", 10_000)
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(ckptscope.CkptscopeError, match=message):
        ckptscope.report(tmp_path / "saved.json", tmp_path / "page.html")


def test_sorted_keys_leave_the_releases_in_order():
    document = json.loads(json.dumps(ckptscope.compat(LARGE).to_dict(), sort_keys=True))
    assert render_page([report_from_json(document, "")]).verdicts[0].headline == "Works in 1.11–2.22"


@pytest.mark.parametrize("command", COMMANDS)
def test_saved_json_gives_the_page_of_the_report_itself(command):
    report = every_report()[command]
    assert render_page([report_from_json(json.loads(report.to_json()), "")]).html == render_page([report]).html


def places(value, path=()):
    """The first two of each list stand for the rest."""
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


JUNK = st.recursive(
    st.sampled_from([None, True, -1, 0, 10**400, 1e308, -1e308, math.nan, "nan", "", "\ud800", "</script><x-mark>"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "bytes", "<x-mark>"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=12)
@given(st.data())
def test_any_value_in_saved_json_gives_a_page_or_a_refusal(tmp_path_factory, command, data):
    document = every_report()[command].to_dict()
    for place in sorted(data.draw(st.sets(st.sampled_from(list(places(document))), max_size=2)), key=len)[::-1]:
        holder = document
        for key in place[:-1]:
            holder = holder[key]
        holder[place[-1]] = copy.deepcopy(data.draw(JUNK))
    folder = tmp_path_factory.mktemp("junk")
    (folder / "saved.json").write_text(json.dumps(document))
    try:
        ckptscope.report(folder / "saved.json", folder / "page.html")
    except ckptscope.CkptscopeError as error:
        assert "saved.json" in str(error)
        return
    html = (folder / "page.html").read_text(encoding="utf-8")
    assert b"<x-mark" not in html.encode()
    assert all(json.loads(found) for found in re.findall(r'application/json">(.*?)</script>', html))


def test_thinning_a_long_curve_keeps_its_spike_and_its_first_nan():
    kept = thinned([(step, {7001: 99.0, 15_003: math.inf}.get(step, 1.0)) for step in range(20_000)], 400)
    assert len(kept) < 1000
    assert {(0, 1.0), (7001, 99.0), (15_003, math.inf), (19_999, 1.0)} <= set(kept)


def test_every_report_gives_rows_for_pandas():
    reports = every_report()
    assert all(len(pd.DataFrame(report.rows())) for report in reports.values())
    assert pd.DataFrame(reports["sizes"].rows())["bytes"].sum() == reports["sizes"].result.total_bytes
    points = pd.DataFrame(reports["history"].rows("scalars"))
    assert (points["value"].dtype, points["superseded"].sum()) == (float, 15)
    assert {"key": "2.3", "keras": "no"}.items() <= next(
        r for r in reports["compat"].rows("releases") if r["key"] == "2.3"
    ).items()
    with pytest.raises(ckptscope.UsageError, match="it has tensors, vocabularies, findings"):
        reports["ls"].rows("nothing")
