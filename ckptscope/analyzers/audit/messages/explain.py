"""Finds the real cause in an error message. That is seldom in its first line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.messages import files, machine, variables
from ckptscope.analyzers.audit.messages.message import Message
from ckptscope.analyzers.audit.variable_set import stored_variables
from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact

# A message can match several. The earlier one is then the cause, and the later one its consequence.
_EXPLAINERS: tuple[Callable[[Message], Iterable[Cause]], ...] = (
    machine.device_pin,
    machine.missing_kernel,
    machine.channels_first,
    machine.out_of_memory,
    machine.other_release,
    files.nothing_found,
    files.unreadable,
    variables.legacy_optimizer,
    variables.missing_key,
    variables.other_dtype,
    variables.other_shape,
    variables.layer_count,
    variables.unmatched_objects,
    variables.unused_values,
    files.wrong_loader,
    variables.too_early,
)
# Colours, and line breaks that a log or a repr has spelled out.
_NOISE = re.compile(r"(?:\x1b|\\x1b|\\u001b)\[[0-9;]*m|\ufeff")
_BREAKS = re.compile(r"(?:\s|\\r\\n|\\n(?=[\\ A-Z\[]|$)|\\t(?=[\\ \[]))+")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")
LONGEST_MESSAGE = 1 << 20  # characters; of a longer log, the end is read


def explain_error(text: str, artifact: Artifact, known: list[Cause]) -> list[Cause]:
    """`known` is what the checkpoint alone has shown."""
    plain = _BREAKS.sub(" ", _NOISE.sub("", text[-LONGEST_MESSAGE:])).translate(_TYPOGRAPHY).replace("\\'", "'").strip()
    if not plain:
        raise UsageError("", "the error message to explain is empty")
    message = Message(plain, artifact, stored_variables(artifact), known)
    for explainer in _EXPLAINERS:
        if causes := list(explainer(message)):
            return causes
    fix = "Pass the whole traceback, down to its last line. Or save the model that your code builds, and use --against."
    return [
        Cause(
            codes.UNKNOWN_ERROR,
            "The message is none that ckptscope knows.",
            f"It ends: {plain[-160:]}",
            (),
            fix,
            severity="error",
        )
    ]
