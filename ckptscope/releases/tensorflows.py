"""What each TensorFlow release knows: ops, CPU kernels, dtypes and version constants."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from ckptscope.releases.names import Release
from ckptscope.releases.ops import OpDef
from ckptscope.releases.tables import ADDONS, DATA, table

GRAPH_TRIALS = DATA / "graph_trials.json"
Kernel = Mapping[str, list[int]]
"""A kernel's type constraints: attribute name to the dtype numbers that it serves."""


@dataclass(frozen=True)
class TensorFlow:
    """One release, as a fresh CPU-only process on x86-64 Linux has it after `import tensorflow`."""

    release: Release
    version: str
    """The patch release that was harvested."""
    keras: str
    """The release of its `tf.keras`, in the numbering of `Keras`."""
    graph_def_version: int
    min_consumer: int
    min_producer: int
    dtypes: frozenset[int]
    readable_dtypes: frozenset[int]
    """The dtypes that its checkpoint reader returns."""
    ops_missing_in_python: frozenset[str]
    """Ops of the C registry that the Python importer knows only once the module that wraps them is imported."""

    def op(self, name: str) -> OpDef | None:
        return _definition("ops", name, self.release)

    def cpu_kernels(self, op: str) -> list[Kernel]:
        """Empty if the op has no CPU kernel. One without constraints serves every type."""
        kernels = table("tensorflow").get("kernels", op, self.release) or []
        # A constraint on an attribute that is no type, such as a layout, lists no dtypes.
        return [{name: dtypes for name, dtypes in kernel.items() if dtypes} for kernel in kernels]

    def contrib_package(self, op: str) -> str | None:
        """The package, such as `tf.contrib.rnn`, whose import registers the op."""
        package: str | None = table("tensorflow").get("contrib", op, self.release)
        return package


def tensorflow_releases() -> tuple[Release, ...]:
    """The releases in the tables, oldest first."""
    return table("tensorflow").releases


@cache
def tensorflow(release: Release) -> TensorFlow | None:
    """None for a release outside the tables."""
    if release not in tensorflow_releases():
        return None
    facts = {key: table("tensorflow").get("facts", key, release) for key in table("tensorflow").history("facts")}
    facts.update({key: frozenset(value) for key, value in facts.items() if isinstance(value, list)})
    return TensorFlow(release, **facts)


def all_tensorflows() -> list[TensorFlow]:
    """Every release in the tables, oldest first."""
    return [known for release in tensorflow_releases() if (known := tensorflow(release))]


@cache
def newest_op(name: str) -> OpDef | None:
    """The op in the newest release that has it, `tf.contrib` included. TensorFlow never changes a default."""
    for section in ("ops", "contrib_ops"):
        for release, record in reversed(table("tensorflow").history(section).get(name, ())):
            if record is not None:
                return _definition(section, name, release)
    return None


def addon_package(op: str) -> str | None:
    """The pip package, such as `tensorflow-text`, that registers the op."""
    return _addon_packages().get(op)


def last_seen_running(op: str) -> Release | None:
    """The newest release in which a trial ran the op. Only ops with state or functions are on record."""
    release = _trials().get(op)
    return Release.parse(release) if release else None


@cache
def _trials() -> dict[str, str]:
    ops: dict[str, str] = json.loads(GRAPH_TRIALS.read_bytes())
    return ops


@cache
def _addon_packages() -> dict[str, str]:
    return {op: path.stem for path in sorted(ADDONS.glob("*.txt")) for op in path.read_text(encoding="utf-8").split()}


def _definition(section: str, name: str, release: Release) -> OpDef | None:
    changes = table("tensorflow").history(section).get(name, ())
    since = max((changed for changed, _ in changes if changed <= release), default=None)
    return _build(section, name, since) if since else None


@cache
def _build(section: str, name: str, since: Release) -> OpDef | None:
    """Releases that agree on an op share one object, so callers can skip repeated work by identity."""
    record = table("tensorflow").get(section, name, since)
    return None if record is None else OpDef.from_record(name, record)
