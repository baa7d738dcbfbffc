"""Sides of a restore, from names and shapes."""

from ckptscope.analyzers.audit.causes.explain import explain
from ckptscope.analyzers.audit.loaders.choose import plan_restore
from ckptscope.analyzers.audit.variable_set import VariableSet, declared
from ckptscope.model.keras import KerasModel, SavedLayer
from ckptscope.model.object_graph import assemble
from ckptscope.readers.roles import keras_files, named


def by_name(shapes):
    variables = {key: declared("file", key, "float32", shape) for key, shape in shapes.items()}
    named.classify(variables, None)
    return VariableSet("file", variables)


def dense(*scopes, shape=(4, 4)):
    return {f"{scope}/{leaf}": own for scope in scopes for leaf, own in (("kernel", shape), ("bias", shape[1:]))}


def hdf5(shapes, version="2.15.0"):
    """Each layer is the first part of a name."""
    side = by_name({f"{key.partition('/')[0]}/{key}": shape for key, shape in shapes.items()})
    layers = dict.fromkeys(key.partition("/")[0] for key in shapes)
    saved = [SavedLayer(name, name, tuple(k for k in side.variables if k.startswith(name + "/"))) for name in layers]
    side.keras = KerasModel("named", version, layers=tuple(saved))
    keras_files.classify(side.variables, side.keras)
    return side


def in_order(*layers):
    """A Sequential model in an object-based checkpoint."""
    children = [{f"layer_with_weights-{at}": 1 + 2 * at for at in range(len(layers))}]
    for at in range(len(layers)):
        children += [{"kernel": 2 + 2 * at}, {}]
    graph = assemble(children, {}, {2 + 2 * at: f"{name}/kernel" for at, name in enumerate(layers)})
    keys = [node.variable.key for node in graph.nodes if node.variable]
    return VariableSet("file", {key: declared("file", key, "float32", (4, 4)) for key in keys}, graph)


def causes(saved, model, **options):
    return explain(plan_restore(saved, model, **options))
