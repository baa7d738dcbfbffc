"""The `checkpoint` file, which names the newest checkpoint of a folder."""

from __future__ import annotations

import codecs
from typing import NamedTuple

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import protos
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.formats.text_file import encoding_of
from ckptscope.storage.files import File

NAME = "checkpoint"


class State(NamedTuple):
    latest: str
    kept: tuple[str, ...] = ()
    timestamps: tuple[float, ...] = ()  # one for each of `kept`, where CheckpointManager wrote the file
    last_preserved: float = 0.0
    has_bom: bool = False  # TensorFlow cannot read such a file


def read_state(file: File) -> State:
    from google.protobuf import text_format

    if file.size > MAX_SIDE_FILE_BYTES:
        raise LimitError(file.path, f"a state file is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
    data = file.read(0, file.size)
    try:
        proto = text_format.Merge(data.decode(encoding_of(data)), protos.CheckpointState())
    except UnicodeDecodeError as error:
        raise DamagedError(file.path, "is not UTF-8 text; save it again as UTF-8 without a BOM") from error
    except (text_format.ParseError, ValueError) as error:
        raise DamagedError(file.path, f"does not parse: line {str(error)[:160]}") from error
    if not proto.model_checkpoint_path:
        raise DamagedError(file.path, "has no model_checkpoint_path line")
    return State(
        proto.model_checkpoint_path,
        tuple(proto.all_model_checkpoint_paths),
        tuple(proto.all_model_checkpoint_timestamps),
        proto.last_preserved_timestamp,
        data.startswith(codecs.BOM_UTF8) or encoding_of(data) != "utf-8-sig",
    )


def encode_state(state: State) -> bytes:
    from google.protobuf import text_format

    proto = protos.CheckpointState(
        model_checkpoint_path=state.latest,
        all_model_checkpoint_paths=state.kept,
        all_model_checkpoint_timestamps=state.timestamps,
        last_preserved_timestamp=state.last_preserved,
    )
    return text_format.MessageToString(proto, as_utf8=False).encode()
