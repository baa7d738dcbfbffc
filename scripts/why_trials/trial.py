"""One fault: the code that makes its files, the code that then fails, and what must hold once it is fixed."""

import re
from typing import NamedTuple

LOAD_MODEL = "model = keras.models.load_model(PATH)"
LOAD_WEIGHTS = "model.load_weights(PATH)"
LOAD = "model = tf.saved_model.load(PATH)"
RESTORE = "v1.train.Saver().restore(sess, PATH)"
PARSE = "graph_def = v1.GraphDef()\ngraph_def.ParseFromString(open(PATH, 'rb').read())\ntf.import_graph_def(graph_def)"
LFS = "b'version https://git-lfs.github.com/spec/v1\\noid sha256:' + b'5e' * 32 + b'\\nsize 12345\\n'"
HTML = "b'\\n\\n\\n<!DOCTYPE html>\\n<html lang=en><head><title>Sign in</title></head><body></body></html>'"
SAVE = "keep(dense_net(), 4).save(PATH)"
SAVE_WEIGHTS = "keep(dense_net(), 4).save_weights(PATH)"
BUILD = "model = dense_net()"
SAVE_GRAPH = "graph_net(); v1.train.Saver().save(started(), 'run/model.ckpt')"
NEW_GRAPH = "graph_net(); sess = started()"
IS_RESTORED = "restored(sess, 'run/model.ckpt', 'net/w1')"
FREEZE = "graph_net(); freeze(started(), PATH)"
EXPORT = "export(graph_net(), 'export')"
MODULE = (
    "m = tf.Module(); m.v = tf.Variable(2.0); "
    "m.f = tf.function(lambda x: m.v * x, input_signature=[tf.TensorSpec([None, 4])]); "
)
SCALE = """class Scale(layers.Layer):
    def __init__(self, factor=2.0, **kwargs):
        super().__init__(**kwargs); self.factor = factor
    def call(self, x):
        return x * self.factor
    def get_config(self):
        return dict(super().get_config(), factor=self.factor)
"""
# The codes that say, each in its way, that another Keras wrote the file.
OTHER_KERAS = "keras-format unknown-class unknown-argument missing-argument refused-value keras-generation"


class Trial(NamedTuple):
    """The pieces of code may use the helpers in worker.py, and `PATH` stands for the path in quotes."""

    report: str  # on GitHub, as owner/repository#number; or the name of a kind of fault
    year: int
    causes: str  # the codes that name the cause
    writer: str  # an environment of run.py
    make: str
    reader: str
    path: str
    use: str = LOAD_MODEL  # this fails or warns
    before: str = ""  # what the user's program has done by then
    check: str = "same(model)"  # must hold after the fix
    printed: str = ""  # where the reader cannot be run here: its message, composed after the report's
    given: str = ""  # the path that `why` gets, if not `path`
    again: str = ""  # what the program does next, where the fix is a line that goes before the model's code

    @property
    def name(self):
        return self.report.rpartition("/")[2].replace("#", "-")

    def pieces(self, *codes):
        return [re.sub(r"\bPATH\b", lambda _: repr(self.path), code) for code in codes]
