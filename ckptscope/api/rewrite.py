"""`ckptscope.rewrite`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.formats.rename_map import read_rename_map
from ckptscope.model.progress import Progress, silent
from ckptscope.writers.rewrite.request import Request, parse_pairs, parse_target
from ckptscope.writers.rewrite.result import Rewrite
from ckptscope.writers.rewrite.run import rewrite_artifact
from ckptscope.writers.rewrite.steps.state import open_latest


def rewrite(
    path: PathLike,
    output: PathLike | None = None,
    *,
    drop: str | Sequence[str] = (),
    rename: str | Sequence[str] | Mapping[str, str] = (),
    rename_map: PathLike | None = None,
    convert_cudnn: bool = False,
    cpu: bool = False,
    device: str | Sequence[str] | Mapping[str, str] = (),
    target_tf: str | None = None,
    fix_state: bool = False,
    dry_run: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Rewrite]:
    """Writes a changed copy to `output`, in the input's format, and reads it again before it appears.

    `drop` takes `optimizer`, `initializers` and name patterns. `rename` takes `OLD=NEW`, where OLD is a whole key or a
    regular expression, and `device` takes `FROM=TO`; both also take a mapping. `dry_run` returns the plan, and needs no
    `output`. A rewrite that would be unsafe writes nothing, and its report has an error finding.
    """
    given = os.fspath(path)
    if output is None and not dry_run:
        raise UsageError(given, "name the output with -o, or see the plan with --dry-run")
    if cpu and device:
        raise UsageError(given, "--cpu removes the pins and --device moves them; choose one")
    request = Request(
        drop=(drop,) if isinstance(drop, str) else tuple(drop),
        rename=parse_pairs(rename, "--rename", "OLD=NEW"),
        rename_map={} if rename_map is None else read_rename_map(os.fspath(rename_map)),
        convert_cudnn=convert_cudnn,
        device=parse_pairs(device, "--device", "FROM=TO"),
        cpu=cpu,
        target_tf=None if target_tf is None else parse_target(target_tf),
        fix_state=fix_state,
    )
    artifact = open_latest(given) if fix_state else open(given)
    destination = None if output is None else os.fspath(output)
    analysis = rewrite_artifact(artifact, given, request, destination, dry_run, force, progress)
    return make_report("rewrite", artifact.path, analysis)
