"""The verdicts on one artifact, for every release and for a target."""

from collections.abc import Iterable, Iterator

from ckptscope.analyzers.compat import cautions
from ckptscope.analyzers.compat.blocker import Blocker, Use, describe_kerases, verdict, worst
from ckptscope.analyzers.compat.findings import blocker_findings
from ckptscope.analyzers.compat.ranges import edges_of, ranges_of, releases_with
from ckptscope.analyzers.compat.release_check import BlockersByUse, ReleaseCheck
from ckptscope.analyzers.compat.result import USE_NAMES, Compatibility, Consumer, Product, Verdicts
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.writer import Writer, bound_writer, stated_writer
from ckptscope.errors import UnsupportedError
from ckptscope.findings import codes
from ckptscope.keras.advice import convert_command
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.wording import listed
from ckptscope.releases import KERAS_3, Release, all_kerases, tensorflow_releases

_Series = dict[tuple[Use, Product], dict[Release, tuple[Blocker, ...]]]


def check_compatibility(
    artifact: Artifact, target: Target | None = None, source: Release | None = None
) -> Analysis[Compatibility]:
    """`source` is the writer, where the user knows it. Raises UnsupportedError if the artifact holds no model."""
    target = target or Target()
    check = ReleaseCheck(artifact, target)
    if not check.uses:
        raise UnsupportedError(artifact.path, "holds no checkpoint, graph or Keras model for a release to load")
    if target.keras and not target.tensorflow and "keras" not in check.uses:
        raise UnsupportedError(artifact.path, "is not a Keras model; name a TensorFlow release with --target-tf")
    found = bound_writer(artifact)
    writer = stated_writer(source, found) if source else found
    by_release = {release: check.of_tensorflow(release) for release in tensorflow_releases()}
    releases = {str(release): _verdicts(blockers) for release, blockers in by_release.items()}
    series = _series(check, by_release)
    answers = {key: {release: verdict(blockers) for release, blockers in one.items()} for key, one in series.items()}

    at_target = check.of_target()
    verdicts = _verdicts(at_target) if target.is_set else None
    blockers = tuple(blocker for blockers in at_target.values() for blocker in blockers)
    if verdicts:
        # `rewrite` aims at the Keras that goes with a TensorFlow release, and at no other.
        is_usual = not verdicts.keras or target.known_keras == Target(target.tensorflow).known_keras
        release, known = target.tensorflow if is_usual else None, target.known_keras
        convert = (
            convert_command(artifact, known, release) if known and _needs_copy(at_target.get("keras", ())) else None
        )
        findings = [*blocker_findings(artifact.path, blockers, release, fail=True, convert=convert)]
        findings += _tf_keras_advice(check, target, verdicts)
        findings += cautions.direction(writer, target) if verdict(blockers) != "no" else ()
        releases |= {str(target.tensorflow): verdicts} if target.tensorflow else {}
    else:
        findings = [*blocker_findings(artifact.path, _everywhere(by_release), None, fail=False)]
        findings += conversion_advice(artifact, check.of_keras(all_kerases()[-1])) if "keras" in check.uses else ()
    findings += cautions.contradiction(found, source) if source else ()
    findings += cautions.restore_cautions(artifact, target)

    home = Release.of(writer.oldest or writer.newest)
    result = Compatibility(
        _target_summary(verdicts, blockers, writer, target)
        if verdicts
        else _range_summary(releases, check.uses, writer),
        writer,
        describe_consumer(target),
        releases,
        tuple(span for key, one in answers.items() for span in ranges_of(*key, one)),
        verdicts,
        blockers,
        tuple(e for key, one in series.items() if key[1] == "TensorFlow" for e in edges_of(*key, one, home)),
        {
            f"{product} {r}": a
            for (_, product), one in answers.items()
            if product != "TensorFlow"
            for r, a in one.items()
        },
    )
    return Analysis(result, tuple(findings), tuple(_unchecked(artifact, target)))


def describe_consumer(target: Target) -> Consumer:
    first, *_, last = tensorflow_releases()
    phrase = str(target) or f"TensorFlow {first} to {last}"
    phrase += ", in a fresh process " + ("with one GPU" if target.gpu else "without a GPU")
    phrase += ", through the v1 loader" if target.v1_loader else ""
    tensorflow, keras = (str(release) if release else None for release in (target.tensorflow, target.keras))
    return Consumer(phrase, tensorflow, keras, target.gpu, target.v1_loader)


def _verdicts(by_release: BlockersByUse) -> Verdicts:
    return Verdicts(**{use: verdict(blockers) for use, blockers in by_release.items()})


def _series(check: ReleaseCheck, by_release: dict[Release, BlockersByUse]) -> _Series:
    series: _Series = {
        (use, "TensorFlow"): {r: blockers[use] for r, blockers in by_release.items()} for use in check.uses
    }
    if "keras" not in check.uses:
        return series
    for known in all_kerases():
        if known.package != "tf.keras":
            product: Product = "Keras" if known.release >= KERAS_3 else "tf_keras"
            series.setdefault(("keras", product), {})[known.release] = check.of_keras(known)
    return series


def _everywhere(by_release: dict[Release, BlockersByUse]) -> list[Blocker]:
    """The causes that no choice of release gets around, as the newest release meets them."""
    each = [[blocker for blockers in blockers.values() for blocker in blockers] for blockers in by_release.values()]
    shared = set.intersection(*({(blocker.code, blocker.op) for blocker in blockers} for blockers in each))
    # The readers have already said which file is damaged.
    return [
        blocker for blocker in each[-1] if (blocker.code, blocker.op) in shared and blocker.code != codes.INCOMPLETE
    ]


def _needs_copy(blockers: Iterable[Blocker]) -> bool:
    return any(
        b.code == codes.LAMBDA_BYTECODE or (b.answer == "no" and b.code != codes.CUSTOM_OBJECT) for b in blockers
    )


def conversion_advice(artifact: Artifact, in_newest: Iterable[Blocker]) -> Iterator[Finding]:
    """`in_newest` is what blocks the newest Keras."""
    if _needs_copy(in_newest) and (command := convert_command(artifact, all_kerases()[-1])):
        yield codes.USE_CONVERT([artifact.path], command, keras=all_kerases()[-1])


def _tf_keras_advice(check: ReleaseCheck, target: Target, verdicts: Verdicts) -> Iterator[Finding]:
    consumer = target.known_keras
    if verdicts.keras != "no" or consumer is None or consumer.release < KERAS_3:
        return
    packaged = [k for k in all_kerases() if k.package == "tf_keras" and target.tensorflow in (None, k.release)]
    if working := [keras for keras in packaged if verdict(check.of_keras(keras)) == "yes"]:
        fix = f"Install tf_keras=={working[-1].release}.*, and load with tf_keras.models.load_model."
        yield codes.USE_TF_KERAS(fix=fix, releases=describe_kerases(working))


def _target_summary(verdicts: Verdicts, blockers: Iterable[Blocker], writer: Writer, target: Target) -> str:
    answers = verdicts.by_use()
    answer = worst(answers.values())
    uses = [USE_NAMES[use] for use in answers if answers[use] == answer]
    outcome = {"yes": "nothing blocks {}", "no": "{} will fail", "unknown": "the file alone does not settle {}"}[answer]
    if {blocker.code for blocker in blockers if blocker.answer == "no"} == {codes.CHANGED_MEANING}:
        outcome = "{} gives a model that computes other numbers"
    return f"{answer.capitalize()}: in {target}, {outcome.format(listed(uses))}. It was written by {writer.phrase}."


def _range_summary(releases: dict[str, Verdicts], uses: tuple[Use, ...], writer: Writer) -> str:
    """A graph needs its tensors, so it speaks for both; Keras is another way in."""
    clauses = []
    for use in [use for use in uses if use != "read"] or uses:
        answers = {name: Verdicts(**{use: verdicts.by_use()[use]}) for name, verdicts in releases.items()}
        found = {"works": releases_with("yes", answers), "may work": releases_with("unknown", answers)}
        outcome = " and ".join(f"{verb} in TensorFlow {span}" for verb, span in found.items() if span)
        clauses.append(f"{USE_NAMES[use]} {outcome or 'fails in every release, as the file is'}")
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}. It was written by {writer.phrase}."


def _unchecked(artifact: Artifact, target: Target) -> Iterator[str]:
    if artifact.graph and (others := [graph for graph in artifact.graphs if graph is not artifact.graph]):
        yield f"the meta graphs tagged {listed(','.join(graph.tags) for graph in others)}: only one is judged"
    if target.gpu and artifact.graph:
        yield "GPU kernels: the tables list only those of the CPU"
