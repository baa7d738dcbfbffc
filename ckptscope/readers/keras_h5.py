"""An HDF5 file of Keras, alone or inside another container."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ckptscope.errors import CkptscopeError, DamagedError, TruncatedError
from ckptscope.findings import codes
from ckptscope.formats import hdf5, impostors
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact, tensor_spans
from ckptscope.model.keras import Config
from ckptscope.model.part import Part
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.keras_orphans import placed
from ckptscope.readers.parts import add_damaged, outside_path
from ckptscope.storage.files import File


@dataclass(frozen=True)
class Hdf5Source:
    file: File
    datasets: dict[str, hdf5.Dataset]
    tree: hdf5.Tree | None = None

    @property
    def path(self) -> str:
        return self.file.path

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        return hdf5.iter_values(self.file, self.datasets[tensor.name])


def read(artifact: Artifact) -> None:
    file = artifact.location.files[0]
    tree, damage = read_surviving(file)
    artifact.keras = describe([tree], artifact)
    holds = "the model's config and its weights" if artifact.keras.config else "the weights, without the model's config"
    add_container(artifact, file, holds, damage, survives=has_whole_dataset(file, tree))
    set_tensors(artifact, tensors_of(artifact, file, tree))


def read_surviving(file: File, config: Config | None = None) -> tuple[hdf5.Tree, CkptscopeError | None]:
    """What can be read of an HDF5 file, and why that is not all. Raises if it is nothing."""
    if cause := impostors.placeholder(file):
        raise cause
    damage: CkptscopeError | None = None
    try:
        tree = hdf5.read_tree(file)
    except TruncatedError as cut:
        try:
            tree, damage = hdf5.read_tree(file, pad=True), cut
        except DamagedError:
            raise cut from None
    tree = placed(tree, config)
    if tree.broken and not damage:
        damage = DamagedError(file.path, f"the HDF5 structure is damaged at {wording.listed(tree.broken)}")
    if damage and not tree.datasets:
        raise damage
    return tree, damage


def add_weights(artifact: Artifact, file: File, config: Config | None) -> hdf5.Tree | None:
    """Adds the weights that lie beside a config. Their loss is only a finding as long as the config is left."""
    try:
        tree, damage = read_surviving(file, config)
    except DamagedError as error:
        cause = add_damaged(artifact, file, "container", "the weights", error)
        if config is None:
            raise cause from None
        return None
    add_container(artifact, file, "the weights", damage, survives=has_whole_dataset(file, tree))
    set_tensors(artifact, tensors_of(artifact, file, tree))
    return tree


def has_whole_dataset(file: File, tree: hdf5.Tree) -> bool:
    return any(all(offset + length <= file.size for offset, length in found.extents) for found in tree.datasets)


def add_container(artifact: Artifact, file: File, holds: str, damage: CkptscopeError | None, *, survives: bool) -> None:
    if damage:
        expected = hdf5.declared_size(file)
        add_damaged(artifact, file, "container", holds, damage, expected_size=expected, survives=survives)
    else:
        artifact.parts.append(Part(file, "container", holds))


def tensors_of(artifact: Artifact, file: File, tree: hdf5.Tree) -> list[Tensor]:
    artifact.findings += [outside_path(artifact.path, name, target) for name, target in tree.outside.items()]
    source = Hdf5Source(file, {dataset.name: dataset for dataset in tree.datasets}, tree)
    return [
        Tensor(dataset.name, dataset.dtype, dataset.shape, tuple(Piece(file, *at) for at in dataset.extents), source)
        for dataset in tree.datasets
    ]


def set_tensors(artifact: Artifact, tensors: list[Tensor]) -> None:
    artifact.load_tensors = lambda: {tensor.name: tensor for tensor in tensors}
    artifact.span_sources.append(lambda: tensor_spans(artifact.tensors.values()))
    if tensors and artifact.keras and not artifact.keras.layers and not artifact.keras.config and artifact.is_whole:
        artifact.findings.append(codes.NOT_KERAS([artifact.path]))
