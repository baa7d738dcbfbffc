"""A SavedModel's folder, a graph's file, and the files that lie in a model's folder without being a part of it."""

from __future__ import annotations

import os
from pathlib import Path

from ckptscope.findings import codes
from ckptscope.model.finding import Finding
from ckptscope.readers import members
from ckptscope.storage import paths
from ckptscope.storage.files import File, listing
from ckptscope.storage.output import STAGING_PREFIX
from ckptscope.writers.contents import Contents
from ckptscope.writers.formats.bundle import write_bundle
from ckptscope.writers.meter import Meter


def write_file(contents: Contents, path: Path, meter: Meter) -> None:
    meter.write(path, contents.bytes_of(contents.artifact.location.files[0]))


def write_saved_model(contents: Contents, folder: Path, meter: Meter) -> None:
    artifact, home = contents.artifact, contents.artifact.location.folder
    (folder / "variables").mkdir(parents=True)
    if os.path.isdir(os.path.join(home, "assets")):
        (folder / "assets").mkdir()
    if contents.writes_bundle and artifact.bundle_header:
        write_bundle(contents, folder / "variables" / "variables", meter)
    for file in [*(part.file for part in contents.copied_parts()), *contents.others]:
        name = paths.relative(file.path, home)
        if file.path == artifact.path:
            # Whatever the file was called, TensorFlow looks for this name.
            name = "saved_model.pbtxt" if artifact.graphs[0].file.is_text else "saved_model.pb"
        if not (contents.writes_bundle and name.startswith("variables/variables.")):
            meter.write(folder / name, contents.bytes_of(file))


def keep_other_files(contents: Contents) -> list[Finding]:
    """Adds what else lies in a model's folder, such as a licence or `tfhub_module.pb`, and tells what stays behind."""
    artifact = contents.artifact
    if not artifact.format.is_folder or artifact.location.folder != artifact.path:
        return []
    if not members.is_listable(artifact.path):
        # A SavedModel's graph names its assets. Keras finds its own by listing the folder.
        is_doubtful = artifact.format.keras and not any(part.purpose == "asset" for part in artifact.parts)
        return [codes.FOLDER_NOT_LISTED([artifact.path], severity="warning" if is_doubtful else "note")]
    own = {file.path for file in (*artifact.location.files, *(part.file for part in artifact.parts))}
    pending, skipped = [artifact.path], []
    for folder in pending:
        for name, entry in listing(folder).items():
            if (path := paths.join(folder, name)) in own or name.startswith(STAGING_PREFIX):
                continue
            if entry.is_link or name == ".git":
                skipped += [] if any(other.startswith(paths.join(path, "")) for other in own) else [path]
            elif entry.is_folder:
                pending.append(path)
            else:
                contents.others.append(File(path, entry.size))
    return [codes.FILES_LEFT_OUT(skipped)] if skipped else []
