"""The manual says what the product does."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

from ckptscope.cli.main import COMMANDS, ckptscope
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def examples(page):
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return re.findall(r"^\$ ckptscope (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks).replace("\\\n", " "), re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    (tmp_path / "sample_checkpoints").symlink_to(ROOT / "sample_checkpoints")
    monkeypatch.chdir(tmp_path)
    for line, shown in examples(page):
        done = CliRunner().invoke(
            ckptscope,
            shlex.split(line, comments=True),
            standalone_mode=False,
            catch_exceptions=False,
            env={"COLUMNS": "120"},
        )
        assert done.return_value in (0, 1), line
        printed = " ".join(done.output.split())
        for excerpt in re.split(r"…|\.\.\.|\n", shown):
            assert " ".join(excerpt.split()) in printed, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_documented(name):
    options = [option for option in ckptscope.get_command(None, name).params if isinstance(option, click.Option)]
    assert [option.opts for option in options if not any(flag in MANUAL for flag in option.opts)] == []


def test_the_python_example_of_the_reference_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(example, {})
    assert "all of the growth" in " ".join(capsys.readouterr().out.split())
