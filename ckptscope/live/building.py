"""The model that a function of the user's builds, in the user's Python, as a file that can stand for it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.loading import OUTCOMES, weights_path
from ckptscope.live.process import JobError, PythonPath, Worker, start_worker
from ckptscope.model.artifact import Artifact
from ckptscope.model.load_trial import LoadTrial
from ckptscope.readers.opening import open_path


class BuiltModel(NamedTuple):
    artifact: Artifact  # a temporary file
    trial: LoadTrial  # of the real restore into the model itself


def _layout(saved: Artifact) -> str:
    if saved.keras and saved.keras.layout != "saved_model":
        return saved.keras.layout
    return "objects" if saved.object_graph else "names"


def build_in(worker: Worker, function: str, saved: Artifact, **options: bool) -> BuiltModel:
    """`built_model` in a worker that is already there."""
    module, _, name = function.rpartition(":")
    weights = weights_path(saved)
    try:
        reply = worker.do(
            function,
            "build_model",
            module=os.path.expanduser(module),
            function=name,
            layout=_layout(saved),
            has_save_counter=any(key.startswith("save_counter/") for key in saved.tensors),
            prefix=os.path.join(tempfile.mkdtemp(dir=worker.scratch), "model"),
        )
    except JobError as error:
        if error.code != codes.LIVE_FAILED:
            raise
        raise UsageError(function, f"gives no model: {error.cause.removeprefix('RuntimeError: ')}") from error
    artifact = open_path(reply["path"])
    trial = (saved.path, function, worker.python, worker.tensorflow, "a restore into the model that it builds")
    try:
        given = {option: True for option, is_set in options.items() if is_set}
        skipped = tuple(worker.do(saved.path, "restore_built", weights=weights, options=given).get("not_restored", ()))
    except JobError as error:
        return BuiltModel(artifact, LoadTrial(*trial, OUTCOMES[error.code], error.cause))
    return BuiltModel(artifact, LoadTrial(*trial, "partial" if skipped else "loaded", not_restored=skipped))


@contextmanager
def built_model(
    function: str,
    saved: Artifact,
    *,
    by_name: bool = False,
    skip_mismatch: bool = False,
    python: PythonPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[BuiltModel]:
    """Calls `function` with no arguments, saves its model in the form of `saved`, and restores `saved` into it.

    It returns a Keras model, a `tf.Module` or a `tf.train.Checkpoint`; for a checkpoint by names, it builds a graph.
    """
    with start_worker(python, timeout) as worker:
        yield build_in(worker, function, saved, by_name=by_name, skip_mismatch=skip_mismatch)
