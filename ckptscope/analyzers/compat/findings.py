"""Blockers as findings, each with the way out."""

from collections.abc import Iterable, Iterator, Sequence

from ckptscope.analyzers.compat.blocker import WITHOUT_COMPILE, Blocker
from ckptscope.findings import codes
from ckptscope.findings.code import named
from ckptscope.model import wording
from ckptscope.model.finding import Finding, Severity
from ckptscope.releases import Release

_MOST_MESSAGES = 3
_BEYOND_CONVERT = (codes.CUSTOM_OBJECT, codes.UNTESTED, codes.UNLOADABLE_LAYOUT)


def blocker_findings(
    path: str, blockers: Sequence[Blocker], target: Release | None, fail: bool, convert: str | None = None
) -> Iterator[Finding]:
    """One finding for the blockers that share a code and a way out. A "no" is an error if `fail` is set.

    `convert` is the command that gets the model past Keras's blockers, if there is one.
    """
    groups: dict[tuple[str, str, str], dict[str, Blocker]] = {}
    for blocker in blockers:  # one cause can block two uses
        groups.setdefault((blocker.code, blocker.answer, blocker.way_out), {}).setdefault(blocker.message, blocker)
    for (code, answer, way_out), by_message in groups.items():
        members = list(by_message.values())
        sentences = [blocker.sentence for blocker in members[:_MOST_MESSAGES]]
        if rest := members[_MOST_MESSAGES:]:
            sentences.append(f"Likewise {wording.listed(dict.fromkeys(blocker.subject for blocker in rest))}.")
        fix = _rewrite_command(path, members, blockers, target)
        if fix and code == codes.DEVICE_PIN:
            sentences.append(way_out)
        if convert and members[0].use == "keras" and code not in _BEYOND_CONVERT and way_out != WITHOUT_COMPILE:
            fix = convert
        elif code == codes.UNTESTED:
            fix = _live_command(path, target)
        subjects = tuple(dict.fromkeys(node for blocker in members for node in blocker.nodes))
        severity: Severity = "error" if fail and answer == "no" else "warning"
        yield named(code).saying(
            " ".join(sentences).strip(), subjects, fix or way_out, severity=severity, blockers=members
        )


def _live_command(path: str, target: Release | None) -> str:
    if target is None:
        return "Try it: add --live, and --python with the interpreter that has that Keras."
    return wording.command("compat", path, "--live", "--live-tf", str(target))


def _rewrite_command(
    path: str, members: Iterable[Blocker], everything: Sequence[Blocker], target: Release | None
) -> str | None:
    """`rewrite` refuses to leave a blocker behind, so the command is offered only where it leaves none."""
    flags = {blocker.rewrite for blocker in members}
    if None in flags:
        return None
    remaining = [blocker for blocker in everything if blocker.answer == "no" and not blocker.rewrite]
    if "--target-tf" not in flags:
        if any(blocker.code in (codes.NO_CPU_KERNEL, codes.CHANNELS_FIRST, codes.INCOMPLETE) for blocker in remaining):
            return None
        return wording.command("rewrite", path, "--cpu", "-o", wording.output_beside(path, "cpu"))
    if remaining or target is None:
        return None
    cpu = ["--cpu"] if any(blocker.rewrite == "--cpu" and blocker.answer == "no" for blocker in everything) else []
    output = wording.output_beside(path, f"tf{target.major}_{target.minor}")
    return wording.command("rewrite", path, *cpu, "--target-tf", str(target), "-o", output)
