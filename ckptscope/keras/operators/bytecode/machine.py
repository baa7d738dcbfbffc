"""A stack machine whose values are syntax trees: it follows one Python's instructions and computes nothing."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.bytecode import syntax
from ckptscope.keras.operators.bytecode.instructions import Python, WrongPythonError, iter_instructions
from ckptscope.keras.operators.bytecode.marshalled import Code

MAX_STEPS = 100_000
_TAKES_ANY_POSITIONAL = 0x4
_IGNORED = frozenset({"NOP", "RESUME", "PRECALL", "COPY_FREE_VARS"})
_ROTATIONS = {"ROT_TWO": 2, "ROT_THREE": 3, "ROT_FOUR": 4}
_LIST_TO_TUPLE, _UNARY_PLUS = 6, 5  # arguments of CALL_INTRINSIC_1
# What calls find beside their function from 3.11 on. A method stays an attribute of its object here.
_NULL = ast.Name("NULL")


@dataclass(frozen=True)
class Function:
    arguments: tuple[str, ...]
    variables: dict[str, ast.Name]  # the very nodes that stand for arguments and closure values; others are globals
    result: ast.expr
    assigned: tuple[ast.expr, ...]  # also those that the result does not use: computing one may change a list
    in_place: frozenset[ast.expr]  # written as `a += b`
    classic_divisions: frozenset[ast.expr]  # Python 2's `/`, which rounds integers down


class Machine:
    def __init__(self, code: Code, python: Python) -> None:
        self.code, self.python = code, python
        self.has_nulls = python.version >= (3, 11)
        self.arguments = code.local_names[: code.argument_count + code.keyword_only_count]
        self.variables = {name: ast.Name(name) for name in (*self.arguments, *code.free_names)}
        self.locals: dict[str, ast.expr] = dict(self.variables)
        self.stack: list[ast.expr] = []
        self.assigned: list[ast.expr] = []
        self.in_place: set[ast.expr] = set()
        self.classic_divisions: set[ast.expr] = set()
        self.imports: set[ast.expr] = set()
        self.keyword_names: list[ast.expr] = []
        self.steps = 0

    def run(self) -> Function:
        instructions = list(iter_instructions(self.code.bytecode, self.python))
        syntax.refuse_control_flow([name for name, _ in instructions])
        if self.code.flags & _TAKES_ANY_POSITIONAL:
            raise NoExactFormError("its function only hands `*args` on to another, whose code is not stored")
        try:
            for name, argument in instructions:
                if name == "RETURN_CONST":
                    self.load("LOAD_CONST", argument)
                if name in ("RETURN_VALUE", "RETURN_CONST"):
                    return self.finish()
                self.step(name, argument)
        except (IndexError, KeyError):
            raise WrongPythonError from None
        raise WrongPythonError

    def finish(self) -> Function:
        if len(self.stack) != 1:
            raise WrongPythonError
        marks = frozenset(self.in_place), frozenset(self.classic_divisions)
        return Function(self.arguments, self.variables, self.pop(), tuple(self.assigned), *marks)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise NoExactFormError(f"its function is longer than the limit of {MAX_STEPS:,} steps")

    def push(self, *values: ast.expr) -> None:
        self.stack += values

    def pop(self) -> ast.expr:
        return self.take(1)[0]

    def take(self, count: int) -> list[ast.expr]:
        start = len(self.stack) - count
        if start < 0 or _NULL in self.stack[start:]:
            raise WrongPythonError
        taken, self.stack[start:] = self.stack[start:], []
        return taken

    def step(self, name: str, argument: int) -> None:
        self.spend(1)
        groups = self.load, self.store, self.shuffle, self.operate, self.subscribe, self.build, self.call
        if name not in _IGNORED and not any(group(name, argument) for group in groups):
            raise NoExactFormError(f"its function is more than one expression: it uses Python's instruction {name}")

    def load(self, name: str, argument: int) -> bool:
        code = self.code
        if name == "LOAD_CONST":
            value = syntax.literal(code.constants[argument])
            self.spend(sum(1 for _ in ast.walk(value)))
            self.push(value)
        elif name in ("LOAD_FAST", "LOAD_FAST_CHECK"):
            self.push(self.local(code.local_names[argument]))
        elif name == "LOAD_FAST_LOAD_FAST":
            self.push(self.local(code.local_names[argument >> 4]), self.local(code.local_names[argument & 15]))
        elif name == "LOAD_DEREF":
            self.push(self.local(code.cell_names[argument]))
        elif name == "LOAD_GLOBAL":
            self.push(syntax.global_name(code.names[argument >> 1 if self.has_nulls else argument]))
            if self.has_nulls and argument & 1:
                self.stack.insert(len(self.stack) - (self.python.version < (3, 13)), _NULL)
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            has_flag = self.python.version >= (3, 12)
            self.push(ast.Attribute(self.pop(), code.names[argument >> 1 if has_flag else argument]))
            if argument & 1 if has_flag else self.has_nulls and name == "LOAD_METHOD":
                self.push(_NULL)
        elif name == "PUSH_NULL":
            self.push(_NULL)
        elif name == "IMPORT_NAME":
            self.push(syntax.imported(code.names[argument], *self.take(2)))
            self.imports.add(self.stack[-1])
        elif name == "IMPORT_FROM":
            self.push(ast.Attribute(self.stack[-1], code.names[argument]))
            self.imports.add(self.stack[-1])
        else:
            return False
        return True

    def local(self, name: str) -> ast.expr:
        if name not in self.locals:
            raise NoExactFormError(f"its function uses `{name}`, which has no single value")
        return self.locals[name]

    def store(self, name: str, argument: int) -> bool:
        if name == "STORE_FAST":
            value = self.locals[self.code.local_names[argument]] = self.pop()
            self.assigned.append(value)
        elif name in ("STORE_FAST_STORE_FAST", "STORE_FAST_LOAD_FAST"):
            self.store("STORE_FAST", argument >> 4)
            self.step(name.removeprefix("STORE_FAST_"), argument & 15)
        elif name == "UNPACK_SEQUENCE":
            self.spend(argument)
            packed = self.pop()
            self.push(*(ast.Subscript(packed, ast.Constant(index)) for index in reversed(range(argument))))
        elif name == "POP_TOP":
            dropped = self.pop()
            if dropped not in self.imports and not syntax.is_without_effect(dropped):
                raise NoExactFormError("its function has a statement that is called for its effect")
        else:
            return False
        return True

    def shuffle(self, name: str, argument: int) -> bool:
        stack = self.stack
        if name in _ROTATIONS:
            *below, top = self.take(_ROTATIONS[name])
            self.push(top, *below)
        elif name in ("DUP_TOP", "COPY"):
            self.push(stack[-argument if name == "COPY" else -1])
        elif name == "SWAP":
            stack[-1], stack[-argument] = stack[-argument], stack[-1]
        else:
            return False
        return True

    def operate(self, name: str, argument: int) -> bool:
        if name == "CALL_INTRINSIC_1" and argument == _UNARY_PLUS:
            name = "UNARY_POSITIVE"
        style, _, operator = name.partition("_")
        if name in syntax.UNARY:
            self.push(ast.UnaryOp(syntax.UNARY[name](), self.pop()))
        elif name == "COMPARE_OP":
            shift = {12: 4, 13: 5}.get(self.python.version[1], 0)
            self.push(syntax.comparison(self.python.comparisons[argument >> shift], *self.take(2)))
        elif name == "BINARY_OP":
            symbol = self.python.binary_operators[argument]
            self.binary(symbol.removesuffix("="), is_in_place=symbol.endswith("="))
        elif style in ("BINARY", "INPLACE") and operator in syntax.SYMBOLS:
            self.binary(syntax.SYMBOLS[operator], is_in_place=style == "INPLACE")
            if operator == "DIVIDE":
                self.classic_divisions.add(self.stack[-1])
        else:
            return False
        return True

    def binary(self, symbol: str, is_in_place: bool) -> None:
        left, right = self.take(2)
        self.push(ast.BinOp(left, syntax.BINARY[symbol](), right))
        if is_in_place:
            self.in_place.add(self.stack[-1])

    def subscribe(self, name: str, argument: int) -> bool:
        key: ast.expr
        if name == "BUILD_SLICE" and argument in (2, 3):
            self.push(syntax.slice_of(*self.take(argument)))
            return True
        if name == "BINARY_SUBSCR":
            key = self.pop()
        elif name == "BINARY_SLICE":
            key = syntax.slice_of(*self.take(2))
        elif name.startswith("SLICE+"):
            stop = self.pop() if name[-1] in "23" else None
            key = syntax.slice_of(self.pop() if name[-1] in "13" else None, stop)
        else:
            return False
        self.push(ast.Subscript(self.pop(), key))
        return True

    def build(self, name: str, argument: int) -> bool:
        if name == "BUILD_TUPLE":
            self.push(ast.Tuple(self.take(argument)))
        elif name == "BUILD_LIST":
            self.push(ast.List(self.take(argument)))
        elif name in ("BUILD_TUPLE_UNPACK", "BUILD_TUPLE_UNPACK_WITH_CALL", "BUILD_LIST_UNPACK"):
            items = [item for part in self.take(argument) for item in self.spread(part)]
            self.push(ast.List(items) if "LIST" in name else ast.Tuple(items))
        elif name in ("LIST_EXTEND", "LIST_APPEND") and argument == 1:
            start, added = self.take(2)
            self.push(ast.List(self.spread(start) + (self.spread(added) if name == "LIST_EXTEND" else [added])))
        elif name == "LIST_TO_TUPLE" or (name == "CALL_INTRINSIC_1" and argument == _LIST_TO_TUPLE):
            self.push(ast.Tuple(self.spread(self.pop())))
        else:
            return False
        return True

    def spread(self, sequence: ast.expr) -> list[ast.expr]:
        items: list[ast.expr] = sequence.elts if isinstance(sequence, ast.Tuple | ast.List) else [ast.Starred(sequence)]
        self.spend(len(items))
        return items

    def call(self, name: str, argument: int) -> bool:
        names: list[Any] = []
        if name == "KW_NAMES":
            self.keyword_names = self.spread(syntax.literal(self.code.constants[argument]))
            return True
        if self.python.version < (3, 6) and name in ("CALL_FUNCTION", "CALL_FUNCTION_VAR"):
            rest = self.spread(self.pop()) if name == "CALL_FUNCTION_VAR" else []
            pairs = self.take(2 * (argument >> 8))
            names, values = pairs[::2], self.take(argument & 255) + rest + pairs[1::2]
        elif self.python.version >= (3, 6) and name in ("CALL_FUNCTION_KW", "CALL_KW"):
            names = self.spread(self.pop())
            values = self.take(argument)
        elif name in ("CALL_FUNCTION", "CALL_METHOD", "CALL"):
            names, self.keyword_names = self.keyword_names, []
            values = self.take(argument)
        elif name == "CALL_FUNCTION_EX" and not argument:
            values = self.spread(self.pop())
        else:
            return False
        if self.has_nulls:
            if _NULL not in self.stack[-2:]:
                raise WrongPythonError
            del self.stack[-1 if self.stack[-1] is _NULL else -2]
        self.push(syntax.call(self.pop(), values, names))
        return True
