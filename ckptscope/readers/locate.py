"""From whatever path the user has to the one artifact that it means."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from ckptscope.errors import AccessError, CkptscopeError, PathError, UnsupportedError, UsageError
from ckptscope.findings import codes
from ckptscope.formats import impostors, signatures, state_file, v1
from ckptscope.formats.sniff import Content
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.fix import ShellCommand
from ckptscope.model.location import Location
from ckptscope.readers import members, registry
from ckptscope.readers.discover import Folder, discover, leftovers_in
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file, listed_file, listing, stat

_WEIGHTS_SHARD = re.compile(r"_\d{5}\.weights\.h5$")
_MOST_LISTED = 8
_PYTORCH_TO_SAFETENSORS = (
    'import sys, torch, safetensors.torch as st; w = torch.load(sys.argv[1], "cpu", weights_only=True); '
    'w = next((w[k] for k in ("state_dict", "model_state_dict", "model") if k in w), w); '
    "st.save_file({k: v.contiguous().clone() for k, v in w.items()}, sys.argv[2])"
)


def locate(path: str, weights: str | None = None) -> Location:
    """`weights` is the HDF5 file that goes with the Keras config at `path`."""
    if not path:
        raise PathError("", "the path is empty")
    if weights is not None:
        return _with_weights(locate(path), weights)
    # Keras Tuner's prefix is `checkpoint`, which is also the state file's name.
    if _has_index(path) and (location := members.bundle_at(path)):
        return location
    if not members.is_listable(path):
        return _from_web(path)
    entry = stat(path)
    if entry is None:
        return _from_absent(path)
    return _from_folder(path) if entry.is_folder else _from_file(listed_file(path, entry))


def _with_weights(config: Location, path: str) -> Location:
    if config.format is not registry.KERAS_JSON:
        cause = f"is {config.format.description}; only the file from model.to_json() takes separate weights"
        raise UsageError(config.path, cause)
    weights = locate(path)
    if weights.format is not registry.KERAS_H5:
        raise UsageError(weights.path, f"is {weights.format.description}; the weights must be one HDF5 file")
    return replace(config, files=(config.files[0], *weights.files))


def _has_index(path: str) -> bool:
    try:
        return not paths.is_top(path) and find_file(paths.with_suffix(path, ".index")) is not None
    except AccessError as error:
        # This is the first request, and its failure is that of the path that was given.
        error.file = error.file.replace(paths.redact(paths.with_suffix(path, ".index")), paths.redact(path))
        raise


def _from_web(url: str) -> Location:
    """A server answers the address of a folder or a prefix with a page, with "not found" or with a refusal."""
    if file := find_file(url):
        return _from_file(file)
    if whole := members.saved_model_at(url) or members.keras_dir_at(url):
        return whole
    if not paths.is_top(url) and (location := members.checkpoint_at(_prefix_of(url))):
        return location
    folder = discover(url)
    if folder.state_files:
        return _choose(folder, folder.state_files[0])
    if stat(url) is None:
        raise PathError(paths.redact(url), "no such file or checkpoint on the server")
    cause = "is a web page, not a model file or a folder with a saved_model.pb or a state file; use a direct link"
    raise PathError(paths.redact(url), cause, code=codes.HTML_PAGE)


def _prefix_of(path: str) -> str:
    return paths.join(paths.parent(path), members.MEMBER_SUFFIX.sub("", paths.basename(path)))


def _noting(location: Location, *findings: Finding) -> Location:
    return replace(location, findings=(*findings, *location.findings))


def _newest(candidates: list[Location], given: str) -> Location:
    newest = max(candidates, key=lambda location: location.series[1] or 0)
    which = "the only one" if len(candidates) == 1 else f"the newest of {len(candidates):,}"
    return _noting(newest, codes.NEWEST_TAKEN([newest.path], given=given, which=which))


def _owner_of_member(file: File) -> Location | None:
    """The artifact of several files that this one belongs to by its name."""
    folder, name = paths.parent(file.path), file.name
    if name in members.SAVED_MODEL_FILES:
        return members.saved_model_at(folder)
    if name in members.KERAS_FILES:
        return members.keras_dir_at(folder)
    if suffix := members.MEMBER_SUFFIX.search(name):
        prefix = paths.join(folder, name[: suffix.start()])
        found = _enclosing_saved_model(folder) or members.checkpoint_at(prefix)
        return found if found and any(member.name == name for member in found.files) else None
    if _WEIGHTS_SHARD.search(name):
        shard_list = find_file(paths.join(folder, _WEIGHTS_SHARD.sub(".weights.json", name)))
        return shard_list and members.led_by(shard_list, registry.identify(shard_list))
    return members.v1_at(file.path) if v1.SHARD_SUFFIX.search(name) else None


def _enclosing_saved_model(folder: str) -> Location | None:
    return members.saved_model_at(paths.parent(folder)) if paths.basename(folder) == "variables" else None


def _from_file(file: File) -> Location:
    owner = _owner_of_member(file)
    if owner and not (file.name.endswith(".index") and len(owner.files) == 1):
        return owner
    content = registry.identify(file)
    if owner and content is registry.BUNDLE:
        return owner
    if content is Content.STATE or (content is None and file.name == state_file.NAME):
        return _choose(discover(paths.parent(file.path)), file)
    if location := (content is registry.V1_CHECKPOINT and members.v1_at(file.path)) or members.led_by(file, content):
        return location
    if signatures.is_pytorch(file.head(impostors.HEAD_BYTES)):
        raise _pytorch_pickle(file.path)
    if content is Content.OTHER_ZIP:
        cause = "is a zip archive, not a .keras file; unpack it, or name a member: zip://MEMBER::ARCHIVE"
    elif content is Content.DATA_SET:
        cause = "is a TFRecord data set, not a model or an event file"
    elif re.search(r"\.data-\d+-of-\d+", file.name):
        cause = "is named like a data shard that was renamed; it must end in .data-00000-of-0000N, beside its .index"
    else:
        cause = "is not a TensorFlow or Keras model file, or its first bytes are destroyed"
    raise impostors.explain(file, UnsupportedError(file.path, cause, code=codes.UNKNOWN_FORMAT))


def _pytorch_pickle(path: str) -> UnsupportedError:
    line = ShellCommand("python", "-c", _PYTORCH_TO_SAFETENSORS, path, f"{os.path.splitext(path)[0]}.safetensors")
    cause = f"is a PyTorch pickle, which is never unpickled. Turn it into safetensors, which can be read, with: {line}"
    return UnsupportedError(path, cause, code=codes.FOREIGN_FORMAT)


def _from_folder(path: str) -> Location:
    whole = members.saved_model_at(path) or members.keras_dir_at(path) or _enclosing_saved_model(path)
    if whole:
        return whole
    folder = discover(path)
    states = sorted(folder.state_files, key=lambda file: file.name != state_file.NAME)
    return _choose(folder, states[0] if states else None)


def _choose(folder: Folder, state: File | None) -> Location:
    """The checkpoint that the state file means, else the newest of one series, else the only artifact."""
    findings: tuple[Finding, ...] = ()
    if state:
        from ckptscope.readers.state import follow_state

        followed = follow_state(state, folder)
        findings = followed.findings
        if followed.location:
            return _noting(followed.location, *findings, *_overtaken(followed.location, folder))
    checkpoints = folder.checkpoints
    # An export beside a model does not make the folder ambiguous.
    native = [location for location in folder.locations if not (location.format.is_port or location.format.is_log)]
    models = [location for location in native if location.format.holds_variables]
    if len({location.series[0] for location in checkpoints}) == 1 and (state or len(models) == len(checkpoints)):
        newest = _newest(checkpoints, folder.path) if len(checkpoints) > 1 else checkpoints[0]
        return _noting(replace(newest, is_named_by_folder=True), *findings)
    candidates = native or [location for location in folder.locations if not location.format.is_log]
    if not native and (versions := _versions(folder)):
        return _newest(versions, folder.path)
    if len(candidates := candidates or folder.locations) == 1:
        return _noting(candidates[0], *findings)
    raise _no_single_artifact(folder, candidates, findings)


def _overtaken(named: Location, folder: Folder) -> list[Finding]:
    series, step = named.series
    newer = [c for c in folder.checkpoints if c.series[0] == series and (c.series[1] or 0) > (step or 0)]
    if not newer:
        return []
    return [codes.NEWER_CHECKPOINT([newer[-1].path], name=named.name, newer=newer[-1].name)]


def _versions(folder: Folder) -> list[Location]:
    """The SavedModels in numbered subfolders, as TensorFlow Serving and Estimators keep them."""
    numbered = [path for path in folder.subfolders if paths.basename(path).isdecimal()]
    return [location for path in numbered if (location := members.saved_model_at(path))]


def _no_single_artifact(folder: Folder, candidates: list[Location], findings: tuple[Finding, ...]) -> CkptscopeError:
    scan = wording.command("scan", folder.path)
    if candidates:
        names = wording.listed((paths.basename(location.path) for location in candidates), _MOST_LISTED)
        cause = f"holds {len(candidates):,} artifacts: {names}. Name one, or see them all with: {scan}"
        return PathError(folder.path, cause, code=codes.AMBIGUOUS_PATH)
    if folder.leftovers:
        return _interrupted(folder.path, folder.leftovers)
    if findings:
        return PathError(folder.path, f"holds no checkpoint. {findings[-1].message}", code=findings[-1].code)
    if folder.subfolders:
        names = wording.listed(map(paths.basename, folder.subfolders), _MOST_LISTED)
        return PathError(folder.path, f"holds no model file itself. Name a subfolder ({names}), or search with: {scan}")
    return PathError(folder.path, "holds no TensorFlow or Keras model file" if folder.others else "is an empty folder")


def _interrupted(path: str, leftovers: list[File]) -> PathError:
    cause = f"the save was interrupted, and left only temporary files such as {leftovers[0].path}"
    return PathError(path, cause, code=codes.INTERRUPTED_SAVE)


def _from_absent(path: str) -> Location:
    folder, name = paths.parent(path), paths.basename(path)
    if paths.is_top(path):
        raise PathError(path, "no such bucket")
    prefix = _prefix_of(path)
    if location := members.checkpoint_at(prefix):
        return location
    stem = paths.basename(prefix)
    entries = listing(folder)
    if any(other.startswith(stem + "-") for other in entries):
        series = [location for location in discover(folder).checkpoints if location.series[0] == stem + "-"]
        if series:
            return _newest(series, path)
    if leftovers := leftovers_in(folder, {n: e for n, e in entries.items() if n.startswith((stem + "_", stem + "."))}):
        raise _interrupted(path, leftovers)
    if stem + ".meta" in entries:
        raise PathError(path, f"has no .index and no .data file; only the graph {stem}.meta is there")
    if not entries and stat(folder) is None:
        raise PathError(path, f"no such file or folder: {folder} does not exist")
    close = wording.nearest(name, dict.fromkeys(members.MEMBER_SUFFIX.sub("", other) for other in entries))
    hint = f"; did you mean {' or '.join(paths.join(folder, other) for other in close)}?" if close else ""
    raise PathError(path, f"no such file, folder or checkpoint{hint}")
