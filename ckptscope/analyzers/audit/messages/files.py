"""Errors about the path, the bytes or the format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.causes.generations import TO_KERAS_3
from ckptscope.analyzers.audit.checks.folder import RELATIVE_PATHS
from ckptscope.analyzers.audit.messages.message import Message, error
from ckptscope.findings import codes
from ckptscope.model import wording


def _wrong_path(message: Message, detail: str) -> Cause:
    path = message.artifact.path
    what = "the prefix, which is no file's name" if message.artifact.format.is_checkpoint else "this path"
    return error(
        codes.WRONG_PATH,
        f"TensorFlow was given the wrong path. It wants {path}.",
        detail,
        (path,),
        f"Pass {what}: {path}",
    )


def nothing_found(message: Message) -> Iterator[Cause]:
    got_none = message.find(
        "save_path=None",
        "save_path when it is None",
        "Couldn't match files for checkpoint",
        r"'NoneType' object has no attribute '(model_checkpoint_path|endswith)'",
    )
    absent = message.find(
        "Failed to find any matching files",
        "is not a valid checkpoint",
        "No such file or directory",
        "SavedModel file does not exist",
        "Failed to get matching files",
        "Couldn't find 'checkpoint' file",
        "No file or directory found",
        "File not found: filepath",
    )
    if not got_none and not absent:
        return
    if stored := message.known_cause(codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE, codes.INCOMPLETE_CHECKPOINT):
        yield replace(stored, severity="error")
    elif got_none:
        headline = "tf.train.latest_checkpoint returned None, so nothing was restored."
        detail = "It takes the folder, not a prefix, and needs a state file named checkpoint in it."
        yield error(
            codes.WRONG_PATH,
            headline,
            detail,
            (message.artifact.path,),
            f"Restore from {message.artifact.path} directly.",
            RELATIVE_PATHS,
        )
    else:
        yield _wrong_path(message, "A relative path counts from the working directory of the program.")


def unreadable(message: Message) -> Iterator[Cause]:
    artifact = message.artifact
    foreign = message.find(
        "not an sstable", "too short to be an sstable", "Unable to open table file", "file signature not found"
    )
    damaged = message.find(
        "Checksum does not match",
        "block checksum mismatch",
        "Read (less|fewer) bytes than requested",
        "truncated file",
        "corrupted compressed block",
        "Bad CRC-32",
        "DataLossError",
    )
    if foreign and artifact.is_whole:
        is_checkpoint = artifact.format.is_checkpoint
        detail = (
            "A .data, .index or .meta file, or a folder, gives this error."
            if is_checkpoint
            else "It was read as another format; Keras picks the reader by the extension."
        )
        yield _wrong_path(message, detail)
    elif foreign or damaged:
        fault = next((part.error for part in artifact.parts if part.error), None)
        detail = (
            f"{fault}."
            if fault
            else "Every file here has its full size, so a value is damaged, or the program read another copy."
        )
        yield error(
            codes.DAMAGED_CHECKPOINT,
            "The file that was read is damaged.",
            detail,
            (artifact.path,),
            wording.command("verify", artifact.path),
        )


def wrong_loader(message: Message) -> Iterator[Cause]:
    path = message.artifact.path
    if message.find("File format not supported.{0,400}Keras 3"):
        headline = "The program has Keras 3, which loads only .keras, .weights.h5 and .h5 files."
        fix = (
            "Give the file the extension of its format."
            if message.saved.layout in ("named", "positional")
            else TO_KERAS_3
        )
        yield error(codes.KERAS_GENERATION, headline, "", (path,), fix)
    elif message.find("No model (config )?found in (the file|config file)", "Cannot create group in read.only mode"):
        fix = "Build the model from code, and call load_weights."
        yield error(codes.WRONG_LOADER, "load_model was given a file that holds weights only.", "", (path,), fix)
    elif message.find("_CHECKPOINTABLE_OBJECT_GRAPH not found") and message.saved.layout == "names":
        fix = "Restore it with tf.compat.v1.train.Saver. If this is one of several chained errors, pass them all."
        yield error(
            codes.WRONG_LOADER, "The checkpoint is name-based, and was read as an object-based one.", "", (path,), fix
        )
