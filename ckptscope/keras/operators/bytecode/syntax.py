"""The syntax nodes that instructions stand for."""

from __future__ import annotations

import ast
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.bytecode.instructions import WrongPythonError
from ckptscope.keras.operators.bytecode.marshalled import Code

UNARY: dict[str, type[ast.unaryop]] = {
    "UNARY_NEGATIVE": ast.USub, "UNARY_POSITIVE": ast.UAdd, "UNARY_INVERT": ast.Invert,
}  # fmt: skip
SYMBOLS = {
    "ADD": "+", "SUBTRACT": "-", "MULTIPLY": "*", "DIVIDE": "/", "TRUE_DIVIDE": "/", "FLOOR_DIVIDE": "//",
    "MODULO": "%", "POWER": "**", "MATRIX_MULTIPLY": "@", "AND": "&", "OR": "|", "XOR": "^", "LSHIFT": "<<",
    "RSHIFT": ">>",
}  # fmt: skip
BINARY: dict[str, type[ast.operator]] = {
    "+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod, "**": ast.Pow,
    "@": ast.MatMult, "&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor, "<<": ast.LShift, ">>": ast.RShift,
}  # fmt: skip
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt, "<=": ast.LtE, "==": ast.Eq, "!=": ast.NotEq, ">": ast.Gt, ">=": ast.GtE,
}  # fmt: skip


def refuse_control_flow(instructions: list[str]) -> None:
    if any(name in ("FOR_ITER", "GET_ITER") for name in instructions):
        raise NoExactFormError("its function has a loop")
    if any("JUMP" in name or name.startswith("SETUP_") for name in instructions):
        raise NoExactFormError("its function has a branch")
    if any(name in ("MAKE_FUNCTION", "MAKE_CLOSURE") for name in instructions):
        raise NoExactFormError("its function defines another function")


def literal(value: Any) -> ast.expr:
    if isinstance(value, Code):
        raise NoExactFormError("its function defines another function")
    if isinstance(value, tuple):
        return ast.Tuple([literal(item) for item in value])
    if isinstance(value, int | float) and repr(value).startswith("-"):  # or `(-2) ** x` would print as `-2 ** x`
        return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(value)


def global_name(name: str) -> ast.expr:
    # Python 2 looks these up as it does any other name.
    return ast.Constant(name == "True") if name in ("True", "False") else ast.Name(name)


def imported(module: str, level: ast.expr, names: ast.expr) -> ast.expr:
    """What IMPORT_NAME yields: the whole path for `from a.b import c`, and `a` for `import a.b`."""
    if isinstance(level, ast.Constant) and level.value:
        raise NoExactFormError("its function imports from its own package, which is not stored")
    first, *rest = module.split(".")
    node: ast.expr = ast.Name(first)
    if isinstance(names, ast.Tuple):
        for part in rest:
            node = ast.Attribute(node, part)
    return node


def comparison(symbol: str, left: ast.expr, right: ast.expr) -> ast.expr:
    if symbol not in _COMPARISONS:
        raise NoExactFormError(f"its function uses `{symbol}`")
    return ast.Compare(left, [_COMPARISONS[symbol]()], [right])


def slice_of(*parts: ast.expr | None) -> ast.expr:
    return ast.Slice(*(None if isinstance(part, ast.Constant) and part.value is None else part for part in parts))


def call(function: ast.expr, values: list[ast.expr], names: list[ast.expr]) -> ast.expr:
    """The last values are those of the named arguments."""
    keywords = [name.value for name in names if isinstance(name, ast.Constant) and isinstance(name.value, str)]
    split = len(values) - len(names)
    if split < 0 or len(keywords) != len(names):
        raise WrongPythonError
    return ast.Call(function, values[:split], list(map(ast.keyword, keywords, values[split:])))


def is_without_effect(statement: ast.expr) -> bool:
    """Whether dropping a statement leaves the numbers as they are."""
    match statement:
        case ast.Call(func=ast.Name(id="print") | ast.Attribute(attr="set_shape")):
            return True
    return False
