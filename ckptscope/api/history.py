"""`ckptscope.history`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.history.folder import find_training
from ckptscope.analyzers.history.result import History, ScalarRow
from ckptscope.analyzers.history.survey import tell_history
from ckptscope.api.open import PathLike
from ckptscope.api.result import Report, make_report
from ckptscope.model.progress import Progress, silent
from ckptscope.render.as_csv import csv_bytes
from ckptscope.storage import paths
from ckptscope.storage.output import Output


def history(
    path: PathLike,
    *,
    tag: str | Sequence[str] = (),
    quick: bool = False,
    csv: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Report[History]:
    """Tells what happened during training, from the checkpoints and event files in a folder and its subfolders.

    `tag` keeps the scalars whose name holds it or fits it as a wildcard pattern. `quick` reads no weights, and so
    finds neither NaN nor movement. `csv` names a file for every logged point; `force` lets it replace one.
    """
    folder = find_training(paths.from_user(path))
    output = None if csv is None else Output(csv, folder.file_paths, force)
    analysis = tell_history(folder, [tag] if isinstance(tag, str) else tag, quick, progress)
    if output:
        output.write(csv_bytes(ScalarRow._fields, analysis.result.scalars_rows()))
    return make_report("history", folder.path, analysis)
