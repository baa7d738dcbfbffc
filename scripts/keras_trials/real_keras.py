"""A real Keras in a subprocess, which is started again after a model hangs or crashes it."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

from ckptscope.live.environments import environment_for

NEWEST = "newest"
START_SECONDS = 200
CASES_A_PROCESS = 400  # Keras leaks


class RealKeras:
    """`name` is a release that --live-tf takes, or `newest` for this Python. It may end in `:jax` or `:theano`."""

    def __init__(self, name, seconds=60):
        release, _, self.backend = name.partition(":")
        self.python = sys.executable if release == NEWEST else environment_for(release)
        self.seconds, self.process, self.cases = seconds, None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def receive(self, seconds):
        is_ready = select.select([self.process.stdout], [], [], seconds)[0]
        line = is_ready and self.process.stdout.readline()
        if line:
            return json.loads(line)
        self.stop()
        return {"error": "crashed" if is_ready else "hung"}

    def start(self):
        environment = dict(os.environ, KERAS_BACKEND=self.backend or "tensorflow")
        command, pipe = [self.python, str(Path(__file__).with_name("worker.py"))], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
        if self.receive(START_SECONDS):
            raise SystemExit("Keras does not start: " + " ".join(command))

    def ask(self, **case):
        """See worker.py."""
        self.cases += 1
        if self.cases % CASES_A_PROCESS == 0:
            self.stop()
        if not self.process:
            self.start()
        self.process.stdin.write(json.dumps(case, default=str).encode() + b"\n")
        self.process.stdin.flush()
        return self.receive(self.seconds)
