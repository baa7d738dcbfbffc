"""Converts each case without flags, and makes a case of each copy, which has to give the source's outputs."""

import json
from collections import Counter, defaultdict

import ckptscope
from ckptscope.errors import CkptscopeError
from scripts.archives import TEST_DATA, pack
from scripts.graph_trials.score import cases, outcomes

_NAMES = {"frozen": "model.pb", "saved-model": "model"}
_WORST_FIRST = ["a copy fails", "refused", "not tried", "all copies pass"]


def _copy_case(case, result, home):
    """Only what the source was fed can be fed, so a copy that asks for more fails."""
    is_frozen, feeds = result.to == "frozen", {}
    for one in result.inputs:
        if (
            given := case["feeds"].get(one.name)
            or case["feeds"].get(f"{one.name}:0")
            or case["feeds"].get(_port(one.name))
        ):
            feeds[one.tensor if is_frozen else one.name] = given
    by_name = {one.name: one.tensor for one in result.outputs}
    keys = case.get("keys") or [name.removesuffix(":0") for name in case.get("fetches", ())]
    keys = keys if case["form"] != "saved_model" or "keys" in case else sorted(by_name)
    copy = {"path": result.output, "feeds": feeds, "keys": keys, "fetches": [by_name.get(key, key) for key in keys]}
    copy.update(form="graph_def" if is_frozen else "saved_model", tags=["serve"], source=case["path"])
    copy.update({"output": case["output"]} if "output" in case else {})
    copy.update({"expected": case["reference"]} if "reference" in case else {})
    (home / "case.json").write_text(json.dumps(copy))


def _port(name):
    """The placeholder `a_1` can stand for the tensor `a:1`."""
    return ":".join(name.rsplit("_", 1))


def convert_cases(folder, *groups):
    for source, case in cases(folder, groups).items():
        for form, name in _NAMES.items():
            home = source.parent.with_name(f"{source.parent.name}-copies") / f"{source.name}-{form}"
            if home.exists():
                continue
            try:
                report = ckptscope.convert(folder / case["path"], home / name, to=form)
                refusal = (
                    None
                    if report.result.outcome == "written"
                    else f"{report.findings[0].code}: {report.findings[0].message}"
                )
            except CkptscopeError as error:
                refusal = f"error: {error.cause}"
            home.mkdir(parents=True, exist_ok=True)
            if refusal:
                (home / "refused.txt").write_text(refusal)
            else:
                _copy_case(case, report.result, home)


def store_sample(folder, *groups):
    """Greedily, of those whose outputs are on record and that run in some release."""
    measured, seen, kept = outcomes(folder), set(), []
    usable = {
        home: {*case["traits"], *(f"{case['form']} {trait}" for trait in case["traits"][:1] + case["traits"][2:4])}
        for home, case in cases(folder, groups).items()
        if "output" in case and None in measured[case["path"]].values()
    }
    while any(traits - seen for traits in usable.values()):
        kept.append(max(usable, key=lambda home: len(usable[home] - seen)))
        seen |= usable[kept[-1]]
    pack(TEST_DATA / "graph_trials.tar.xz", folder, [str(home.relative_to(folder)) for home in kept])


def report(folder, *groups):
    """A model counts by its worst copy, in any release and loader."""
    measured, totals = outcomes(folder), defaultdict(Counter)
    for source, case in cases(folder, groups).items():
        runs = None in measured[case["path"]].values()
        marks = set()
        for form, name in _NAMES.items():
            home = source.parent.with_name(f"{source.parent.name}-copies") / f"{source.name}-{form}"
            if (home / "refused.txt").exists():
                marks.add("refused")
                cause = (home / "refused.txt").read_text()[:240]
                print(f"{source.name} {form}: refused; the source {'runs' if runs else 'fails'}: {cause}")
                continue
            tried = measured[str(home / name)]
            totals["loads of copies"].update("fail" if error else "pass" for error in tried.values())
            for (release, action), error in tried.items():
                if error:
                    marks.add("a copy fails")
                    print(
                        f"{source.name} {form} {release} {action}{'' if runs else ' (the source too)'}: {error[:300]}"
                    )
            marks.add("all copies pass" if tried else "not tried")
        totals["the source runs" if runs else "the source runs nowhere"][min(marks, key=_WORST_FIRST.index)] += 1
    for title, counts in sorted(totals.items()):
        print(f"{title}: {dict(counts)}")
