"""Runs a Keras model and its converted copy, each in a release that loads it, on the same inputs."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ckptscope.errors import LimitError, UsageError
from ckptscope.findings import codes
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.agreement import Agreement, compare_outputs
from ckptscope.live.feeds import MAX_MADE_UP_ELEMENTS, Input, match_arrays, read_arrays
from ckptscope.live.keras_releases import backend_variables, runtime_for_target, runtimes_for_source
from ckptscope.live.loading import keras_files
from ckptscope.live.process import JobError, PythonPath, Worker, local_path, start_worker
from ckptscope.model.artifact import Artifact

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ckptscope.live.agreement import Arrays

_BATCH, _STEPS, _IMAGE_SIDE, _WORDS_A_TEXT = 4, 32, 96, 3


class _Batch(NamedTuple):
    arrays: list[NDArray[Any]]
    keys: list[str | None]  # of a model that takes a dict


def _made_up(described: dict[str, Any], path: str) -> list[NDArray[Any]]:
    """Floats from -1 to 1, indices into the smallest Embedding, and words of the model's vocabularies."""
    import numpy as np

    generator, arrays = np.random.default_rng(0), []
    words = [*filter(None, described["words"]), "unheard"]
    batch = next((wanted["shape"][0] for wanted in described["inputs"] if wanted["shape"][0]), _BATCH)
    for wanted in described["inputs"]:
        dtype, sizes = wanted["dtype"], wanted["shape"][1:]
        shape = [batch, *(size or (_IMAGE_SIDE if len(sizes) == 3 else _STEPS) for size in sizes)]
        if math.prod(shape) > MAX_MADE_UP_ELEMENTS:
            raise LimitError(path, f"the input {wanted['name']} is past {MAX_MADE_UP_ELEMENTS:,} elements")
        if dtype == "string":
            # A lookup needs single words, and a TextVectorization shows more on several.
            texts = [" ".join(generator.choice(words, 1 + n % 2 * _WORDS_A_TEXT)) for n in range(math.prod(shape))]
            arrays.append(np.char.encode(np.reshape(texts, shape), "utf-8"))
        elif "float" in dtype and not (described["table_sizes"] and len(sizes) == 1):
            arrays.append(generator.uniform(-1, 1, shape).astype(np.float32))
        else:
            below = min(described["table_sizes"], default=256 if dtype == "uint8" else 2)
            indices = generator.integers(0, below, shape)
            indices[-1:, ..., -1:] = 0  # padding, which a mask must skip
            arrays.append(indices.astype(dtype))
    return arrays


def _batch(described: dict[str, Any], source: Artifact, inputs: str | None) -> _Batch:
    keys = [wanted["key"] for wanted in described["inputs"]]
    if not keys and not inputs:
        raise UsageError(source.path, "does not store the shape of its input; pass --inputs FILE.npz")
    if not inputs:
        return _Batch(_made_up(described, source.path), keys)
    takers = [
        Input(wanted["name"], (wanted["name"], f"arr_{position}"), wanted["dtype"], tuple(wanted["shape"]), True)
        for position, wanted in enumerate(described["inputs"])
    ]
    arrays = read_arrays(inputs)
    feeds = match_arrays(takers, arrays, inputs) if takers else arrays
    return _Batch([feeds[taker.node] for taker in takers] or list(arrays.values()), keys)


def _predict(worker: Worker, path: str, batch: _Batch) -> Arrays:
    import numpy as np

    files = [str(worker.scratch / f"input{position}.npy") for position in range(len(batch.arrays))]
    for file, array in zip(files, batch.arrays, strict=True):
        np.save(file, array)
    reply = worker.do(path, "predict", arrays=files, keys=batch.keys, prefix=str(worker.scratch / "output"))
    return {f"output {position}": np.load(file) for position, file in enumerate(reply["files"])}


def _pythons_for(source: Artifact, python: PythonPath | None) -> Iterator[tuple[PythonPath | None, Mapping[str, str]]]:
    if python:
        yield python, backend_variables(source)
        return
    for runtime in runtimes_for_source(source):
        yield runtime.python(), runtime.variables


def _run_source(
    source: Artifact, inputs: str | None, python: PythonPath | None, timeout: float
) -> tuple[str, _Batch, Arrays, Arrays]:
    """Where it ran, on what, and its outputs twice over."""
    failures = []
    for interpreter, variables in _pythons_for(source, python):
        with start_worker(interpreter, timeout, variables) as worker:
            try:
                described = worker.do(source.path, "open_keras", is_source=True, **keras_files(source))
                batch = _batch(described, source, inputs)
                backend = "Theano" if "THEANO_FLAGS" in variables else f"TensorFlow {worker.tensorflow}"
                ran_in = f"Keras {described['keras']} on {backend}"
                return ran_in, batch, _predict(worker, source.path, batch), _predict(worker, source.path, batch)
            except JobError as error:
                if error.code == codes.LIVE_TIMEOUT:
                    raise
                failures.append(f"in TensorFlow {worker.tensorflow} ({error.cause})")
    cause = f"does not run {' nor '.join(failures)}; --live-tf or --python chooses another, and --inputs its inputs"
    raise JobError(source.path, cause)


def compare_keras_models(
    source: Artifact,
    copy: str | os.PathLike[str],
    generation: int,
    target_tf: str | None = None,
    *,
    inputs: str | os.PathLike[str] | None = None,
    python: PythonPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Agreement:
    """Loads the file `copy` with a plain `load_model` in Keras `generation`, of the release `target_tf` if given.

    `source` runs in `python`, or else in the first Keras that loads it. That runs its code. It raises if none does.
    """
    source_ran_in, batch, first, again = _run_source(source, os.fspath(inputs) if inputs else None, python, timeout)
    runtime, path = runtime_for_target(generation, target_tf), local_path(os.fspath(copy))
    with start_worker(runtime.python(), timeout, runtime.variables) as worker:
        ran_in, step = f"TensorFlow {worker.tensorflow}", "load"
        try:
            described = worker.do(path, "open_keras", path=path, is_source=False, is_json=False, is_standalone=False)
            ran_in, step = f"Keras {described['keras']} on {ran_in}", "run"
            outputs = _predict(worker, path, batch)
        except JobError as error:
            return Agreement(source_ran_in, ran_in, f"the copy does not {step}: {error.cause}")
    return compare_outputs(Agreement(source_ran_in, ran_in), source.path, first, again, outputs)
