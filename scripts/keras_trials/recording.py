"""What other people's models predict in a release that loads them. One that holds code is never loaded."""

import collections
import os
import time

import ckptscope
from ckptscope.errors import CkptscopeError

from real_keras import NEWEST, RealKeras
from truth import append_row, files_of, read_rows

HAZARDS = {"runs-code", "reads-files", "writes-files", "uses-network"}
ORDER = ["keras-1.2:theano", "keras-1.2", "keras-2.2", "2.15", "2.8", "2.3", "1.15", NEWEST]


def candidates(folder):
    for path in sorted(folder.rglob("*")):
        if path.name == "saved_model.pb":
            yield path.parent
        elif path.is_file() and path.suffix.lower() in (".h5", ".hdf5", ".keras", ".json", ".hdf", ".model"):
            yield path


def releases_for(artifact):
    """Those to try, the writer's first."""
    version = artifact.keras.version or ""
    config = str(artifact.keras.config)
    if version.startswith(("0", "1")) or ("'output_dim'" in config and "'init'" in config):
        # Keras 1 does not store its backend. Only TensorFlow ends a weight's name in :0.
        is_theano = not any(name.endswith(":0") for name in artifact.tensors)
        return ["keras-1.2:theano" if is_theano else "keras-1.2"]
    if version.startswith("3"):
        return [NEWEST]
    if version.startswith(("2.0.", "2.1.", "2.2.")) and "tf" not in version:
        return ["keras-2.2", "2.15", "1.15"]
    return ["2.15", "2.8", "2.3", "1.15"]


def describe(folder, path):
    """A row, and the releases that may load it. None for a file that is no Keras model."""
    try:
        artifact = ckptscope.open(path)
        if not (artifact.keras and artifact.keras.config and artifact.tensors):
            return None
        row = {"path": str(path.relative_to(folder)), "producer": artifact.keras.version}
        if artifact.format.keras == "json":
            row["weights"] = os.path.relpath(artifact.location.files[1].path, folder)
        if HAZARDS & {finding.code for finding in ckptscope.audit(path).findings}:
            return dict(row, error="holds code"), []
        return row, releases_for(artifact)
    except CkptscopeError:
        return None


def record(folder, deadline):
    """Adds a row for each model that has none. Returns whether it got through them all."""
    recorded, waiting = {row["path"] for row in read_rows(folder)}, []
    for path in candidates(folder):
        found = str(path.relative_to(folder)) not in recorded and describe(folder, path)
        if found and found[1]:
            waiting.append(found)
        elif found:
            append_row(folder, found[0])
    for release in ORDER:
        due = [(row, releases) for row, releases in waiting if releases[:1] == [release]]
        if not due:
            continue
        with RealKeras(release) as keras:
            for row, releases in due:
                if time.monotonic() > deadline:
                    return False
                answer = keras.ask(compile=False, **files_of(folder, row))
                releases.pop(0)
                if "outputs" in answer:
                    releases.clear()
                    row.pop("error", None)
                    row.update(answer, recorded_in=release)
                else:
                    row.setdefault("error", answer["error"])
                if not releases:
                    append_row(folder, row)
    counts = collections.Counter(row.get("error", "recorded")[:90] for row in read_rows(folder))
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    return True
