"""The program's Keras cannot rebuild the model from its config."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker, verdict
from ckptscope.diagnosis.case import OLDEST_LIKELY, Case
from ckptscope.diagnosis.causes import user_code
from ckptscope.diagnosis.loading import load_code, signature_name
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.fix import ShellCommand
from ckptscope.model.output_names import split_ending
from ckptscope.releases import FIRST_TENSORFLOW_WITH_KERAS_3, KERAS_3, Keras, Release, all_kerases, keras_of_tensorflow

_OF_THE_USER = (codes.CUSTOM_OBJECT, codes.LAMBDA_BYTECODE)
_MOST_EVIDENCE = 3
UPGRADE_KERAS = ShellCommand("pip", "install", "--upgrade", "keras")


def _is_named(blocker: Blocker, case: Case) -> bool:
    """The message often prints a whole config, so only the name that it complains of counts."""
    told = {name.rpartition(">")[2] for name in case.error.values("keras-config", "name")}
    return (blocker.attribute or blocker.op or "").rpartition(">")[2] in told


def _consumer(case: Case) -> tuple[Release, list[Blocker]]:
    """The release to aim a fix at, and what blocks the load there.

    Of the releases that the traceback allows, those that would print this message are kept. A copy for the oldest of
    them suits the others too, and one for Keras 3 suits every Keras 3.
    """

    def blockers_in(release: Release) -> list[Blocker]:
        keras = Keras(release) if case.error.has_tf_keras else keras_of_tensorflow(release)
        return [blocker for blocker in case.release_check.of_keras(keras) if blocker.answer == "no"]

    by_release = {release: blockers_in(release) for release in case.releases}
    fitting = [release for release, found in by_release.items() if any(_is_named(one, case) for one in found)]
    fitting = fitting or [release for release, found in by_release.items() if found] or list(by_release)
    # The user's own class is unknown to every release, so it is no sign of an old one.
    plain = [release for release in fitting if all(one.code in _OF_THE_USER for one in by_release[release])]
    fitting = plain if plain and any(_is_named(one, case) for one in by_release[plain[0]]) else fitting
    if fitting[-1] >= FIRST_TENSORFLOW_WITH_KERAS_3 and case.generation != 2:
        release = fitting[-1]
    else:
        release = next((one for one in fitting if one >= OLDEST_LIKELY), fitting[-1])
    return release, sorted(by_release[release], key=lambda blocker: not _is_named(blocker, case))


def converted(case: Case, found: Explanation, release: Release, *, is_whole: bool = False) -> Explanation | None:
    """`found` with the conversion for that release as its fix, unless `convert` would refuse."""
    stem = split_ending(wording.output_beside(case.path, "converted"))[0]
    if release >= FIRST_TENSORFLOW_WITH_KERAS_3 and not case.error.has_tf_keras:
        output, flags = stem + ".keras", []
    else:
        output = stem + ".h5"
        flags = ["--target-tf", str(release)] if release < Release(2, 15) else []
    command = wording.command("convert", case.path, *flags, "-o", output)
    if not case.rehearse(command):
        return None
    if "load_weights" in case.error.calls and "model_from_json" not in case.error.calls and not is_whole:
        return replace(found, fix=command, then=case.code(f"model.load_weights({output!r})"))
    return replace(found, fix=command, then=user_code.load_with_own(case, output, is_converted=True))


def _without_conversion(case: Case, found: Explanation, release: Release) -> Explanation:
    if release >= FIRST_TENSORFLOW_WITH_KERAS_3 and case.written_by != 3:
        if case.artifact.format.is_saved_model and (endpoint := signature_name(case)):
            fix = case.code(f"model = keras.layers.TFSMLayer({case.path!r}, call_endpoint={endpoint!r})")
            return replace(found, fix=fix, evidence=(*found.evidence, "TFSMLayer runs it, without its layers."))
        fix = user_code.load_with_own(case, case.path, keras="import tf_keras as keras  # pip install tf_keras")
        return replace(found, fix=fix)
    return replace(
        found, fix=f"Install the Keras that wrote it. For the details: {wording.command('compat', case.path)}"
    )


def _headline(case: Case, release: Release) -> str:
    version = case.artifact.keras.version if case.artifact.keras else None
    writer = f"Keras {version or case.written_by}"
    if release >= FIRST_TENSORFLOW_WITH_KERAS_3 and not case.error.has_tf_keras:
        reader = "Keras 3"
    else:
        reader = "Keras 2" if case.written_by != 2 else "another release of Keras 2"
    if case.generation is None:
        return f"{writer} wrote {case.path}, and {reader} cannot load it as it is."
    if case.generation == case.written_by and not case.error.has("keras-config") and len(case.releases) > 1:
        return f"{writer} wrote {case.path}, and the program probably has {reader}, which cannot load it as it is."
    return f"{writer} wrote {case.path}, and the program has {reader}, which cannot load it as it is."


def is_loading_model(case: Case) -> bool:
    error = case.error
    if not case.is_keras_model:
        return False
    is_in_load = bool({"load_model", "model_from_json"} & set(error.calls)) and error.has_raised
    return is_in_load or error.has("keras-config", "keras-3-format", "not-a-zip", "not-hdf5", "bytecode", "two-inputs")


def other_keras(case: Case) -> Iterator[Explanation]:
    """With no error, it judges the stated release or the newest."""
    if not case.is_keras_model or (case.is_about_error and not is_loading_model(case)):
        return
    release, blockers = _consumer(case) if case.is_about_error else _at(case, case.releases[-1])
    foreign = [blocker for blocker in blockers if blocker.code not in (*_OF_THE_USER, codes.INCOMPLETE)]
    is_across = case.generation not in (None, case.written_by) and case.is_about_error
    if not foreign and (not is_across or case.error.has("bytecode", "undefined-name") or blockers):
        return
    if foreign and blockers[0].code in _OF_THE_USER and not _is_named(blockers[0], case):
        blockers = foreign
    found = Explanation(
        foreign[0].code if foreign else codes.KERAS_GENERATION,
        _headline(case, release),
        tuple(dict.fromkeys(blocker.sentence for blocker in blockers))[:_MOST_EVIDENCE],
        subjects=(case.path,),
    )
    if blockers and all(blocker.nodes == ("compile",) for blocker in blockers):
        headline = f"The layers of {case.path} are fine, but the program's Keras cannot read its compile settings."
        found = replace(found, headline=headline, fix=user_code.load_with_own(case, case.path, compiles=False))
        ignores_compile = "load_model_from_hdf5(filepath)" in case.error.text  # as the first Keras 3 releases do
        yield (ignores_compile and converted(case, found, release)) or found
        return
    if foreign and _is_in_no_release(case, foreign[0]):
        name = foreign[0].op
        headline = f"The model's {name} is a library's own class of that name, and Keras's refuses its arguments."
        yield replace(found, headline=headline, fix=f"Give that library's {name} to load_model in custom_objects.")
        return
    yield converted(case, found, release) or _without_conversion(case, found, release)


def _at(case: Case, release: Release) -> tuple[Release, list[Blocker]]:
    blockers = case.release_check.of_keras(keras_of_tensorflow(release))
    if verdict(blockers) == "unknown":
        command = wording.command("compat", case.path, "--target-tf", str(release))
        case.unchecked.append(f"whether it loads in TensorFlow {release}, which the file leaves open; see {command}")
    return release, [one for one in blockers if one.answer == "no"]


def _is_in_no_release(case: Case, blocker: Blocker) -> bool:
    return blocker.code == codes.UNKNOWN_ARGUMENT and blocker.first_release is None and case.written_by != 1


def weights_across_generations(case: Case) -> Iterator[Explanation]:
    """`load_weights` in a Keras that does not read the file's format at all."""
    error, held = case.error, case.artifact.format
    if "load_weights" not in error.calls and not (error.has("keras-3-format") and not case.is_keras_model):
        return
    if case.is_keras_model and error.has("not-hdf5", "not-a-checkpoint", "keras-3-format", "not-a-zip"):
        yield from other_keras(case)
    elif error.has("keras-3-format") and held.store == "bundle":
        headline = f"{case.path} is a TensorFlow checkpoint, and the program has Keras 3, which reads none."
        yield transplanted(case, Explanation(codes.KERAS_GENERATION, headline, subjects=(case.path,)))
    elif case.saved.layout == "positional" and error.has("variable-count", "layer-count", "no-layer-list"):
        if case.saved.has_early_groups and case.releases[0] >= Release(2, 15):
            headline = f"Keras 2.14 or older wrote {case.path}, and later ones look for the layers under other paths."
        elif case.releases[-1] < Release(2, 15) and not case.saved.has_early_groups:
            headline = f"A newer Keras wrote {case.path}, in a layout that the program's does not read."
        else:
            return
        yield transplanted(case, Explanation(codes.KERAS_GENERATION, headline, subjects=(case.path,)))


def transplanted(case: Case, found: Explanation) -> Explanation:
    """`found` with a fix that puts the saved values into a file of the user's own model."""
    ending = ".weights.h5" if case.releases[0] >= Release(2, 13) or case.error.has("keras-3-format") else ".h5"
    fresh, output = "fresh" + ending, "restored" + ending
    return replace(
        found,
        first=case.code(f"model.save_weights({fresh!r})"),
        fix=wording.command("rewrite", fresh, "--take-from", case.path, "-o", output),
        then=case.code(f"model.load_weights({output!r})"),
    )


def h5py_strings(case: Case) -> Iterator[Explanation]:
    if case.error.has("h5py-strings") and case.artifact.format.store == "hdf5":
        yield Explanation(
            codes.H5PY_VERSION,
            "The program has h5py 3 beside a Keras from before it, and the file is not at fault.",
            ("h5py 3 returns text where Keras, up to TensorFlow 2.4, expects bytes.",),
            ShellCommand("pip", "install", "h5py==2.10.0"),
        )


def keras_bug(case: Case) -> Iterator[Explanation]:
    """An early Keras 3 fails on a file that the newest one loads."""
    keras = case.artifact.keras
    written = Release.of(keras.version) if keras else None
    if not (is_loading_model(case) and case.generation != 2 and written and written >= KERAS_3):
        return
    later = [one for one in reversed(all_kerases()) if one.release > written]
    if not (good := next((one for one in later if verdict(case.release_check.of_keras(one)) != "no"), None)):
        return
    yield Explanation(
        codes.KERAS_BUG,
        f"The program's Keras probably has a bug that later ones fixed: nothing known in {case.path} blocks {good}.",
        (f"Keras {written} wrote it, and no damage was found.", *_known_bug(case)),
        UPGRADE_KERAS if good == later[0] else ShellCommand("pip", "install", f"keras=={good.release}.*"),
        then=load_code(case),
        subjects=(case.path,),
    )


def weights_lost_by_keras(case: Case) -> Iterator[Explanation]:
    """Keras 3 got past the config, and miscounts weights that are all there."""
    error = case.error
    if error.has("variable-count") and "load_model" in error.calls:
        yield from keras_bug(case)
    elif case.generation == 3 and error.has("top-level-weights") and "group_by_name" in error.text:
        headline = "An early Keras 3 takes every weight for the model's own when it loads by name."
        yield Explanation(codes.KERAS_BUG, headline, (), UPGRADE_KERAS, subjects=(case.path,))


def _known_bug(case: Case) -> Sequence[str]:
    if case.error.has("two-inputs"):
        return ["Keras 3.4 passes the output of a model that is nested in a Sequential on twice."]
    return []
