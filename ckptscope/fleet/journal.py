"""The file that `--resume` keeps: a line that says which scan it is, then a line for each finished artifact."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from importlib.metadata import version
from typing import IO, Any

from ckptscope.analyzers.scan_result import ScanChecks
from ckptscope.errors import OutputError, UsageError
from ckptscope.fleet.examine import PASSING_CODES, Job, ScanOutcome
from ckptscope.model.finding import Finding
from ckptscope.readers.walk import Found
from ckptscope.render.as_json import dumps, plain
from ckptscope.storage import paths

FORMAT, VERSION = "ckptscope-scan", 1
_LONGEST_HEADER = 64 << 10


class Journal:
    def __init__(self, path: str, root: str, checks: ScanChecks) -> None:
        if paths.is_url(path):
            raise OutputError(path, "the resume file must be a local path")
        self._path, self._release = path, version("ckptscope")
        self._offsets: dict[str, int] = {}
        place = paths.join(root, "") if paths.is_url(root) else os.path.abspath(root)
        header = plain({"format": FORMAT, "version": VERSION, "root": place, "checks": checks})
        if os.path.exists(path) and not os.path.isfile(path):
            raise OutputError(path, "is not a file; --resume takes the name of a file to keep the progress in")
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            self._file: IO[bytes] = open(path, "a+b")  # noqa: SIM115
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            self._load(header)
        except BaseException:
            self.close()
            raise

    def _unwritable(self, error: OSError) -> OutputError:
        return OutputError(self._path, f"cannot be written: {(error.strerror or str(error)).lower()}")

    def _load(self, header: dict[str, Any]) -> None:
        self._file.seek(0)
        if not (line := self._file.readline(_LONGEST_HEADER)):
            self._append(header)
            return
        self._require_same(_parsed(line), header)
        offset = len(line)
        for line in self._file:
            if isinstance(stamp := _parsed(line).get("stamp"), str):
                self._offsets[stamp] = offset
            offset += len(line)
        # An interruption can leave half a line.
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def _require_same(self, stored: dict[str, Any], header: dict[str, Any]) -> None:
        if stored.get("format") != FORMAT:
            cause = "exists and is not a resume file of ckptscope scan"
        elif stored.get("version") != VERSION:
            cause = f"is a resume file of version {stored.get('version')}, and this ckptscope reads version {VERSION}"
        elif stored.get("root") != header["root"]:
            cause = f"belongs to a scan of {stored.get('root')}"
        elif stored.get("checks") != header["checks"]:
            cause = f"belongs to a scan with other checks, {json.dumps(stored.get('checks'))}"
        else:
            return
        raise UsageError(self._path, f"{cause}; name another file")

    def _append(self, record: dict[str, Any]) -> None:
        try:
            self._file.write(dumps(record).encode() + b"\n")
            self._file.flush()
        except OSError as error:
            raise self._unwritable(error) from error

    def stamp(self, found: Found) -> str:
        """Changes with any file's name, size or time, and with the release of ckptscope."""
        files = [
            (paths.redact(file.path), file.size, entry and entry.modified, file.path in found.repeats)
            for file, entry in zip(found.location.files, found.entries, strict=True)
        ]
        return hashlib.sha256(json.dumps([self._release, found.location.kind, files]).encode()).hexdigest()[:32]

    def recall(self, job: Job) -> ScanOutcome | None:
        """None where the artifact is new or has changed, or its line is spoiled."""
        if (offset := self._offsets.pop(job.stamp, None)) is None:
            return None
        self._file.seek(offset)
        record = _parsed(self._file.readline())
        stored = record.get("outcome")
        if record.get("digest") != _digest(stored) or not isinstance(stored, dict):
            return None
        findings = [Finding.from_json({**finding, "subjects": ()}) for finding in stored["findings"]]
        return ScanOutcome(**{**stored, "findings": findings})

    def record(self, job: Job, outcome: ScanOutcome) -> None:
        if not any(finding.code in PASSING_CODES for finding in outcome.findings):
            stored = plain(outcome)
            self._append(
                {"path": plain(job.location.path), "stamp": job.stamp, "outcome": stored, "digest": _digest(stored)}
            )

    def close(self) -> None:
        # Each line was flushed, so this can only repeat a failure that is being reported.
        with suppress(OSError):
            self._file.close()


def _digest(outcome: object) -> str:
    return hashlib.sha256(json.dumps(outcome, sort_keys=True).encode()).hexdigest()[:16]


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
