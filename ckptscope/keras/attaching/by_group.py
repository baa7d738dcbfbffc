"""`.keras` and `.weights.h5`: a group for each object, with its variables numbered."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ckptscope.keras.classes import LOOKUP_LAYERS
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.groups import class_group, holder_of, listed_children, named_children
from ckptscope.keras.variables import variables_of
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted

_NUMBERED = re.compile(r"(.*?)(?:_(\d{1,9}))?", re.DOTALL)


def plain_group(stored: str) -> str:
    """Without the spellings of Windows and of Keras before 2.15, and with a slash at its end."""
    group = stored.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
    return group + "/" if group else ""


def attach(model: Layer, artifact: Artifact) -> Iterator[str]:
    return _Groups(artifact).attach(model, "")


class _Groups:
    def __init__(self, artifact: Artifact) -> None:
        assert artifact.keras
        self._held: dict[str, list[Tensor]] = defaultdict(list)
        self._below: dict[str, dict[str, None]] = defaultdict(dict)
        self._assets = {plain_group(name)[:-1]: read for name, read in artifact.keras.assets.items()}
        self._tensors = {plain_group(name)[:-1]: tensor for name, tensor in artifact.tensors.items()}
        self._done: set[Layer] = set()
        self._homes: dict[tuple[str, str], str] = {}
        for saved in artifact.keras.layers:
            group = plain_group(saved.group)
            self._held[group] += [artifact.tensors[name] for name in saved.weights if name in artifact.tensors]
            parts = group.split("/")[:-1]
            for depth, part in enumerate(parts):
                self._below["".join(f"{above}/" for above in parts[:depth])][part] = None

    def attach(self, layer: Layer, group: str) -> Iterator[str]:
        self._done.add(layer)
        self._homes.setdefault((layer.kind, layer.name), group)
        yield from self._own(layer, group)
        attribute, listed = listed_children(layer)
        groups = self._by_class(f"{group}{attribute}/")
        # Keras stores a shared layer where it first meets it.
        left = Counter(class_group(child) for child in listed if child not in self._done)
        for child in (child for child in listed if child not in self._done):
            own = groups[class_group(child)] or (groups["functional"] if isinstance(child, Model) else [])
            is_short = len(own) < left[class_group(child)]
            left[class_group(child)] -= 1
            # Keras 2 does not always mark it as shared in the config, and then its name tells.
            home = self._homes.get((child.kind, child.name)) if is_short else None
            yield from self.attach(
                child, home or f"{group}{attribute}/{own.pop() if own else class_group(child) + '?'}/"
            )
        for name, child in named_children(layer).items():
            yield from self.attach(child, f"{group}{name}/")

    def _by_class(self, home: str) -> dict[str, list[str]]:
        """Last first. Only their order counts, since releases differ in the numbers that they skip."""
        groups = defaultdict(list)
        matches = filter(None, map(_NUMBERED.fullmatch, self._below.get(home, ())))
        for match in sorted(matches, key=lambda match: -int(match[2] or 0)):
            groups[match[1]].append(match[0])
        return groups

    def _own(self, layer: Layer, group: str) -> Iterator[str]:
        if (variables := variables_of(layer)) is None:
            self._custom(layer, group)
            return
        if layer.kind in LOOKUP_LAYERS:
            self._lookup(layer, group)
            return
        by_holder = defaultdict[str, list[str]](list, {"": []})
        for variable in variables:
            by_holder[holder_of(layer, variable.name, 3)].append(variable.name)
        for holder, names in by_holder.items():
            stored = self._held.get(f"{group}{holder}/" if holder else group) or self._held.get(
                f"{group}_{holder}/", []
            )
            if layer.kind == "SpectralNormalization":
                stored = stored[-1:]  # it begins with the wrapped layer's kernel once more
            if len(stored) != len(names) and layer.kind != "Discretization":  # whose summary serves `adapt` alone
                yield f"the layer {layer.name} takes {counted(len(names), 'weight')}, and the file holds {len(stored)}"
            layer.weights.update(zip(names, map(Weight.stored, stored), strict=False))

    def _custom(self, layer: Layer, group: str) -> None:
        taken = tuple(f"{group}{name}/" for name in named_children(layer))
        for inner, tensors in self._held.items():
            if inner.startswith(group) and not inner.startswith((*taken, "optimizer/")):
                holder = inner.removeprefix(group)
                layer.weights.update({f"{holder}{n}": Weight.stored(tensor) for n, tensor in enumerate(tensors)})

    def _lookup(self, layer: Layer, group: str) -> None:
        if read := self._assets.get(f"{group}vocabulary.txt"):
            layer.weights["vocabulary"] = Weight.of(read().replace(b"\r\n", b"\n").split(b"\n"), "string")
        if weights := self._tensors.get(f"{group}vars/idf_weights"):
            layer.weights["idf_weights"] = Weight.stored(weights)
