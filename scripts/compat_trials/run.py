"""Write models in real releases, and try each in all of them: python run.py FOLDER ENVIRONMENTS NAME...

A NAME is a recipe of scripts/releases/make_env.py, such as 2.13 or keras-3.4, and is installed under ENVIRONMENTS.
FOLDER gets the models, and one errors-NAME.json for each. TensorFlow stores paths in what it writes, so choose a
neutral one. `score.py FOLDER` then holds `compat` against the outcomes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "releases"))
from make_env import make


def main(folder, environments, *names):
    shutil.copytree(Path(__file__).parent, Path(folder) / "code", dirs_exist_ok=True)
    tensorflows = [name for name in names if not name.startswith("keras-")]
    for job, name in [*(("write", name) for name in tensorflows), *(("try", name) for name in names)]:
        environment = dict(os.environ, TF_CPP_MIN_LOG_LEVEL="3", OPENBLAS_NUM_THREADS="1")
        if name not in tensorflows:
            environment["PYTHONPATH"] = str(Path(environments, name).resolve())
        command = [make(environments, name), "code/worker.py", job, name]
        subprocess.run(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL, check=True)
        print(job, name, flush=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[3:] else __doc__)
