import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from ckptscope.cli.main import COMMANDS
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.model import wording
from tests.support import FORMATS, SAMPLES, copy_checkpoint, run

LARGE = SAMPLES / "growth/large/model.ckpt-200"
COMMAND = [sys.executable, "-m", "ckptscope"]


def environment(**changes):
    return {**os.environ, **changes}


def test_a_job_that_cannot_be_done_gives_one_line_and_status_2(tmp_path):
    for arguments in (["sizes", tmp_path / "none"], ["sizes", tmp_path, "--json"], ["sizes"], ["size", LARGE]):
        done = run(*arguments)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_json_has_the_envelope():
    document = json.loads(run("sizes", LARGE, "--json").stdout)
    assert list(document)[:6] == ["schema", "command", "path", "result", "findings", "unchecked"]
    assert (document["schema"], document["command"], document["path"]) == (1, "sizes", str(LARGE))


def test_help_lists_every_command():
    listed = [line.split()[0] for line in run("--help").stdout.partition("Commands:\n")[2].splitlines()]
    assert listed == list(COMMANDS)


def test_shell_completion():
    done = run(env=environment(_CKPTSCOPE_COMPLETE="bash_complete", COMP_WORDS="ckptscope sizes --ba", COMP_CWORD="2"))
    assert done.stdout.split() == ["plain,--baseline"]


def test_a_closed_pipe_is_no_error():
    arguments = [*COMMAND, "ls", FORMATS / "tf115_many_blocks", "--all"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_ctrl_c_ends_quietly():
    arguments = [*COMMAND, "ls", FORMATS / "tf115_many_blocks", "--json"]
    with subprocess.Popen(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.read(1)  # it now waits for the full pipe to drain
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors.strip()) == (130, b"")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_names_in_any_script_on_any_terminal(encoding):
    done = run(
        "ls", FORMATS / "tf222_odd_names/modèle-1", env=environment(PYTHONIOENCODING=encoding), encoding=encoding
    )
    assert done.returncode == 0
    assert ("table/重み" if encoding == "utf-8" else "table/\\u91cd\\u307f") in done.stdout


@pytest.mark.parametrize("width", [50, 80])
def test_text_fits_a_narrow_terminal(width):
    done = run("sizes", "large", env=environment(COLUMNS=str(width)), cwd=LARGE.parent.parent)
    assert max(len(line) for line in done.stdout.splitlines() if "$ " not in line) <= width


def test_a_read_only_folder_is_left_as_it_was(tmp_path):
    copy_checkpoint(LARGE, tmp_path / "m")
    before = {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.iterdir()]}
    tmp_path.chmod(0o555)
    try:
        assert run("verify", "m", cwd=tmp_path).returncode == 0
    finally:
        tmp_path.chmod(0o755)
    assert {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.iterdir()]} == before


def test_names_from_a_file_cannot_control_the_terminal(tmp_path):
    with BundleWriter(str(tmp_path / "m")) as writer:
        writer.add(b"a\x1b[2J\n\xff\xe2\x80\xaeb", "float32", (1,), [bytes(4)])
    for command in ("ls", "sizes"):
        assert "a\\x1b[2J\\n\\udcff\\u202eb" in run(command, tmp_path / "m").stdout


@pytest.mark.parametrize("word", ["my run", "a'b", "$(touch x)", "a\nb\x1b", "模型", "run[1]"])
def test_suggested_commands_survive_the_shell(word):
    suggested = wording.command("ls", word)
    assert suggested.isprintable()
    script = suggested.replace("ckptscope ls", shlex.join(["printf", "%s"]))
    assert subprocess.run(["bash", "-c", script], capture_output=True).stdout.decode() == word
