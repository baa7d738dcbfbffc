"""Every command's JSON follows the published schema, and what users stored with a release keeps opening."""

import json

import jsonschema
import pytest
from click.testing import CliRunner

import ckptscope
from ckptscope.cli.main import COMMANDS
from ckptscope.cli.main import ckptscope as group
from scripts import make_schema
from tests.support import CASES, DATA, SAMPLES

SCHEMA = json.loads(make_schema.PATH.read_text())
STORED = DATA / "stored"
CALLS = [
    "why damaged", "why gpu_model --fix -o OUT", "why twins/first",
    "info growth/large", "info twins/first", "info keras/model.keras",
    "ls keras/model.h5 --sha256", "ls unknown_graph/graph.pbtxt",
    "show growth/large word_vectors", "show history net/hidden/kernel",
    "sizes growth/large --baseline growth/small", "sizes twins/first --by role,scope",
    "history history", "history translator/gpu",
    "graph unknown_graph/graph.pbtxt --inputs-of bn1", "graph twins/first", "graph keras/model.keras",
    "compat gpu_model --target-tf 1.15", "compat keras/model.keras", "compat",
    "audit translator/gpu --against translator/laptop", "audit translator/moved",
    "diff twins/first twins/second", "diff keras/model.h5 keras/model.keras",
    "verify damaged", "verify history --every",
    "rewrite gpu_model --cpu -o OUT", "rewrite damaged --drop optimizer -o OUT",
    "rewrite growth/large --rename hidden=inner --dry-run",
    "convert keras/model.h5 -o OUT.keras", "convert growth/large -o OUT.pb", "convert gpu_model --dry-run",
    "diff port/model.h5 port/quantized.tflite", "compat port/model.h5 --target tflite",
    "export keras/model.h5 -o OUT.npz",
    "salvage damaged --repair-bits -o OUT",
    "report growth/large --baseline growth/small -o OUT.html",
    "scan . --verify --audit --target-tf 1.15 --workers 1",
]  # fmt: skip


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"a bare {word}"))


def closed(schema):
    """Programs must allow for new keys, but our own output may have none that the schema lacks."""
    definitions = {
        n: d | {"additionalProperties": False} if "properties" in d else d for n, d in schema["$defs"].items()
    }
    return jsonschema.Draft202012Validator(schema | {"$defs": definitions, "additionalProperties": False})


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert make_schema.build() == SCHEMA, "run scripts/make_schema.py"
    assert {call.split()[0] for call in CALLS} == set(COMMANDS)


@pytest.mark.parametrize("call", CALLS)
def test_output_follows_the_schema(call, tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    arguments = [word.replace("OUT", str(tmp_path / "out")) for word in call.split()]
    done = CliRunner().invoke(group, [*arguments, "--json"], standalone_mode=False, catch_exceptions=False)
    closed(SCHEMA).validate(strict(done.stdout))


def test_the_schema_refuses_a_wrong_result():
    report = ckptscope.sizes(SAMPLES / "growth/large").to_dict()
    report["result"]["items"][0]["bytes"] = "many"
    assert not closed(SCHEMA).is_valid(report)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_report_opens(path, tmp_path):
    saved = strict(path.read_text(encoding="utf-8"))
    ckptscope.report(path, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert saved["path"] in page
    assert [finding["code"] for finding in saved["findings"] if finding["code"] not in page] == []


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_rename_map_and_ignore_list_apply(folder, tmp_path):
    pair = CASES / "restore_pairs/name_lstm_renamed"
    ckptscope.rewrite(pair / "saved", tmp_path / "renamed", rename_map=folder / "renames.txt")
    assert ckptscope.audit(tmp_path / "renamed", pair / "model").exit_status() == 0
    failing = ckptscope.audit(pair / "saved", pair / "model")
    assert (failing.exit_status(), failing.ignoring(str(folder / "ignore.txt")).exit_status("note")) == (1, 0)
