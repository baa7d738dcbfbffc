"""The artifact is sound, and the program named it in a way that TensorFlow does not take."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ckptscope.analyzers.compat.keras_format import FIRST_WITH_POSITIONAL_WEIGHTS
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.keras_release import converted
from ckptscope.diagnosis.loading import load_code, load_lines
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.formats import state_file
from ckptscope.model import wording
from ckptscope.model.output_names import split_ending
from ckptscope.readers import members
from ckptscope.storage import paths

NOT_THERE = ("nothing-there", "is-a-folder", "no-saved-model")
_MISREAD = ("not-a-checkpoint", "not-hdf5", "keras-3-format", "not-a-zip")


def _why_not(case: Case) -> str:
    used, held = case.used, case.artifact.format
    name = paths.basename(used)
    if held.is_checkpoint and (members.MEMBER_SUFFIX.search(name) or name == state_file.NAME):
        return f"{name} is one of a checkpoint's files. TensorFlow wants the prefix that they share, which is no file."
    if os.path.isdir(used):
        return f"{used} is the folder that holds it." if held.path_is != "folder" else "It wants that very folder."
    if held.is_saved_model and os.path.isfile(used):
        return f"{name} is one file of a SavedModel, and the loader wants the whole folder."
    if name + "-" == case.artifact.location.series[0]:
        return "The step is a part of the prefix."
    if used.lower() == case.path.lower():
        return "The two differ in letter case, which matters on Linux."
    return f"Nothing is at {used}. A relative path counts from the working directory of the program."


def wrong_path(case: Case) -> Iterator[Explanation]:
    error = case.error
    # TensorFlow reads an .index file as an empty checkpoint of the old format.
    is_about_path = error.has(*NOT_THERE, *_MISREAD) or bool(error.values("missing-key", "path"))
    if is_about_path and not case.is_path_exact:
        headline = f"The program gave the path {case.used}, and the loader wants {case.path}."
        yield Explanation(codes.WRONG_PATH, headline, (_why_not(case),), load_code(case), subjects=(case.path,))


def pattern_in_path(case: Case) -> Iterator[Explanation]:
    if case.error.has("nothing-there") and "[" in case.path and case.artifact.format.store in ("bundle", "table"):
        output = wording.output_beside(case.path, "copy").replace("[", "_").replace("]", "")
        yield Explanation(
            codes.PATTERN_IN_PATH,
            "TensorFlow takes the brackets in this path for a pattern, and so finds no files.",
            (f"{case.path} is whole. Renaming its folder or its files helps too.",),
            wording.command("rewrite", case.path, "-o", output),
            then=load_code(case, output),
            subjects=(case.path,),
        )


def found_from_here(case: Case) -> Iterator[Explanation]:
    """The last resort for a message about a path that is right."""
    if case.error.has(*NOT_THERE) and not paths.is_url(case.path):
        whole = os.path.abspath(case.path)
        yield Explanation(
            codes.WRONG_PATH,
            f"The program did not find {case.path}, though it is there and whole.",
            ("It ran in another working directory or on another machine, or before the file was written.",),
            load_code(case, whole),
            subjects=(case.path,),
        )
    elif case.error.has("not-a-checkpoint") and case.artifact.format.is_checkpoint:
        yield Explanation(
            codes.WRONG_PATH,
            f"The program gave a file or a folder, and TensorFlow wants the prefix {case.path}.",
            (),
            load_code(case),
            subjects=(case.path,),
        )


def state_problem(case: Case) -> Explanation | None:
    """Why `tf.train.latest_checkpoint` gets nothing from the checkpoint's folder."""
    if case.folder is None:
        return None
    fix = load_code(case)
    if cause := case.audit_found(codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE):
        return Explanation(cause.code, cause.headline, (cause.detail,), cause.fix, subjects=cause.subjects)
    if any(file.name == state_file.NAME for file in case.folder.state_files):
        return None
    renamed = [file.name for file in case.folder.state_files]
    return Explanation(
        codes.NO_STATE_FILE,
        f"{case.folder.path or os.curdir} has no file named checkpoint, so tf.train.latest_checkpoint returns None.",
        (f"The state file is there as {renamed[0]}, a name that browsers and editors give it.",) if renamed else (),
        fix,
        subjects=(case.folder.path, *renamed),
    )


def got_none(case: Case) -> Iterator[Explanation]:
    error = case.error
    if not case.artifact.format.is_checkpoint:
        return
    problem = state_problem(case)
    is_by_state = error.has("got-none") or (error.has("nothing-there") and "latest_checkpoint" in error.calls)
    is_stale = problem is not None and problem.code != codes.NO_STATE_FILE
    if problem and (is_by_state or (is_stale and error.has("nothing-there"))):
        yield Explanation(problem.code, problem.headline, problem.evidence, load_code(case), subjects=problem.subjects)
    elif is_by_state:
        folder = case.artifact.location.folder or os.curdir
        yield Explanation(
            codes.WRONG_PATH,
            "tf.train.latest_checkpoint returned None, so it was not given this checkpoint's folder.",
            (f"It takes a folder, never a prefix or a file. For {folder} it returns {case.path}.",),
            load_code(case),
            subjects=(case.path,),
        )


def no_meta_file(case: Case) -> Iterator[Explanation]:
    asked = case.error.details("no-meta-file").get("path", "")
    if not case.artifact.format.is_checkpoint or not (
        asked.endswith(".meta") or "import_meta_graph" in case.error.calls
    ):
        return
    if not case.error.has("no-meta-file"):
        return
    if case.artifact.graph:
        headline = f"The program asked for {asked}, and the graph is in {case.path}.meta."
        yield Explanation(codes.WRONG_PATH, headline, (), load_code(case), subjects=(case.path,))
        return
    reason = "An object-based checkpoint never has one." if case.saved.graph else "It was not saved, or not copied."
    lines = load_lines(case)
    yield Explanation(
        codes.NO_GRAPH,
        f"{case.path} has no .meta file, so it holds values and no graph.",
        (f"{reason} Only the code that built the model, or another .meta of the same run, has the graph.",),
        case.code("# after your code has built the model", *lines),
        subjects=(case.path,),
    )


def misleading_name(case: Case) -> Iterator[Explanation]:
    """Keras picks its reader by the end of the name."""
    keras, held, error = case.artifact.keras, case.artifact.format, case.error
    symptoms = ("not-a-zip", "not-hdf5", "keras-3-format", "variable-count", "layer-count", "no-layer-list")
    if keras is None or held.keras not in ("hdf5", "zip") or not error.has(*symptoms, "no-saved-model"):
        return
    stem, ending = split_ending(case.path)
    right = ".keras" if held.keras == "zip" else ".weights.h5" if keras.layout == "positional" else ".h5"
    # Before 2.13, any HDF5 file is read as the legacy format, whatever its name.
    is_lenient = (
        right == ".h5"
        and error.has("variable-count", "layer-count")
        and (ending != ".weights.h5" or case.releases[-1] < FIRST_WITH_POSITIONAL_WEIGHTS)
    )
    is_too_new = right != ".h5" and case.releases[-1] < FIRST_WITH_POSITIONAL_WEIGHTS
    if ending.replace(".hdf5", ".h5") == right or is_lenient or is_too_new:
        return
    if not os.path.exists(case.used) and not paths.is_url(case.used):
        return
    form = {".keras": "a .keras archive", ".h5": "in the legacy HDF5 format", ".weights.h5": "a .weights.h5 file"}[
        right
    ]
    output = f"{stem}-renamed{right}"
    found = Explanation(
        codes.MISLEADING_EXTENSION,
        f"{case.path} is {form}, and its name makes Keras pick another reader.",
        (f"The name must end in {right}{', and not in .weights.h5' if ending == '.weights.h5' else ''}.",),
        wording.command("rewrite", case.path, "-o", output),
        then=load_code(case, output),
        subjects=(case.path,),
    )
    is_across = case.is_keras_model and case.generation not in (None, case.written_by)
    yield (is_across and converted(case, found, case.likely_release)) or found
