"""The Python that a fix prints. It takes the user's model to be `model`, and their session `sess`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ckptscope.model.artifact import Artifact
from ckptscope.model.fix import PythonCode

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#.*""")
_MODULES = {"tf": "import tensorflow as tf", "np": "import numpy as np", "os": "import os"}


def with_imports(lines: Sequence[str], v1: str, keras: str) -> PythonCode:
    """`v1` is the expression for TensorFlow 1's functions, and `keras` the line that imports Keras."""
    used = set(re.findall(r"(?<![\w.])(\w+)\.", "\n".join(_STRING.sub("", line) for line in lines)))
    if "v1" in used:
        used.add("tf")
        if v1 == "tf":
            lines = [re.sub(rf"({_STRING.pattern})|(?<![\w.])v1\.", lambda m: m[1] or "tf.", line) for line in lines]
        else:
            lines = [f"v1 = {v1}", *lines]
    return PythonCode(*(line for name, line in (_MODULES | {"keras": keras}).items() if name in used), *lines)


def import_graph(artifact: Artifact | None, path: str) -> list[str]:
    """Leaves the graph in `graph`, with its nodes under their own names."""
    if artifact and artifact.graphs[0].file.is_text:
        parse = [
            "from google.protobuf import text_format",
            f"graph_def = text_format.Parse(open({path!r}).read(), v1.GraphDef())",
        ]
    else:
        parse = [f"graph_def = v1.GraphDef.FromString(open({path!r}, 'rb').read())"]
    return [*parse, "with tf.Graph().as_default() as graph:", "    tf.import_graph_def(graph_def, name='')"]


def restore_with_graph(prefix: str, meta: str | None = None) -> list[str]:
    return [
        "sess = v1.Session(graph=tf.Graph())",
        "with sess.graph.as_default():",
        f"    v1.train.import_meta_graph({meta or prefix + '.meta'!r}, clear_devices=True).restore(sess, {prefix!r})",
    ]


def load_in_session(path: str, tags: Sequence[str]) -> list[str]:
    return ["sess = v1.Session(graph=tf.Graph())", f"v1.saved_model.loader.load(sess, {list(tags)!r}, {path!r})"]


def restore_only(prefix: str, condition: str) -> list[str]:
    """`condition` is about a variable `v` and the `saved` shapes."""
    return [
        f"saved = dict(tf.train.list_variables({prefix!r}))",
        f"fitting = [v for v in v1.global_variables() if {condition}]",
        "sess.run(v1.global_variables_initializer())",
        f"v1.train.Saver(fitting).restore(sess, {prefix!r})",
        "print('not restored:', sorted({v.name for v in v1.global_variables()} - {v.name for v in fitting}))",
    ]
