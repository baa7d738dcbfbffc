"""`ckptscope.convert`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.environments import chosen_python
from ckptscope.live.keras_agreement import compare_keras_models
from ckptscope.model.progress import Progress, silent
from ckptscope.releases import FIRST_TENSORFLOW_WITH_KERAS_3
from ckptscope.storage import paths
from ckptscope.writers.convert.keras_model import convert_keras
from ckptscope.writers.convert.keras_target import HDF5_ENDINGS, keras_target
from ckptscope.writers.convert.result import Conversion
from ckptscope.writers.destination import input_paths, model_output
from ckptscope.writers.rewrite.request import parse_pairs, parse_target

FORMS = ("keras3", "keras2")


def convert(
    path: PathLike,
    output: PathLike | None = None,
    *,
    to: str | None = None,
    target_tf: str | None = None,
    weights: PathLike | None = None,
    custom: str | Sequence[str] | Mapping[str, str] = (),
    input_shape: str | None = None,
    live: bool = False,
    live_tf: str | None = None,
    python: PathLike | None = None,
    inputs: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dry_run: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Conversion]:
    """Writes the same model for another Keras, and reads it again before it appears.

    `to` is `keras3` or `keras2`; by default the output's name and `target_tf` decide. `custom` takes `LAYER=CLASS` or a
    mapping. `live` runs source and copy, and publishes only if they agree. `dry_run` needs no `output`. A model that
    has no exact form writes nothing, and its report has an error finding.
    """
    given = None if output is None else paths.from_user(output)
    if given is None and not dry_run:
        raise UsageError(paths.from_user(path), "name the output with -o, or see the plan with --dry-run")
    release = None if target_tf is None else parse_target(target_tf)
    is_for_keras_2 = (
        release < FIRST_TENSORFLOW_WITH_KERAS_3 if release else (given or "").lower().endswith(HDF5_ENDINGS)
    )
    if (form := (to or ("keras2" if is_for_keras_2 else "keras3")).strip().lower()) not in FORMS:
        raise UsageError("", f"--to takes {', '.join(FORMS)}, not {to}")
    target = keras_target(form, release, given, dict(parse_pairs(custom, "--custom", "LAYER=CLASS")), input_shape)
    artifact, destination, compare = open(path, weights=weights), None, None
    if given is not None:
        kind, name = ("keras_h5", "model.h5") if target.is_hdf5 else ("keras_zip", "model.keras")
        destination = model_output(given, kind, input_paths(artifact), force, name=name)
        if not destination.path.endswith(HDF5_ENDINGS if target.is_hdf5 else ".keras"):
            raise UsageError(given, f"Keras tells the format by the name; end it in {name.removeprefix('model')}")
    if live or live_tf:
        compare = partial(
            compare_keras_models,
            artifact,
            generation=3 if form == "keras3" else 2,
            target_tf=target_tf,
            inputs=None if inputs is None else paths.from_user(inputs),
            python=chosen_python(python, live_tf, live),
            timeout=timeout,
        )
    analysis = convert_keras(artifact, target, destination, progress, compare, dry_run)
    return make_report("convert", artifact.path, analysis)
