"""What stops TensorFlow's and Keras's own loaders at a path or a container that our readers get past."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.fix import PythonCode, ShellCommand
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import output_beside
from ckptscope.storage import paths

_SHARD_NUMBER = re.compile(r"_\d{5}\.weights\.h5$")
_JOINED_DTYPES = (
    "float32", "float64", "bfloat16", "complex64", "complex128", "bool", "uint8", "int8", "int16", "int32", "int64",
    "qint8", "quint8", "qint32",
)  # fmt: skip
_GRAPH_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")


def obstacles(artifact: Artifact) -> list[Finding]:
    """Warnings, each of which holds for every release and for `load_weights` too."""
    checks = (_brackets, _graph_name, _zip_members, _folder_name, _shard_names, _separators)
    return [finding for check in checks for finding in check(artifact)]


def can_join(tensor: Tensor) -> bool:
    """Whether TensorFlow reads it whole. It copies the slices of a partitioned variable only for some dtypes."""
    return len(tensor.pieces) < 2 or tensor.dtype in _JOINED_DTYPES or tensor.pieces[0].crc is None


def _brackets(artifact: Artifact) -> Iterator[Finding]:
    has_checkpoint = any(part.purpose in ("index", "table") for part in artifact.parts)
    if has_checkpoint and "[" in artifact.path and not paths.is_url(artifact.path):
        yield codes.PATTERN_IN_PATH([artifact.path])


def _graph_name(artifact: Artifact) -> Iterator[Finding]:
    if artifact.format.is_saved_model and (file := artifact.location.files[0]).name not in _GRAPH_NAMES:
        is_text = bool(artifact.graphs) and artifact.graphs[0].file.is_text
        wanted = paths.join(artifact.location.folder, _GRAPH_NAMES[is_text])
        message = f"TensorFlow looks only for {paths.basename(wanted)} in a SavedModel, and here it is {file.name}."
        yield codes.UNLOADABLE_LAYOUT.saying(message, [file.path], ShellCommand("mv", "--", file.path, wanted))


def _zip_members(artifact: Artifact) -> Iterator[Finding]:
    if artifact.format.keras != "zip":
        return
    from ckptscope.readers.keras_zip import WEIGHTS, weights_member
    from ckptscope.storage.zip_archive import surviving_members

    try:
        weights = weights_member(surviving_members(artifact.location.files[0])[0])
    except CkptscopeError:
        return
    if weights and (home := weights.name.removesuffix(WEIGHTS)):
        fix = PythonCode(
            "import zipfile",
            f"with zipfile.ZipFile({artifact.path!r}) as old, "
            f"zipfile.ZipFile({output_beside(artifact.path, 'flat')!r}, 'x') as new:",
            "    for name in old.namelist():",
            f"        if name.startswith({home!r}) and not name.endswith('/'):",
            f"            new.writestr(name[{len(home)}:], old.read(name))",
        )
        message = f"Keras looks for config.json at the top of the zip, and here every member lies under {home}."
        yield codes.UNLOADABLE_LAYOUT.saying(message.replace("/.", "/ instead."), [artifact.path], fix)


def _folder_name(artifact: Artifact) -> Iterator[Finding]:
    if artifact.format.keras == "folder" and (path := artifact.path.rstrip("/")).endswith(".keras"):
        message = "Keras opens whatever ends in .keras as a zip file, and this is a folder."
        fix = ShellCommand("mv", "--", path, path.removesuffix(".keras") + "-unzipped")
        yield codes.UNLOADABLE_LAYOUT.saying(message, [path], fix)


def _shard_names(artifact: Artifact) -> Iterator[Finding]:
    if artifact.format.keras != "shards":
        return
    stems = {_SHARD_NUMBER.sub("", file.name) for file in artifact.location.files[1:]}
    if len(stems) == 1 and (wanted := f"{stems.pop()}.weights.json") != artifact.location.name:
        message = f"Keras finds the first shard by the name of the list, which must therefore be {wanted}."
        fix = ShellCommand("mv", "--", artifact.path, paths.join(artifact.location.folder, wanted))
        yield codes.UNLOADABLE_LAYOUT.saying(message, [artifact.path], fix)


def _separators(artifact: Artifact) -> Iterator[Finding]:
    keras = artifact.keras
    if keras and keras.layout == "positional" and (odd := [x.group for x in keras.layers if "\\" in x.group]):
        yield codes.WINDOWS_SEPARATORS(odd, _with_slashes(artifact))


def _with_slashes(artifact: Artifact) -> str:
    from ckptscope.keras.advice import convert_command
    from ckptscope.releases import Keras, Release

    fix = convert_command(artifact, Keras(Release(2, 15)))
    return fix or "Load it on Windows, and save it as .h5, or with Keras 3."
