"""Results from their JSON again, by the annotations of their types. The inverse of `as_json.plain`."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any

from ckptscope.render.as_json import keys_of

_NOT_FINITE = ("nan", "inf", "-inf")
_LARGEST_INTEGER = 1 << 256  # far past any count, and small enough to become a float
_ABSENT = object()
_Reader = Callable[[Any], Any]


class MismatchError(ValueError):
    """A stored value is not of its field's type."""


def _expect(value: Any, kind: type) -> Any:
    """A key that an older release did not write yet gives the empty value of its type."""
    if value is _ABSENT:
        return kind()
    is_too_large = isinstance(value, int) and abs(value) > _LARGEST_INTEGER
    if is_too_large or type(value) is not kind:
        raise MismatchError(f"it holds {repr(value)[:40]} where a value of type {kind.__name__} belongs")
    return value


def _real(value: Any) -> float:
    return float(value if type(value) is float or value in _NOT_FINITE else _expect(value, int))


def _first_that_fits(options: tuple[Any, ...]) -> _Reader:
    def read(value: Any) -> Any:
        if (value is None or value is _ABSENT) and type(None) in options:
            return None
        for option in options:
            try:
                return _reader(option)(value)
            except MismatchError as error:
                failure = error
        raise failure

    return read


def _record(kind: type) -> _Reader:
    hints, keys = typing.get_type_hints(kind), keys_of(kind) or {}
    parameters = inspect.signature(kind).parameters.values()
    fields = [(one.name, keys[one.name], one.default is one.empty) for one in parameters if one.name in keys]

    def read(value: Any) -> Any:
        stored = _expect(value, dict)
        return kind(
            **{
                name: _reader(hints[name])(stored.get(key, _ABSENT))
                for name, key, is_required in fields
                if is_required or key in stored
            }
        )

    return read


def _fixed_tuple(kinds: tuple[Any, ...]) -> _Reader:
    def read(value: Any) -> Any:
        if len(items := _expect(value, list)) != len(kinds):
            raise MismatchError(f"it holds {len(items):,} values where {len(kinds)} belong")
        return tuple(_reader(kind)(item) for kind, item in zip(kinds, items, strict=True))

    return read


@cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (Any, object):
        return lambda value: None if value is _ABSENT else value
    if kind is float:
        return _real
    if kind in (str, int, bool, type(None)):
        return lambda value: _expect(value, kind)
    if origin is typing.Literal:
        # A later release may have more choices.
        return lambda value: _expect(value, type(arguments[0]))
    if origin in (typing.Union, types.UnionType):
        return _first_that_fits(
            tuple(sorted(arguments, key=lambda option: (option is float, option is not type(None))))
        )
    if origin is dict:
        return lambda value: {key: _reader(arguments[1])(item) for key, item in _expect(value, dict).items()}
    if origin is list or (origin is tuple and arguments[1:] == (...,)):
        return lambda value: origin(map(_reader(arguments[0]), _expect(value, list)))
    return _fixed_tuple(arguments) if origin is tuple else _record(kind)


def rebuilt(kind: Any, stored: Any) -> Any:
    """`stored` as a value of type `kind`. Keys that the type does not know are left out."""
    return _reader(kind)(stored)
