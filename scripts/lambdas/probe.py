"""Prints what this Python knows about its bytecode, and compiles the sources on standard input. Runs on 2.7 too."""

import base64
import json
import marshal
import opcode
import sys


def opcode_table():
    caches = getattr(opcode, "_inline_cache_entries", {})
    if not isinstance(caches, dict):
        caches = dict(zip(opcode.opname, caches))
    real = {name: number for name, number in opcode.opmap.items() if number < 256}
    return {
        "opcodes": {name: number for name, number in real.items() if not name.startswith("INSTRUMENTED_")},
        "first_with_argument": opcode.HAVE_ARGUMENT,
        "caches": {name: count for name, count in caches.items() if count},
        "comparisons": list(opcode.cmp_op),
        "binary_operators": [symbol for _, symbol in getattr(opcode, "_nb_ops", [])],
    }


def marshalled(source):
    """The function `f` that the source defines, or None if this Python lacks its syntax."""
    scope = {}
    try:
        exec(compile(source, "model.py", "exec"), scope)
    except SyntaxError:
        return None
    return base64.b64encode(marshal.dumps(scope["f"].__code__)).decode("ascii")


if __name__ == "__main__":
    version = ".".join(map(str, sys.version_info[:2]))
    json.dump(
        {"version": version, "table": opcode_table(), "code": list(map(marshalled, json.load(sys.stdin)))}, sys.stdout
    )
