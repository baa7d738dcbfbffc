"""The output for a checkpoint or a SavedModel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.graphs import FINGERPRINT
from ckptscope.formats.bundle import encode_variants
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY
from ckptscope.model.saver import saved_entries
from ckptscope.model.tensor import Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.v1 import V1Source
from ckptscope.writers.rewrite.output.copying import Meter, relative_name
from ckptscope.writers.salvage import object_graphs
from ckptscope.writers.salvage.result import SalvagedTensor
from ckptscope.writers.salvage.triage import Decision, Portion


@dataclass(frozen=True)
class _Held:
    path: str
    value: bytes

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        yield self.value


def fit_object_graph(decisions: dict[str, Decision], *, lacks_names: bool) -> None:
    """Takes what is lost out of the object graph, or makes a new one where that is lost itself."""
    kept = [name for name, decision in decisions.items() if decision.portions]
    stored = decisions.get(OBJECT_GRAPH_KEY)
    if stored and stored.portions:
        lost, tensor = decisions.keys() - set(kept), stored.portions[0].tensor
        if not (lost or lacks_names) or tensor.dtype != "string" or tensor.shape:
            return
        value, row = object_graphs.restricted(b"".join(tensor.strings()), set(kept)), stored.row
    elif (stored or lacks_names) and any(ATTRIBUTES in name for name in kept):
        value = object_graphs.from_keys(kept)
        detail = "rebuilt from the keys of the other tensors"
        row = SalvagedTensor(OBJECT_GRAPH_KEY, OBJECT_GRAPH_KEY, "bookkeeping", len(value), "unverified", detail)
    else:
        return
    decisions[OBJECT_GRAPH_KEY] = Decision(
        row, (Portion(Tensor(OBJECT_GRAPH_KEY, "string", (), (), _Held("", value))),)
    )


def _write_portion(writer: BundleWriter, portion: Portion, meter: Meter) -> None:
    tensor, piece = portion
    source, box = tensor.source, piece.box if piece else None
    if isinstance(source, BundleSource) and not source.big_endian and (piece or len(tensor.pieces) == 1):
        # The stored checksum goes along, so that the check of the output covers the copying too.
        file, offset, length, crc, _ = piece or tensor.pieces[0]
        chunks = meter.counting(file.chunks(offset, length) if length else ())
        writer.add_stored(tensor.key, tensor.dtype, tensor.shape, chunks, crc or 0, box)
        return
    if piece and isinstance(source, BundleSource | V1Source):
        values = meter.counting(source.stream_piece(tensor, piece))
    else:
        values = meter.counting(tensor.chunks() if tensor.is_numeric else tensor.strings())
    if tensor.is_numeric:
        writer.add(tensor.key, tensor.dtype, tensor.shape, values, box)
    elif tensor.dtype == "string":
        writer.add_strings(tensor.key, tensor.shape, values, box)
    else:
        stored, stored_crc = encode_variants(values)
        writer.add_stored(tensor.key, tensor.dtype, tensor.shape, [stored], stored_crc, box)


def _in_save_order(decisions: dict[str, Decision]) -> list[Portion]:
    """As they lay in the input, so that the output's index could in turn be rebuilt from the graph."""

    def place(portion: Portion) -> tuple[bool, str, int]:
        piece = portion.piece or next(iter(portion.tensor.pieces), None)
        return (piece is None, piece.file.name.rpartition(".data")[2], piece.offset) if piece else (True, "", 0)

    return sorted((portion for decision in decisions.values() for portion in decision.portions), key=place)


def _write_bundle(decisions: dict[str, Decision], prefix: Path, meter: Meter) -> None:
    with BundleWriter(str(prefix)) as writer:
        for portion in _in_save_order(decisions):
            _write_portion(writer, portion, meter)


def write_checkpoint(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    """Always V2, which every TensorFlow since 0.12 restores through the same calls as V1."""
    _write_bundle(decisions, path, meter)
    saved = {entry.key for graph in exam.best.graphs for entry in saved_entries(graph)}
    # Data that was paired with another model's index has nothing to do with this graph.
    is_foreign = any(fault.code == "mismatched-files" for fault in exam.faults) and saved != decisions.keys()
    for part in exam.best.parts:
        if part.purpose == "graph" and not part.error and part.file.name.endswith(".meta") and not is_foreign:
            meter.write(Path(f"{path}.meta"), part.file.chunks())


def write_saved_model(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    """The fingerprint stays behind, since it is that of the old index. So do files that are stand-ins."""
    (path / "variables").mkdir(parents=True)
    stand_ins = {fault.path for fault in exam.faults if fault.code in ("git-lfs-pointer", "html-page")}
    for part in exam.best.parts:
        is_unusable = part.path in stand_ins or part.state == "absent" or (part.error and part.purpose != "graph")
        if part.purpose not in ("index", "data") and not is_unusable and part.file.name != FINGERPRINT:
            name = (
                "saved_model.pb" if part.path == exam.best.path else relative_name(part.file, exam.best.location.folder)
            )
            if not name.startswith("variables/"):
                meter.write(path / name, part.file.chunks())
    if exam.best.bundle_header:
        _write_bundle(decisions, path / "variables" / "variables", meter)
