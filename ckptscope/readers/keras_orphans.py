"""Names for layers whose groups survive in a damaged HDF5 file, while the list that named them does not.

HDF5 moves a group's list of names to the end of the file each time it grows, so a cut often takes it.
"""

from __future__ import annotations

from collections import Counter

from ckptscope.formats.hdf5 import ATTRIBUTE_MARK, ORPHANAGE, Tree
from ckptscope.model.keras import Config
from ckptscope.readers.keras_layout import Attributes, name_list


def _by_weight_names(weights: list[str], layers: list[str]) -> str | None:
    """Weights are named `dense/kernel:0`, `model/dense/kernel` or, in Keras 1, `dense_W`."""
    for pattern in ("/{}/", "/{}_"):
        found = [layer for layer in layers if all(pattern.format(layer) in f"/{weight}" for weight in weights)]
        if weights and len(found) == 1:
            return found[0]
    return None


def _named_places(attributes: Attributes, orphans: list[str]) -> dict[str, str]:
    home = "model_weights/" if "model_weights" in attributes else ""
    layers = name_list(attributes.get(home.rstrip("/"), {}), "layer_names")
    orphans = [path for path in orphans if "weight_names" in attributes[path]]
    known = {
        path: name
        for path in orphans
        if (name := _by_weight_names(name_list(attributes[path], "weight_names"), layers))
    }
    # Releases create the groups either as the layers come or by name. The groups that name themselves tell which.
    orders = [dict(zip(orphans, order, strict=False)) for order in (layers, sorted(layers))]
    borne_out = [order for order in orders if known and known.items() <= order.items()]
    agreed = {path: name for order in borne_out[:1] for path, name in order.items() if borne_out[-1][path] == name}
    return {path: home + name for path, name in (agreed or known).items()}


def _positional_places(attributes: Attributes, orphans: list[str], config: Config | None) -> dict[str, str]:
    """A group is named after its layer's class, with a counter, and stores the layer's own name."""
    from ckptscope.keras.groups import groups_of
    from ckptscope.keras.reading import read_layer

    listed = groups_of(read_layer(config, 3)) if config else ()
    groups = {layer.name: group.rstrip("/") for group, layer in listed if group.count("/") == 2}
    names = {path: attributes.get(f"{path}/vars", {}).get("name") for path in orphans}
    return {
        path: groups.get(name, f"{ORPHANAGE}/{name}")
        for path, name in names.items()
        if isinstance(name, str) and name.isidentifier()
    }


def placed(tree: Tree, config: Config | None = None) -> Tree:
    """`tree` with its orphans where they belong. One that nothing places stays under `ORPHANAGE`, if it has values."""
    orphans = [path for path in tree.attributes if path.rpartition("/")[0] == ORPHANAGE]
    if not orphans:
        return tree
    places = {**_positional_places(tree.attributes, orphans, config), **_named_places(tree.attributes, orphans)}
    claims = Counter(places.values())
    places = {path: place for path, place in places.items() if claims[place] == 1 and place not in tree.attributes}
    with_values = {"/".join(dataset.name.split("/")[:2]) for dataset in tree.datasets}

    def moved(path: str) -> str | None:
        if not path.startswith(ORPHANAGE + "/"):
            return path
        top = "/".join(path.partition(ATTRIBUTE_MARK)[0].split("/")[:2])
        place = places.get(top, top)
        return None if place.startswith(ORPHANAGE + "/") and top not in with_values else place + path[len(top) :]

    found = set(places.values())
    return tree._replace(
        datasets=sorted(dataset._replace(name=moved(dataset.name) or "") for dataset in tree.datasets),
        attributes={new: own for path, own in tree.attributes.items() if (new := moved(path)) is not None},
        broken={
            new: why for path, why in tree.broken.items() if path not in found and (new := moved(path)) is not None
        },
    )
