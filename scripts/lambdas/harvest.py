"""Takes the opcode tables, and the tests' compiled functions, from real Pythons.

python scripts/lambdas/harvest.py PYTHON...      one for each of 2.7 and 3.5 to 3.13
"""

import argparse
import json
import lzma
import random
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
OPCODES = ROOT / "ckptscope/keras/operators/bytecode/opcodes.json"
SAMPLES = ROOT / "tests/data/lambdas.json.xz"

# Each body, and the expression that it amounts to.
BODIES = [
    ("a, b = x\n return a - b", "x[0] - x[1]"),
    ("a = x + 1\n b = x * 2\n a, b = b, a\n return a / b", "x * 2 / (x + 1)"),
    ("a, b, c = x + 1, x + 2, x + 3\n return a - b - c", "x + 1 - (x + 2) - (x + 3)"),
    ("a = b = x + 1\n return a * b", "(x + 1) * (x + 1)"),
    ("'Scales.'\n x /= 127.5\n x -= 1.0\n return x", "x / 127.5 - 1.0"),
    ("import tensorflow as t\n return t.abs(x)", "tensorflow.abs(x)"),
    ("import keras.backend as B\n return B.abs(x)", "keras.backend.abs(x)"),
    ("import tensorflow.keras.backend as B\n return B.abs(x)", "tensorflow.keras.backend.abs(x)"),
    ("import keras.backend\n return keras.backend.abs(x)", "keras.backend.abs(x)"),
    ("from keras.backend import abs, exp\n return abs(exp(x))", "keras.backend.abs(keras.backend.exp(x))"),
    ("return K.maximum(*x)", "K.maximum(*x)"),
    ("return K.reshape(x, (-1, *y, 2))", "K.reshape(x, (-1, *y, 2))"),
    ("return x @ y", "x @ y"),
    ("return x * 12345678901234567890123", "x * 12345678901234567890123"),
    ("return [" + ", ".join(f"x + {n}" for n in range(300)) + "][299]", None),
]
REFUSED = [
    ("return x if y else -x", "branch"),
    ("for a in y:\n  x = x + a\n return x", "loop"),
    ("return [a for a in x]", "loop"),
    ("return K.map_fn(lambda a: a, x)", "another function"),
    ("y.append(x)\n return y", "effect"),
    ("y[0] = x\n return y", "STORE_SUBSCR"),
    ("return K.sum(x, **y)", "instruction"),
]


def expression(rng, depth):
    """A random expression. Every operator has a variable below it, so that no Python folds it."""
    if depth == 0:
        return rng.choice(["x", "y", "scale", "x[0]", "x.shape"])

    def inner():
        return expression(rng, rng.randrange(depth))

    def operand():
        constants = ["2", "-1", "0.5", "-2.5", "1e-07", "70000", "None", "True", "'float32'", "(1, 2)", "[1, 2, 3]"]
        return rng.choice(constants) if rng.random() < 0.5 else inner()

    def key():
        return rng.choice([":", "1:", ":-1", "::2", "1:y", "::-1", "...", "None", "0", "-1"])

    operator = rng.choice(["+", "-", "*", "/", "//", "%", "**", "&", "|", "<", "<=", "==", "!=", ">", ">="])
    function = rng.choice(["K.sum", "tf.math.reduce_max", "abs", "x.get_shape", "y", "backend.mean"])
    keywords = rng.sample(["axis", "keepdims", "name"], rng.randrange(3))
    forms = [
        lambda: f"({inner()} {operator} {operand()})",
        lambda: f"({rng.choice(['2', '0.5', '(-3)'])} {operator} {inner()})",
        lambda: f"({rng.choice('-+~')}{inner()})",
        lambda: f"{inner()}[{', '.join(key() for _ in range(rng.randint(1, 3)))}]",
        lambda: f"{function}({', '.join([inner()] + [f'{name}={operand()}' for name in keywords])})",
        lambda: f"K.stack([{inner()}, {operand()}], ({inner()}, {operand()}))",
    ]
    return rng.choice(forms)()


def cases(count):
    rng = random.Random(0)
    for _ in range(count):
        text = expression(rng, 4)
        yield {"source": f"f = (lambda scale: lambda x, y: {text})(2)", "expression": text}
    for body, text in BODIES:
        yield {"source": f"def f(x, y):\n {body}", "expression": text or body[len("return ") :]}
    for body, reason in REFUSED:
        yield {"source": f"def f(x, y):\n {body}", "reason": reason}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--count", type=int, default=100, help="random expressions")
    options = parser.parse_args()
    samples, tables = [{**case, "code": {}} for case in cases(options.count)], {}
    sources = json.dumps([sample["source"] for sample in samples]).encode()
    for python in options.pythons:
        answer = json.loads(
            subprocess.check_output([python, "-W", "ignore", Path(__file__).with_name("probe.py")], input=sources)
        )
        tables[answer["version"]] = answer["table"]
        for sample, code in zip(samples, answer["code"]):
            if code:
                sample["code"][answer["version"]] = code
    lines = [f'"{version}": {json.dumps(table, sort_keys=True)}' for version, table in tables.items()]
    OPCODES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    SAMPLES.write_bytes(lzma.compress(json.dumps(samples).encode()))


if __name__ == "__main__":
    main()
