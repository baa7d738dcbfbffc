"""Each kind of fault in each release that has it. What they print is the source of ckptscope/diagnosis/messages.txt."""

# ruff: noqa: E501, F403, F405
from .trial import *

GRAPHS = "1.12 1.15 2.8 keras3"
KERAS_2 = "keras-2.2 1.15 2.3 2.8 2.15"
KERASES = KERAS_2 + " keras3"
EAGER = "2.3 2.8 2.15"
CKPT = "run/model.ckpt"
SHARD = ".data-00000-of-00001"
ADAM = "v1.train.AdamOptimizer().minimize(y)"
META = "in_graph(); sess = v1.Session(); v1.train.import_meta_graph(PATH + '.meta').restore(sess, PATH)"
LATEST = "v1.train.Saver().restore(sess, tf.train.latest_checkpoint(PATH))"
RUN = "sess.run('net/y:0', {'x:0': np.ones((1, 4))})"
V1_LOAD = "in_graph(); sess = v1.Session(); v1.saved_model.loader.load(sess, ['serve'], PATH)"
IMPORTED = "in_graph(); sess = v1.Session(); tf.import_graph_def(v1.GraphDef.FromString(read(PATH)), name='')"
TRAINED = (
    "m = dense_net(); m.compile(OPTIMIZER, 'mse'); m.fit(np.ones((2, 4)), np.ones((2, 3)), verbose=0); keep(m, 4); "
)
FIRST_LAYER = "assert (model.get_weights()[0] == np.load('first.npy')).all()"
KEEP_FIRST = "m = dense_net(); np.save('first.npy', m.get_weights()[0]); "
NET = "class Net(keras.Model):\n    def __init__(self):\n        super().__init__(); self.a = layers.Dense(5); self.b = layers.Dense(3)\n    def call(self, x):\n        return self.b(self.a(x))\n"
STACKED = "base = backbone(); model = keras.models.Sequential([base, layers.Dense(2)]); "
CELL = "in_graph(); x = v1.placeholder('float32', [None, 2, 4]); v1.nn.dynamic_rnn(v1.nn.rnn_cell.BasicLSTMCell(3), x, dtype='float32'); "
CELL_SAVED = "np.save('first.npy', s.run(v1.global_variables()[0])); "
IS_FIRST = "assert (sess.run(v1.global_variables()[0]) == np.load('first.npy').astype('float32')).all()"
GRAPH_SAVED = "s = started(); " + CELL_SAVED + "v1.train.Saver().save(s, PATH)"
BERT = "import transformers; from transformers import BertConfig, TFBertModel\n"


def kind(name, causes, releases, make, path, use=LOAD_MODEL, before="", check="same(model)", writer=None, **rest):
    """One trial for each release, which also writes the files unless `writer` does."""
    return [
        Trial(f"{name}-{release}", 0, causes, writer or release, make, release, path, use, before, check, **rest)
        for release in releases.split()
    ]


def restoring(name, causes, make, path=CKPT, use=RESTORE, before=NEW_GRAPH, check=IS_RESTORED, releases=GRAPHS, **rest):
    return kind(name, causes, releases, make, path, use, before, check, **rest)


# fmt: off
TRIALS = [
    *restoring("index-for-prefix", "wrong-path", SAVE_GRAPH, CKPT + ".index"),
    *restoring("meta-for-prefix", "wrong-path", SAVE_GRAPH, CKPT + ".meta"),
    *restoring("folder-for-prefix", "wrong-path", SAVE_GRAPH, "run"),
    *restoring("step-left-out", "wrong-path", "graph_net(); v1.train.Saver().save(started(), PATH, 700)", check="restored(sess, 'run/model.ckpt-700', 'net/w1')"),
    *restoring("other-folder", "wrong-path", SAVE_GRAPH, "logs/model.ckpt", releases="1.15"),
    *restoring("brackets", "pattern-in-path", SAVE_GRAPH + "; shutil.copytree('run', 'run[1]')", "run[1]/model.ckpt", releases="1.15 keras3"),
    *restoring("shard-renamed", "renamed-file", SAVE_GRAPH + f"; shutil.copytree('run', 'got'); os.rename('got/model.ckpt{SHARD}', PATH)", "got/model.ckpt.data", releases="1.15"),
    *restoring("shard-lost", "missing-shard", SAVE_GRAPH + f"; os.remove(PATH + '{SHARD}')"),
    *restoring("index-lost", "missing-index", SAVE_GRAPH + "; shutil.copytree('run', 'got'); os.remove(PATH + '.index')", "got/model.ckpt", releases="1.15"),
    *restoring("newest-cut", "cut-short", f"graph_net(); s = started(); saver = v1.train.Saver(); saver.save(s, 'run/model.ckpt', 1); saver.save(s, 'run/model.ckpt', 2); write('run/model.ckpt-2{SHARD}', b'1234')", "run", LATEST, check="restored(sess, 'run/model.ckpt-1', 'net/w1')"),
    *restoring("bit-flipped", "flipped-bit", SAVE_GRAPH + f"; shutil.copytree('run', 'got'); d = bytearray(read(PATH + '{SHARD}')); d[9] ^= 4; write(PATH + '{SHARD}', d)", "got/model.ckpt", releases="1.15 keras3"),
    *restoring("state-renamed", "no-state-file", SAVE_GRAPH + "; os.rename('run/checkpoint', 'run/checkpoint.txt')", "run", LATEST),
    *restoring("state-stale", "stale-state-file", SAVE_GRAPH + "; write('run/checkpoint', b'model_checkpoint_path: \"/home/a/model.ckpt\"')", "run", LATEST, releases="1.15 keras3"),
    *restoring("prefix-for-folder", "wrong-path", SAVE_GRAPH, CKPT, LATEST, releases="1.15"),
    *restoring("extra-scope", "scope-changed", "graph_net('old/net'); " + GRAPH_SAVED, check=IS_FIRST),
    *restoring("scope-added", "scope-changed", "graph_net(); " + GRAPH_SAVED, before="graph_net('tower/net'); sess = started()", check=IS_FIRST, releases="1.15"),
    *restoring("old-cell-names", "historical-rename", CELL + "s = started(); " + CELL_SAVED + "k, b = v1.global_variables(); v1.train.Saver({'rnn/basic_lstm_cell/weights': k, 'rnn/basic_lstm_cell/biases': b}).save(s, PATH)", before=CELL + "sess = started()", check=IS_FIRST, releases="1.12 1.15"),
    *restoring("built-twice", "numeric-suffix built-twice", "in_graph(); tf.Variable(tf.ones(3)); " + GRAPH_SAVED, before="in_graph(); tf.Variable(tf.zeros(3)); tf.Variable(tf.zeros(3)); sess = started()", check="assert (sess.run(v1.global_variables()[-1]) == 1).all()", releases="1.12 1.15", again="tf.Variable(tf.zeros(3)); sess = started(); " + RESTORE),
    *restoring("optimizer-built-twice", "built-twice", f"y = graph_net(); {ADAM}; v1.train.Saver().save(started(), PATH)", before=f"y = graph_net(); {ADAM}; {ADAM}; sess = started()", releases="1.15", again=f"y = graph_net(); {ADAM}; sess = started(); " + RESTORE),
    *restoring("optimizer-added", "optimizer-state-missing", SAVE_GRAPH, before=f"y = graph_net(); {ADAM}; sess = started()", releases="1.15"),
    *restoring("variable-added", "not-in-checkpoint", SAVE_GRAPH, before="graph_net(); v1.get_variable('extra/scale', [3]); sess = started()"),
    *restoring("other-classes", "dimension-changed", SAVE_GRAPH, before="graph_net(classes=7); sess = started()", releases="1.12 1.15"),
    *restoring("half-into-single", "dtype-differs", "graph_net(dtype='float16'); " + GRAPH_SAVED, check=IS_FIRST),
    *restoring("saver-on-objects", "wrong-loader", "m = tf.Module(); m.a = tf.Variable(tf.ones((4, 5)), name='net/w1'); m.b = tf.Variable(tf.ones((5, 3)), name='net/w2'); tf.train.Checkpoint(m=m).write(PATH)", before="graph_net(); v1.train.get_or_create_global_step(); sess = started()", check="assert sess.run(v1.global_variables()[0]).min() == 1", releases="1.15", writer="2.8"),
    *restoring("empty-graph", "model-not-built", SAVE_GRAPH, before="in_graph(); sess = v1.Session()", check=RUN),
    *restoring("never-restored", "not-restored", SAVE_GRAPH, use=RUN, before="in_graph(); sess = v1.Session(); v1.train.import_meta_graph(PATH + '.meta')", check=RUN),
    *restoring("meta-in-eager", "wrong-loader", SAVE_GRAPH, use="v1.train.import_meta_graph(PATH + '.meta')", before="", check=RUN, releases="2.3 keras3", writer="1.15"),
    *restoring("meta-lost", "no-graph", SAVE_GRAPH + "; os.remove(PATH + '.meta')", use=META, releases="1.15 keras3"),
    *restoring("pinned", "device-pin", SAVE_GRAPH + "; g = v1.train.export_meta_graph()\nfor n in g.graph_def.node: n.device = '/device:GPU:0'\nwrite(PATH + '.meta', g.SerializeToString())", use=META, before="", check=RUN, releases="1.12 1.15"),
    *restoring("newer-op", "unknown-op", "y = graph_net(); v1.layers.batch_normalization(tf.reshape(y, [-1, 1, 1, 3])); v1.train.Saver().save(started(), PATH)", use=META, before="", check=RUN, releases="1.12", writer="1.15"),
    *restoring("contrib-op", "contrib-op", "y = graph_net(); tf.contrib.seq2seq.gather_tree(*[tf.ones((1, 1, 1), 'int32')] * 2, [1], 0); v1.train.Saver().save(started(), PATH)", use=META, before="", check=RUN, releases="1.12", writer="1.15"),
    *restoring("unknown-output", "unknown-tensor", SAVE_GRAPH, use="v1.graph_util.convert_variables_to_constants(sess, sess.graph_def, ['output'])", before=META, check="sess.run(outputs, {inputs[0]: np.ones((1, 4))})", releases="1.15"),
    *restoring("fed-shape", "input-differs", FREEZE, "frozen.pb", "sess.run('net/y:0', {'x:0': x})", IMPORTED + "; x = np.ones(4)", "sess.run('net/y:0', {'x:0': x})", "1.15 2.8"),
    *restoring("newer-attribute", "unknown-attribute", "in_graph(); tf.nn.conv2d(v1.placeholder('float32', [1, 2, 2, 1], 'x'), tf.ones((1, 1, 1, 1)), [1] * 4, 'SAME', name='y'); freeze(started(), PATH, 'y')", "frozen.pb", IMPORTED, "", "", "1.12", writer="1.15"),
    *restoring("channels-first", "channels-first", "in_graph(); tf.nn.max_pool(v1.placeholder('float32', [1, 3, 4, 4], 'x'), [1, 1, 2, 2], [1] * 4, 'VALID', 'NCHW', name='y'); freeze(started(), PATH, 'y')", "frozen.pb", IMPORTED + "; sess.run('y:0', {'x:0': np.ones((1, 3, 4, 4))})", "", "v1.Session(graph=graph).run('y:0', {'x:0': np.ones((1, 3, 4, 4))})", "1.15"),
    *restoring("frozen-while-training", "frozen-variable-in-use", "y = graph_net(); y = v1.layers.batch_normalization(y, training=True)\nwith tf.control_dependencies(v1.get_collection('update_ops')): tf.identity(y, name='out')\nfreeze(started(), PATH, 'out')", "frozen.pb", IMPORTED, "", "v1.Session(graph=graph).run('out:0', {'x:0': np.ones((1, 4))})", "1.15"),
    *restoring("not-frozen", "no-weights", SAVE_GRAPH + "; tf.io.write_graph(v1.get_default_graph(), 'run', 'graph.pb', False)", "run/graph.pb", IMPORTED + "; " + RUN, "", "v1.Session(graph=graph).run('net/y:0', {'x:0': np.ones((1, 4))})", "1.15"),
    *restoring("table-not-ready", "not-restored", "in_graph(); t = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(['a'], [1]), 0); tf.identity(t.lookup(tf.constant('a')), name='y'); tf.Variable(1.0); v1.train.Saver().save(started(), PATH)", use="sess.run('y:0')", before=META, check="sess.run('y:0')", releases="1.15"),
    *restoring("tags-spelled-out", "unknown-tags", "export(graph_net(), PATH, 'serve')", "export", V1_LOAD, "", "", "1.15 keras3"),
    *restoring("checkpoint-for-saved-model", "wrong-loader", SAVE_GRAPH, "run", LOAD, "", "model.signatures['serving_default'](x=tf.ones((1, 4)))", "2.3 keras3", writer="1.15"),
    *restoring("variables-lost", "missing-index missing-shard no-weights", EXPORT + "; shutil.rmtree('export/variables')", "export", LOAD, "", "", "2.3 2.15"),
    *restoring("meta-for-graph", "wrong-loader", SAVE_GRAPH, CKPT + ".meta", PARSE, "in_graph()", RUN, "1.15 keras3"),
    *restoring("binary-for-text", "wrong-loader", FREEZE, "frozen.pb", "from google.protobuf import text_format; text_format.Merge(open(PATH).read(), v1.GraphDef())", "", "assert graph_def.node", "1.15"),
    *kind("parent-of-saved-model", "wrong-path", "2.3 2.15", "keep(dense_net(), 4).save('m/export/1')", "m", LOAD),
    *kind("not-callable", "wrong-loader", "2.3 keras3", EXPORT, "export", LOAD + "; model(tf.ones((1, 4)))", check="model(tf.ones((1, 4)))", writer="1.15"),
    *kind("no-keras-inside", "wrong-loader", "2.8 2.15", MODULE + "tf.saved_model.save(m, PATH)", "m", LOAD_MODEL + "; model.predict(np.ones((1, 4)))", check="model(tf.ones((1, 4)))"),
    *kind("signature-input", "input-differs", "2.3 2.15", SAVE, "m", "model(x)", LOAD + "; x = np.ones((1, 4), 'float64')", "model(x)"),
    *kind("weights-for-model", "wrong-loader", KERAS_2, SAVE_WEIGHTS, "net.h5", before=BUILD),
    *kind("checkpoint-for-model", "wrong-loader", "2.3 2.15", SAVE_WEIGHTS, "w/net.ckpt", before=BUILD),
    *kind("frozen-for-model", "wrong-loader", "2.3 2.15 keras3", FREEZE, "frozen.pb", check="assert model.signatures if 'model' in dir() else graph_def.node", writer="1.15"),
    *kind("model-for-pickle", "wrong-loader", "2.15", SAVE, "net.h5", "import pickle; pickle.load(open(PATH, 'rb'))"),
    *kind("model-for-tflite", "wrong-loader", "2.15", SAVE, "net.h5", "tf.lite.Interpreter(PATH)", check="interpreter.allocate_tensors()"),
    *kind("pickle-for-model", "foreign-format", "2.3 keras3", "import pickle; write(PATH, pickle.dumps([1, 2], 4))", "net.h5"),
    *kind("archive-for-model", "packed", "2.15", "keep(dense_net(), 4).save('m'); shutil.make_archive('net', 'gztar', '.', 'm'); shutil.rmtree('m')", "net.tar.gz", check="same(keras.models.load_model('net-unpacked/m'))"),
    *kind("other-letter-case", "wrong-path", KERASES, "keep(dense_net(), 4).save('Net.h5')", "net.h5"),
    *kind("file-cut", "cut-short", "2.15 keras3", SAVE + "; write(PATH, read(PATH)[:3000])", "net.keras"),
    *kind("wider-head", "dimension-changed", "keras-2.2 2.3 2.8 2.15 keras3", KEEP_FIRST + "m.save(PATH)", "net.h5", LOAD_WEIGHTS, "model = dense_net(7)", FIRST_LAYER),
    *kind("wider-head-by-path", "dimension-changed", "2.15 keras3", KEEP_FIRST + "m.save_weights(PATH)", "net.weights.h5", LOAD_WEIGHTS, "model = dense_net(7)", FIRST_LAYER),
    *kind("wider-head-in-checkpoint", "dimension-changed", EAGER, KEEP_FIRST + "m.save_weights(PATH)", "w/net", LOAD_WEIGHTS, "model = dense_net(7)", FIRST_LAYER),
    *kind("backbone-only", "layer-count-differs", KERASES, KEEP_FIRST + "keras.models.Sequential(m.layers[:1]).save(PATH)", "net.h5", LOAD_WEIGHTS, BUILD, FIRST_LAYER),
    *kind("saved-from-wrapper", "layer-count-differs", "keras-2.2 2.8 keras3", "keep(chain((4,), dense_net()), 4).save(PATH)", "net.h5", LOAD_WEIGHTS, "model = chain((4,), *dense_net().layers)"),
    *kind("loaded-into-wrapper", "layer-count-differs", "2.8", SAVE_WEIGHTS, "net.h5", LOAD_WEIGHTS, "model = chain((4,), dense_net())"),
    *kind("base-now-frozen", "trainable-differs", "2.3 2.15", STACKED + "keep(model, 8, 8, 3).save_weights(PATH)", "net.h5", LOAD_WEIGHTS, STACKED + "base.trainable = False"),
    *kind("base-saved-frozen", "trainable-differs", "2.8", STACKED + "base.trainable = False; keep(model, 8, 8, 3).save_weights(PATH)", "net.h5", LOAD_WEIGHTS, STACKED),
    *kind("bias-left-out", "variable-count-differs", "2.3 2.15", SAVE, "net.h5", LOAD_WEIGHTS, "model = chain((4,), layers.Dense(5, use_bias=False), layers.Dense(3))"),
    *kind("reset-after", "gru-reset-after", "2.3 keras3", "keep(chain((2, 4), layers.GRU(3, recurrent_activation='sigmoid')), 2, 4).save(PATH)", "net.h5", LOAD_WEIGHTS, "model = chain((2, 4), layers.GRU(3))", writer="1.15"),
    *kind("not-built", "model-not-built", "2.3 2.15", NET + "keep(Net(), 4).save_weights(PATH)", "net.h5", LOAD_WEIGHTS, NET + "model = Net()"),
    *kind("not-built", "model-not-built", "keras3", NET + "keep(Net(), 4).save_weights(PATH)", "net.weights.h5", LOAD_WEIGHTS, NET + "model = Net()"),
    *kind("legacy-under-new-name", "misleading-extension", "2.15 keras3", SAVE_WEIGHTS, "net.weights.h5", LOAD_WEIGHTS, BUILD, writer="2.8"),
    *kind("new-under-legacy-name", "misleading-extension", "2.15 keras3", "keep(dense_net(), 4).save_weights('a.weights.h5'); os.rename('a.weights.h5', PATH)", "net.h5", LOAD_WEIGHTS, BUILD),
    *kind("optimizer-left-out", "harmless-leftovers", EAGER, TRAINED.replace("OPTIMIZER", "'adam'") + "m.save_weights(PATH)", "w/net", LOAD_WEIGHTS + "; model = None; keras.backend.clear_session(); gc.collect()", BUILD),
    *kind("optimizer-not-built", "harmless-leftovers", "keras3", TRAINED.replace("OPTIMIZER", "'adam'") + "m.save_weights(PATH)", "net.weights.h5", LOAD_WEIGHTS, BUILD + "; model.compile('adam', 'mse')"),
    *kind("never-compiled", "harmless-leftovers", "2.3 keras3", SAVE, "net.h5"),
    *kind("legacy-optimizer", "optimizer-generation", "2.15", TRAINED.replace("OPTIMIZER", "'adam'") + "m.save_weights(PATH)", "w/net", LOAD_WEIGHTS, BUILD + "; model.compile('adam', 'mse')", writer="2.8"),
    *kind("checkpoint-into-load-weights", "checkpoint-vs-save-weights", EAGER, "tf.train.Checkpoint(net=keep(dense_net(), 4)).write(PATH)", "w/ckpt", LOAD_WEIGHTS + ".assert_existing_objects_matched()", BUILD),
    *kind("own-layer", "custom-object", KERASES, SCALE + "keep(chain((4,), Scale(), layers.Dense(3)), 4).save(PATH)", "net.h5", before=SCALE),
    *kind("own-loss", "custom-object", "keras-2.2 2.8 keras-3.4.1", "def mine(a, b): return a - b\nm = keep(dense_net(), 4); m.compile('sgd', mine); m.save(PATH)", "net.h5"),
    *kind("loss-by-short-name", OTHER_KERAS, "keras-3.4.1", TRAINED.replace("OPTIMIZER", "'sgd'") + "m.save(PATH)", "net.h5"),
    *kind("newer-optimizer", OTHER_KERAS, "2.8", TRAINED.replace("OPTIMIZER", "'adam'") + "m.save(PATH)", "net.h5", writer="2.15"),
    *kind("strings-as-bytes", "h5py-version", "h5py-3", SAVE, "net.h5", writer="2.3"),
    *kind("operators", OTHER_KERAS, "keras3", "x = layers.Input((4,)); keep(keras.Model(x, layers.Dense(3)(x / 2.0)), 4).save(PATH)", "net.h5", writer="2.15"),
    *kind("lambda-refused", "lambda-bytecode", "keras3", "keep(chain((4,), layers.Lambda(lambda t: tf.nn.l2_normalize(t, axis=-1))), 4).save(PATH)", "net.h5", writer="2.15"),
    *kind("text-model", OTHER_KERAS, "keras3", "t = layers.TextVectorization(vocabulary=['a', 'b'], output_mode='count'); keras.Sequential([keras.Input((1,), dtype='string'), t]).save(PATH)", "m", check="assert np.asarray(model(tf.constant([['b a b']]))).tolist() == [[0, 1, 2]]", writer="2.15"),
    *kind("other-input", "input-differs", "keras-2.2 2.3 2.15 keras3", "keep(backbone(), 8, 8, 3).save(PATH)", "net.h5", "model.predict(x)", LOAD_MODEL + "; x = np.ones((8, 8, 3))", "model.predict(x)"),
    *kind("name-scope", "scope-changed", "transformers", BERT + "m = TFBertModel(BertConfig(9, 4, 1, 1, 4, max_position_embeddings=4)); m.build_in_name_scope(); np.save('first.npy', m.get_weights()[0]); m.save_pretrained(PATH)", "bert", "with tf.name_scope('outer'): model = TFBertModel.from_pretrained(PATH)", BERT, FIRST_LAYER),
]
# fmt: on
