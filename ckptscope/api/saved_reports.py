"""A `Report` again from what its command printed with `--json`."""

from __future__ import annotations

import sys
import typing
from dataclasses import replace
from typing import Any

import ckptscope
from ckptscope.api.result import Report
from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.model.finding import Finding
from ckptscope.model.fix import stored_fix
from ckptscope.render.from_json import MismatchError, rebuilt


def result_type(command: str) -> Any | None:
    """What the function of that name reports; None if it is no command."""
    function = getattr(ckptscope, command) if command in ckptscope.__all__ else None
    if not (annotation := getattr(function, "__annotations__", {}).get("return")):
        return None
    # Only this annotation: those of the parameters may name types that are imported for mypy alone.
    returned = eval(annotation, vars(sys.modules[function.__module__]))
    return typing.get_args(returned)[0] if typing.get_origin(returned) is Report else None


def _findings(stored: Any) -> tuple[Finding, ...]:
    findings = rebuilt(tuple[Finding, ...], stored)
    return tuple(
        replace(finding, fix=stored_fix(finding.fix, row.get("fix_kind")))
        for finding, row in zip(findings, stored, strict=True)
    )


def report_from_json(document: dict[str, Any], path: str) -> Report[Any]:
    """`path` is the file that holds the `document`. Keys that this release does not know are left out."""
    command = document["command"]
    if (kind := result_type(command)) is None:
        raise UnsupportedError(path, f"is a report of {command[:40]}, a command that this ckptscope does not have")
    try:
        return Report(
            command,
            rebuilt(str, document.get("path", path)),
            rebuilt(kind, document["result"]),
            _findings(document.get("findings", [])),
            rebuilt(tuple[str, ...], document.get("unchecked", [])),
            _findings(document.get("ignored", [])),
        )
    except MismatchError as error:
        raise DamagedError(path, f"is not what ckptscope {command} --json prints: {error}") from error
