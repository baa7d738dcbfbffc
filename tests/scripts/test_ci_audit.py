import os
import subprocess
import sysconfig
from xml.etree import ElementTree

from tests.support import CASES, ROOT

PAIR = CASES / "restore_pairs" / "object_attribute_renamed"


def job(folder, model):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    command = ["sh", ROOT / "scripts" / "ci_audit.sh", PAIR / "saved", model]
    return subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True).returncode


def failures(folder):
    return {file.stem: ElementTree.parse(file).getroot().get("failures") for file in (folder / "reports").iterdir()}


def test_the_job_fails_until_the_new_variables_are_accepted(tmp_path):
    assert (job(tmp_path, PAIR / "model"), failures(tmp_path)) == (1, {"verify": "0", "audit": "2"})
    (tmp_path / ".ckptscope-ignore").write_text("model/classifier/*\n")
    assert (job(tmp_path, PAIR / "model"), failures(tmp_path)) == (0, {"verify": "0", "audit": "0"})


def test_a_missing_model_is_not_a_pass(tmp_path):
    assert job(tmp_path, "nowhere") == 2
