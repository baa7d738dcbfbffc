"""`ckptscope.rewrite`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.formats.rename_map import read_rename_map
from ckptscope.model.progress import Progress, silent
from ckptscope.readers.opening import open_location
from ckptscope.storage.paths import from_user
from ckptscope.writers.rewrite.request import CASTS, Request, parse_pairs, parse_target
from ckptscope.writers.rewrite.result import Rewrite
from ckptscope.writers.rewrite.run import rewrite_artifact
from ckptscope.writers.rewrite.sources import last_saves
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
    average_last: int | None = None,
    average_with: PathLike | Sequence[PathLike] = (),
    use_ema: bool = False,
    take_from: PathLike | None = None,
    overlap: bool = False,
    cast: str | None = None,
    tags: str | Sequence[str] = (),
    fix_separators: bool = False,
    dry_run: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Rewrite]:
    """Writes a changed copy to `output`, in the input's format, and reads it again before it appears.

    `drop` takes `optimizer`, `initializers` and name patterns. `rename` takes `OLD=NEW`, where OLD is a whole key or a
    regular expression, and `device` takes `FROM=TO`; both also take a mapping. With `take_from`, `rename_map` pairs
    that source's keys with the input's. `dry_run` returns the plan, and needs no `output`. A rewrite that would be
    unsafe writes nothing, and its report has an error finding.
    """
    given = from_user(path)
    if output is None and not dry_run:
        raise UsageError(given, "name the output with -o, or see the plan with --dry-run")
    if cpu and device:
        raise UsageError(given, "--cpu removes the pins and --device moves them; choose one")
    if overlap and take_from is None:
        raise UsageError(given, "--overlap needs --take-from")
    if (cast := cast and cast.strip().lower()) not in (None, *CASTS):
        raise UsageError("", f"cannot cast to {cast}; the dtypes are {', '.join(CASTS)}")
    if average_last is not None and average_last < 1:
        raise UsageError("", "--average-last takes a number of saves, 1 or more")
    others = [
        open(other) for other in ([average_with] if isinstance(average_with, str | os.PathLike) else average_with)
    ]
    if average_last:
        artifact, *older = map(open_location, last_saves(given, average_last))
        others += older
    else:
        artifact = open_latest(given) if fix_state else open(given)
    words = [tags] if isinstance(tags, str) else tags
    request = Request(
        drop=(drop,) if isinstance(drop, str) else tuple(drop),
        rename=parse_pairs(rename, "--rename", "OLD=NEW"),
        rename_map={} if rename_map is None else read_rename_map(os.fspath(rename_map)),
        convert_cudnn=convert_cudnn,
        device=parse_pairs(device, "--device", "FROM=TO"),
        cpu=cpu,
        target_tf=None if target_tf is None else parse_target(target_tf),
        fix_state=fix_state,
        average_with=tuple(others),
        use_ema=use_ema,
        take_from=None if take_from is None else open(take_from),
        overlap=overlap,
        cast=cast,
        tags=tuple(tag.strip() for word in words for tag in word.split(",") if tag.strip()),
        fix_separators=fix_separators,
    )
    destination = None if output is None else os.fspath(output)
    analysis = rewrite_artifact(artifact, given, request, destination, dry_run, force, progress)
    return make_report("rewrite", artifact.path, analysis)
