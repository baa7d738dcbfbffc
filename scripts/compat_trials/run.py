"""Write models in real releases, and try each in all of them: python run.py FOLDER PYTHON...

FOLDER gets the models, and one errors-X.Y.json for each interpreter. TensorFlow stores paths in what it writes,
so choose a neutral one. `score.py FOLDER` then holds `compat` against the outcomes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def main(folder, *interpreters):
    code = Path(folder) / "code"
    shutil.copytree(Path(__file__).parent, code, dirs_exist_ok=True)
    environment = dict(os.environ, TF_CPP_MIN_LOG_LEVEL="3", OPENBLAS_NUM_THREADS="1")
    for job in ("write", "try"):
        for python in interpreters:
            command = [os.path.abspath(python), "code/worker.py", job]
            subprocess.run(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL, check=True)
            print(job, python, flush=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
