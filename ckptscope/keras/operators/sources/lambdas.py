"""A Lambda layer's function applied to expressions. Its syntax tree is walked; none of its code runs."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Component, Constant, Layer, leaves
from ckptscope.keras.operators.algebra import arithmetic, arrays, constants
from ckptscope.keras.operators.algebra.core import apply, cast
from ckptscope.keras.operators.algebra.expression import Expression, Size, dimensions, dtype_of, rank
from ckptscope.keras.operators.bytecode.decompile import decompile
from ckptscope.keras.operators.bytecode.machine import Function
from ckptscope.keras.operators.bytecode.stored import StoredName, stored_function
from ckptscope.keras.operators.sources import python
from ckptscope.keras.operators.sources.dialect import Dialect
from ckptscope.keras.operators.sources.names import call_named, named_value, sensible_arguments

# Keras passes these at each call, whatever their defaults.
_GIVEN_BY_KERAS = ("mask", "training")
# Theano's and JAX's tensors, and numpy's arrays, have them as methods.
_REDUCING_METHODS = ("sum", "mean", "max", "min", "prod")


@dataclass(frozen=True)
class _Global:
    """A dotted name that is still to be continued or called."""

    name: str


def apply_lambda(layer: Layer, inputs: Any, dialect: Dialect) -> Any:
    stored, extra = stored_function(layer), layer.arguments.get("arguments") or {}
    if not isinstance(extra, dict):
        raise NoExactFormError("its arguments are damaged")
    if isinstance(stored, StoredName):
        if not stored.module or stored.module in ("builtins", "__main__"):
            raise NoExactFormError(f"only the name of its function, {stored.name}, is stored")
        arguments = {name: _stored_value(value) for name, value in extra.items()}
        return call_named(f"{stored.module}.{stored.name}", [inputs], arguments, dialect)
    function = decompile(stored.code)
    if not function.arguments:
        raise NoExactFormError("its function takes no input")
    values = {name: value for name, value in stored.values.items() if name not in _GIVEN_BY_KERAS}
    values |= {name: value for name, value in extra.items() if name in function.arguments}
    evaluator = _Evaluator(function, values, dialect)
    evaluator.results[function.variables[function.arguments[0]]] = inputs
    with sensible_arguments("an operator"):
        for assigned in function.assigned:
            evaluator.evaluate(assigned)
        return evaluator.value(function.result)


def _stored_value(value: Any) -> Any:
    if isinstance(value, Constant):
        return constants.array(value.value, value.dtype)
    if isinstance(value, dict) and value.keys() == {"type", "value"} and value["type"] == "ndarray":
        return constants.array(value["value"])
    if any(isinstance(leaf, Component) for leaf in leaves(value)):
        raise NoExactFormError("its function uses an object of which only a config is stored")
    return python.StoredList(value) if isinstance(value, list) else value


class _Evaluator:
    def __init__(self, function: Function, stored: dict[str, Any], dialect: Dialect) -> None:
        self.function, self.stored, self.dialect = function, stored, dialect
        self.results: dict[ast.expr, Any] = {}

    def evaluate(self, node: ast.expr) -> Any:
        if node not in self.results:
            self.results[node] = self.compute(node)
        return self.results[node]

    def value(self, node: ast.expr | None) -> Any:
        result = None if node is None else self.evaluate(node)
        if isinstance(result, _Global):
            if (known := named_value(result.name, self.dialect)) is NotImplemented:
                raise NoExactFormError(f"its function uses the global {result.name}, whose value is not stored")
            return known
        return result

    def values(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            values += python.items_of(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
        return values

    def compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if self.function.variables.get(name) is node:
                if name not in self.stored:
                    raise NoExactFormError(f"its function uses {name}, whose value is not stored")
                return _stored_value(self.stored[name])
            case ast.Name(name):
                return _Global(name)
            case ast.List(items):
                return python.checked(self.values(items))
            case ast.Tuple(items):
                return python.checked(tuple(self.values(items)))
            case ast.Slice(start, stop, step):
                return slice(self.value(start), self.value(stop), self.value(step))
            case ast.Attribute(owner, name):
                parent = self.evaluate(owner)
                return _Global(f"{parent.name}.{name}") if isinstance(parent, _Global) else _attribute(parent, name)
            case ast.Subscript(owner, key):
                return _item(self.value(owner), self.value(key))
            case ast.UnaryOp(operator, operand):
                return _unary(operator, self.value(operand))
            case ast.BinOp(left, operator, right):
                return self.binary(node, type(operator), self.value(left), self.value(right))
            case ast.Compare(left, [operator], [right]):
                return self.compare(type(operator), self.value(left), self.value(right))
            case ast.Call(function, args, keywords):
                return self.call(function, self.values(args), {str(k.arg): self.value(k.value) for k in keywords})
        raise NoExactFormError("its function is more than one expression")

    def binary(self, node: ast.expr, kind: type[ast.AST], left: Any, right: Any) -> Any:
        if node in self.function.in_place and not isinstance(left, Expression | Size | int | float | tuple):
            raise NoExactFormError("its function changes a list or an array in place")
        if node in self.function.classic_divisions and arithmetic.is_whole(left, right):
            kind = ast.FloorDiv
        return python.operate(kind, left, right)

    def compare(self, kind: type[ast.AST], left: Any, right: Any) -> Any:
        if kind in (ast.Eq, ast.NotEq) and not self.dialect.is_tensorflow_2:
            raise NoExactFormError("it uses == or !=, which compare tensors by value only from TensorFlow 2 on")
        return python.operate(kind, left, right)

    def call(self, function: ast.expr, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(function, ast.Attribute) and not isinstance(owner := self.evaluate(function.value), _Global):
            return _call_method(owner, function.attr, args, kwargs)
        if not isinstance(callee := self.evaluate(function), _Global):
            raise NoExactFormError("its function calls another, whose code is not stored")
        return call_named(callee.name, args, kwargs, self.dialect)


def _unary(operator: ast.unaryop, value: Any) -> Any:
    if isinstance(operator, ast.UAdd):
        return value
    if isinstance(operator, ast.USub):
        return -value if python.is_number(value) else apply("negative", value)
    if dtype_of(value) != "bool":
        raise NoExactFormError("it computes with the bits of integers")
    return apply("logical_not", value)


def _item(owner: Any, key: Any) -> Any:
    if isinstance(owner, dict):
        return owner[key]
    if python.is_sequence(owner):
        item = owner[key]
        return python.StoredList(item) if isinstance(owner, python.StoredList) and isinstance(item, list) else item
    if isinstance(key, list):
        raise NoExactFormError("it indexes with a list")
    return arrays.get_item(owner, key)


def _attribute(owner: Any, name: str) -> Any:
    if hasattr(owner, "shape"):
        match name:
            case "shape" | "_keras_shape":
                return dimensions(owner)
            case "ndim":
                return rank(owner)
            case "T":
                return arrays.transpose(owner)
            case "dtype" if dtype_of(owner):
                return dtype_of(owner)
    if isinstance(owner, tuple) and name in ("rank", "ndims"):
        return len(owner)
    if isinstance(owner, int | Size) and name == "value":  # of a Dimension in TensorFlow 1
        return owner
    raise NoExactFormError(f"its function reads the attribute {name}, which has no form here")


def _call_method(owner: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(owner, tuple) and name == "as_list":
        return list(owner)
    if hasattr(owner, "shape"):
        if name == "get_shape":
            return dimensions(owner)
        if name == "astype":
            return cast(owner, *args, **kwargs)
        if name == "reshape" and not kwargs:
            return arrays.reshape(owner, args[0] if len(args) == 1 else args)
        if name in _REDUCING_METHODS and len(args) <= 1:
            return arithmetic.reduce(name, owner, *args, **kwargs)
    raise NoExactFormError(f"its function calls the method {name}, which has no form here")
