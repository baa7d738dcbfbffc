"""The function of a Lambda layer, as each generation of Keras stores it in the layer's config."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Component, Layer
from ckptscope.keras.operators.bytecode.decompile import decompile, source_of
from ckptscope.keras.operators.bytecode.marshalled import Code, read_code


@dataclass(frozen=True)
class StoredCode:
    code: Code
    values: dict[str, Any]  # of the closure and the default arguments, by name, as JSON has them


@dataclass(frozen=True)
class StoredName:
    module: str | None
    name: str


@dataclass(frozen=True)
class LambdaDescription:
    """What could be read of a Lambda layer's function."""

    name: str | None = None
    file: str | None = None
    line: int | None = None
    names_used: tuple[str, ...] = ()
    expression: str | None = None  # as Python
    problem: str | None = None  # why there is no expression

    def __str__(self) -> str:
        if self.expression:
            return self.expression
        place = f" from {self.file}, line {self.line}" if self.file else ""
        uses = f", which uses {', '.join(self.names_used)}" if self.names_used else ""
        return f"{self.name}{place}{uses}" if self.name else "an unreadable function"


def stored_function(layer: Layer) -> StoredCode | StoredName:
    stored, module = layer.arguments.get("function"), layer.arguments.get("module")
    if isinstance(stored, Component):
        inner = stored.arguments
        if stored.kind == "function":
            return StoredName(stored.module, str(inner.get("name")))
        stored = inner.get("value") or [inner.get("code"), inner.get("defaults"), inner.get("closure")]
    if isinstance(stored, str) and layer.arguments.get("function_type") != "lambda":
        return StoredName(module if isinstance(module, str) else None, stored)
    # Keras 1.0 stores the code alone.
    parts = [stored, None, None] if isinstance(stored, str) else _items(stored)
    if len(parts) != 3 or not isinstance(parts[0], str):
        raise NoExactFormError("its config holds no function")
    code = read_code(_marshalled(parts[0]))
    arguments = code.local_names[: code.argument_count]
    defaults = dict(zip(reversed(arguments), reversed(_items(parts[1])), strict=False))
    return StoredCode(code, defaults | dict(zip(code.free_names, _items(parts[2]), strict=False)))


def _items(stored: Any) -> list[Any]:
    return list(stored) if isinstance(stored, list | tuple) else []


def _marshalled(text: str) -> bytes:
    """Base64 from Keras 2.1 on. Before that a character is a byte, and a code object always has a zero byte."""
    if "\0" in text:
        return text.encode("raw_unicode_escape")
    try:
        return base64.b64decode(text)
    except ValueError:
        raise NoExactFormError("its bytecode is damaged") from None


def read_lambda(layer: Layer) -> LambdaDescription:
    """What a Lambda layer computes or, failing that, where its function came from. It never raises."""
    try:
        stored = stored_function(layer)
    except NoExactFormError as problem:
        return LambdaDescription(problem=str(problem))
    if isinstance(stored, StoredName):
        name = f"{stored.module}.{stored.name}" if stored.module else stored.name
        return LambdaDescription(name, problem="only its function's name is stored")
    code = stored.code
    facts = code.name, code.file, code.line, tuple(dict.fromkeys(_names_used(code)))
    try:
        expression = source_of(decompile(code))
    except NoExactFormError as problem:
        return LambdaDescription(*facts, problem=str(problem))
    return LambdaDescription(*facts, expression, None if expression else "its expression is too long to print")


def pythons_of(layer: Layer) -> tuple[str, ...] | None:
    """Those that can have written a Lambda's bytecode: none if it is unreadable. None if it holds no bytecode."""
    try:
        stored = stored_function(layer)
    except NoExactFormError:
        return ()
    return stored.code.pythons if isinstance(stored, StoredCode) else None


def _names_used(code: Code) -> list[str]:
    inner = [name for constant in code.constants if isinstance(constant, Code) for name in _names_used(constant)]
    return [*code.names, *inner]


def describe_lambda(layer: Layer) -> str:
    return str(read_lambda(layer))
