"""The differences in what a SavedModel offers and brings along: signatures and assets."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from ckptscope.analyzers.diff.attributes import stored_shape_text
from ckptscope.analyzers.diff.pairing import Pairing, unnumbered
from ckptscope.analyzers.diff.result import SettingChange
from ckptscope.formats.dtypes import dtype_name
from ckptscope.formats.protos import SignatureDef, TensorInfo
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.storage.files import File


def _spec(info: TensorInfo) -> str:
    form = info.WhichOneof("encoding")
    return f"{dtype_name(info.dtype)} {stored_shape_text(info.tensor_shape)}" + (
        f" ({form})" if form not in ("name", None) else ""
    )


def _signature_changes(
    name: str, a: SignatureDef, b: SignatureDef, partners: Mapping[str, str]
) -> Iterator[SettingChange]:
    if a.method_name != b.method_name:
        yield SettingChange("signature", name, "method", a.method_name, b.method_name)
    for word, infos_a, infos_b in (("input", a.inputs, b.inputs), ("output", a.outputs, b.outputs)):
        keys = Pairing(sorted(infos_a), sorted(infos_b))
        keys.match(lambda key: key)
        keys.match(unnumbered)
        for x, y in keys.pairs.items():
            node, colon, port = infos_a[x].name.partition(":")
            if x != y:
                yield SettingChange("signature", name, f"{word} name", x, y, "rename")
            if _spec(infos_a[x]) != _spec(infos_b[y]):
                yield SettingChange("signature", name, f"{word} {x}", _spec(infos_a[x]), _spec(infos_b[y]))
            if partners.get(node, node) + colon + port != infos_b[y].name:
                yield SettingChange("signature", name, f"{word} {x} tensor", infos_a[x].name, infos_b[y].name)
        yield from (SettingChange("signature", name, f"{word} {x}", _spec(infos_a[x]), None) for x in keys.only_a)
        yield from (SettingChange("signature", name, f"{word} {y}", None, _spec(infos_b[y])) for y in keys.only_b)


def signature_changes(a: Graph, b: Graph, partners: Mapping[str, str]) -> Iterator[SettingChange]:
    """`partners` gives B's name for each top-level node of A."""
    signatures_a, signatures_b = a.signatures, b.signatures
    for name in sorted({*signatures_a, *signatures_b}):
        if name in signatures_a and name in signatures_b:
            yield from _signature_changes(name, signatures_a[name], signatures_b[name], partners)
        else:
            present = [name if name in signatures else None for signatures in (signatures_a, signatures_b)]
            yield SettingChange("signature", name, "signature", present[0], present[1])


def _assets(artifact: Artifact) -> dict[str, File]:
    found = {}
    for part in artifact.parts:
        if part.purpose == "asset" and part.state == "present":
            path, folder = part.path.replace("\\", "/"), artifact.location.folder.replace("\\", "/")
            inner = path.removeprefix(folder.rstrip("/") + "/")
            found[inner if inner.startswith("assets") else f"assets/{part.file.name}"] = part.file
    return found


def _first_difference(a: File, b: File) -> tuple[int, int] | None:
    """The offset and the line."""
    offset, line = 0, 1
    for left, right in itertools.zip_longest(a.chunks(), b.chunks(), fillvalue=b""):
        if left != right:
            same = next(
                (n for n, (x, y) in enumerate(zip(left, right, strict=False)) if x != y), min(len(left), len(right))
            )
            return offset + same, line + left.count(b"\n", 0, same)
        offset, line = offset + len(left), line + left.count(b"\n")
    return None


def asset_changes(a: Artifact, b: Artifact) -> Iterator[SettingChange]:
    assets_a, assets_b = _assets(a), _assets(b)
    for name in sorted({*assets_a, *assets_b}):
        x, y = assets_a.get(name), assets_b.get(name)
        if x is None or y is None:
            yield SettingChange("asset", name, "file", x and name, y and name)
        elif place := _first_difference(x, y):
            field = f"content from line {place[1]:,} (byte {place[0]:,})"
            yield SettingChange("asset", name, field, f"{x.size:,} bytes", f"{y.size:,} bytes")
