"""Add releases to the tables in ckptscope/releases/data: python harvest.py FOLDER [NAME...]

Installs each NAME of recipes.json under FOLDER (see make_env.py), probes it, and stores what differs from the
release before. With no NAME, all of them. A probe's answer is kept in FOLDER/probes until the probe changes.
"""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

from make_env import make, recipes

from ckptscope.formats.schema import message_class
from ckptscope.releases import Keras, Release
from ckptscope.releases.ops import op_record
from ckptscope.releases.tables import ADDONS, DATA, Table

HERE = Path(__file__).resolve().parent


def run_probe(folder, name, script, *arguments):
    recipe = recipes()[name]
    environment = dict(os.environ, TF_CPP_MIN_LOG_LEVEL="0", KERAS_BACKEND="tensorflow")
    if "host" in recipe:
        environment["PYTHONPATH"] = str(folder / name)
    command = [make(folder, name), HERE / script, *arguments]
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{script} failed in {name}:\n{done.stderr[-2000:]}")


def probe(folder, name, script, job, *arguments):
    answer = folder / "probes" / f"{name}.{job}.json"
    if not answer.exists() or answer.stat().st_mtime < (HERE / script).stat().st_mtime:
        run_probe(folder, name, script, job, answer, *arguments)
    return json.loads(answer.read_bytes())


def store(product, release, sections):
    """Put one release into a table, and work out every difference again, since it may land between two others."""
    table = Table(DATA / product)
    everything = {known: table.expand(known) for known in table.releases}
    everything[release] = sections
    table.folder.mkdir(parents=True, exist_ok=True)
    before = {}
    for known, now in sorted(everything.items()):
        blocks = []
        for section in sorted({*before, *now}):
            old, new = before.get(section, {}), now.get(section, {})
            changed = [key for key in sorted({*old, *new}) if old.get(key) != new.get(key)]
            lines = [
                f"{json.dumps(k)}:{json.dumps(new.get(k), separators=(',', ':'), sort_keys=True)}" for k in changed
            ]
            if lines:
                blocks.append(f'"{section}":{{\n' + ",\n".join(lines) + "\n}")
        (table.folder / f"{known}.json").write_text("{" + ",\n".join(blocks) + "}\n", encoding="utf-8")
        before = now


def merged_kernels(kernels):
    """Join kernels that differ in one attribute only. TensorFlow registers one for each type."""
    for attribute in sorted({name for kernel in kernels for name in kernel}):
        groups = {}
        for kernel in kernels:
            rest = {name: sorted(types) for name, types in kernel.items() if name != attribute}
            group = groups.setdefault((json.dumps(rest, sort_keys=True), attribute in kernel), rest)
            if attribute in kernel:
                group[attribute] = sorted({*group.get(attribute, ()), *kernel[attribute]})
        kernels = list(groups.values())
    return [json.loads(text) for text in sorted({json.dumps(kernel, sort_keys=True) for kernel in kernels})]


def harvest_tensorflow(folder, name):
    samples = folder / "probes" / "dtypes"
    newest = max((n for n, recipe in recipes().items() if recipe["group"] == "tensorflow"), key=Release.parse)
    if not samples.exists() or name == newest:
        run_probe(folder, newest, "probe_tensorflow.py", "samples", samples)
    answer = probe(folder, name, "probe_tensorflow.py", "release", samples)
    ops = {op.name: op_record(op) for op in message_class("OpList").FromString(base64.b64decode(answer["ops"])).op}
    core = {op: record for op, record in ops.items() if op not in answer["contrib"]}
    pins = [pin for pin in recipes()[name]["install"] if pin.startswith("keras==")]
    sections = {
        "facts": dict(answer["facts"], keras=str(Release.parse(pins[0].split("==")[1])) if pins else name),
        "ops": core,
        "kernels": {op: merged_kernels(kernels) for op, kernels in answer["kernels"].items() if op in core},
        "contrib": answer["contrib"],
        "contrib_ops": {op: ops[op] for op in answer["contrib"]},
    }
    release = Release.parse(name)
    store("tensorflow", release, sections)
    package = Keras(release).package
    store("keras2", release, keras_sections(probe(folder, name, "probe_keras.py", package)))


def keras_sections(answer):
    """Store each class once, and the arguments of the base layer once, or a change to it would touch every layer."""
    classes, names = {}, {}
    base = answer["classes"].get("layer/Layer", {"arguments": [], "defaults": {}})
    for key, described in sorted(answer["classes"].items()):
        record = {field: value for field, value in described.items() if value and field != "name"}
        if base["arguments"] and set(base["arguments"]) <= set(described["arguments"]) and described != base:
            record["extends_layer"] = True
            record["arguments"] = sorted(set(described["arguments"]) - set(base["arguments"]))
            record["defaults"] = {k: v for k, v in described["defaults"].items() if base["defaults"].get(k, ()) != v}
        # Two classes can share a name: an old and a new optimizer, or a layer and an op.
        label = described["name"]
        while classes.setdefault(label, record) != record:
            label += "'"
        names[key] = label
    return {"facts": answer["facts"], "classes": classes, "names": names, "functions": answer["functions"]}


def harvest_keras(folder, name):
    sections = keras_sections(probe(folder, name, "probe_keras.py", "keras"))
    store("keras3", Release.parse(sections["facts"]["version"]), sections)


def harvest_addon(folder, name):
    """Ops of all harvested versions of a package go into one list."""
    ops = set(probe(folder, name, "probe_tensorflow.py", "addon", folder / name))
    if not ops:
        raise SystemExit(f"no library of {name} loads in its host release")
    listing = ADDONS / (recipes()[name]["package"] + ".txt")
    ADDONS.mkdir(parents=True, exist_ok=True)
    ops.update(listing.read_text(encoding="utf-8").split() if listing.exists() else ())
    listing.write_text("".join(f"{op}\n" for op in sorted(ops)), encoding="utf-8")


def main(folder, *names):
    folder = Path(folder).resolve()
    (folder / "probes").mkdir(parents=True, exist_ok=True)
    harvesters = {"tensorflow": harvest_tensorflow, "keras": harvest_keras, "addons": harvest_addon}
    for name in names or [name for name, recipe in recipes().items() if recipe["group"] in harvesters]:
        harvesters[recipes()[name]["group"]](folder, name)
        print(name, "is harvested", flush=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
