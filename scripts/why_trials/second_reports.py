"""30 further reports, picked by symptom. The rules cover what they showed. Their causes are model-labelled."""

# ruff: noqa: E501, F403, F405
from .trial import *

OWN_CODE = "custom-object"
SEQUENCE = "keep(chain((5, 4), %s, layers.Dense(2)), 5, 4).save(PATH)"
IMAGE = "keep(chain((8, 8, 3), %s), 8, 8, 3).save(PATH)"
COMPILED = "m = keep(dense_net(), 4); m.compile('adam', %r); m.save(PATH)"
CKPT = "run/model.ckpt"
SAVED = "s = started(); np.save('first.npy', s.run(v1.global_variables()[0])); v1.train.Saver().save(s, PATH)"
IS_FIRST = "assert (sess.run(v1.global_variables()[0]) == np.load('first.npy')).all()"
LSTM = "in_graph(); x = v1.placeholder('float32', [None, 2, 4]); y = v1.nn.dynamic_rnn(v1.nn.rnn_cell.BasicLSTMCell(3), x, dtype='float32')[0]; v1.train.AdamOptimizer().minimize(y); "
OLD_NAMES = "s = started(); np.save('first.npy', s.run(v1.global_variables()[0])); v1.train.Saver({v.op.name.replace('kernel', 'weights').replace('bias', 'biases'): v for v in v1.global_variables()}).save(s, PATH)"
WORDS = "in_graph(); v1.get_variable('embeddings', [%d, 6]); v1.get_variable('head', [6, 2]); "
FROZEN_WHOLE = "y = graph_net(); v1.train.AdamOptimizer().minimize(y); v1.train.Saver(); s = started(); write(PATH, v1.graph_util.convert_variables_to_constants(s, s.graph_def, [n.name for n in s.graph_def.node]).SerializeToString())"
RUNS = "v1.Session(graph=graph).run('%s:0', {'x:0': np.ones((1, 4))})"
GATED = """class Gated(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
    def call(self, x):
        return x * 0.5
"""

# fmt: off
TRIALS = [
    Trial("appeler/ethnicolr#101", 2025, OTHER_KERAS, "2.8", "keep(chain((5,), layers.Embedding(9, 4, input_length=5), layers.LSTM(3, dropout=0.2, recurrent_dropout=0.2), layers.Dense(2)), 5).save(PATH)", "keras3", "names_lstm.h5"),
    Trial("keras-team/keras#19441", 2024, "lambda-bytecode " + OTHER_KERAS, "2.8", IMAGE % "layers.Lambda(lambda x: x / 255), layers.Conv2DTranspose(2, 2, strides=2)", "keras3", "unet.h5"),
    Trial("keras-team/keras#20750", 2025, OTHER_KERAS, "2.15", SEQUENCE % "layers.GRU(3)", "keras3", "resources/voice_gru.h5"),
    Trial("xinluo2018/WatNet#8", 2026, OTHER_KERAS, "2.3", IMAGE % "layers.DepthwiseConv2D(3, dilation_rate=2, padding='same'), layers.BatchNormalization(), layers.ReLU(6.0), layers.UpSampling2D(interpolation='bilinear')", "keras3", "water.h5"),
    Trial("STMicroelectronics/stm32ai-modelzoo-services#23", 2025, OTHER_KERAS, "2.3", IMAGE % "layers.DepthwiseConv2D(3, kernel_initializer='he_normal'), layers.GlobalAveragePooling2D()", "keras3", "small.h5"),
    Trial("jongwon-han/RPNet#1", 2025, OTHER_KERAS, "2.8", GATED + SEQUENCE % "layers.LSTM(3, return_sequences=True), Gated()", "keras3", "polarity.h5", "model = keras.models.load_model(PATH, custom_objects={'Gated': Gated})", GATED),
    Trial("sizhuoli/TreeCountSegHeight#6", 2024, "lambda-bytecode " + OTHER_KERAS, "2.15", "a = layers.Input((4,)); keep(keras.Model(a, layers.Lambda(lambda x: tf.concat([x[0], x[1]], -1))([layers.Dense(3)(a), layers.Dense(2)(a)])), 4).save(PATH)", "keras3", "trees.h5"),
    Trial("hyunnamlee/RAPUNet#4", 2025, OTHER_KERAS, "2.8", "a = layers.Input((4,)); h = layers.Dense(3)(a); keep(keras.Model(a, tf.nn.relu(h) * h + 1.0), 4).save(PATH)", "keras3", "polyps.h5"),
    Trial("keras-team/keras#19330", 2024, OTHER_KERAS, "2.8", COMPILED % "mse", "keras-3.0.5", "models/autoencoder.hdf5"),
    Trial("tensorflow/tensorflow#70263", 2024, "keras-bug " + OTHER_KERAS, "keras-3.0.5", COMPILED % "mse", "keras-3.0.5", "model.h5"),
    Trial("IsoNet-cryoET/IsoNet#59", 2024, "keras-bug " + OTHER_KERAS, "keras-3.4.1", COMPILED % "mae", "keras-3.4.1", "results/model_iter00.h5"),
    Trial("ivaibhavkr/Weapon-Detection-And-Classification#4", 2020, OTHER_KERAS, "2.3", "keep(chain((4,), layers.Dense(3)), 4).save(PATH)", "keras-2.2", "model_latest.h5"),
    Trial("qubvel/segmentation_models#86", 2019, OWN_CODE, "keras-2.2", GATED + IMAGE % "layers.Conv2D(2, 3), Gated()", "keras-2.2", "fpn.h5", before=GATED),
    Trial("experiencor/keras-yolo2#456", 2020, "layer-count-differs", "keras-2.2", "keep(backbone(), 8, 8, 3).save_weights(PATH)", "keras-2.2", "backend.h5", LOAD_WEIGHTS, "model = chain((8, 8, 3), backbone())"),
    Trial("titu1994/MobileNetworks#1", 2017, "variable-count-differs", "keras-2.2", "chain((8, 8, 3), layers.Conv2D(4, 3, name='conv1'), layers.Conv2D(2, 1, name='conv2')).save_weights(PATH)", "keras-2.2", "mobile.h5", LOAD_WEIGHTS, "model = chain((8, 8, 3), layers.Conv2D(4, 3, use_bias=False, name='conv1'), layers.Conv2D(2, 1, name='conv2'))", ""),
    Trial("vietanhdev/tf-blazepose#21", 2022, "layer-count-differs", "2.3", "chain((4,), layers.Dense(5, name='hidden'), layers.Dense(3, name='head'), layers.Dense(7, name='heat'), layers.Dense(2, name='joints')).save(PATH)", "2.8", "pose.h5", LOAD_WEIGHTS, BUILD, "import h5py; assert (model.get_weights()[0] == h5py.File(PATH, 'r')['model_weights/hidden/hidden/kernel:0'][()]).all()"),
    Trial("adeshpande3/LSTM-Sentiment-Analysis#22", 2018, "historical-rename", "1.12", LSTM + OLD_NAMES, "1.12", CKPT, RESTORE, LSTM + "sess = started()", IS_FIRST),
    Trial("dpressel/rude-carnie#71", 2018, "scope-changed not-in-checkpoint", "1.12", "graph_net('Inception'); " + SAVED, "1.12", CKPT, RESTORE, "graph_net('Levi'); sess = started()", IS_FIRST),
    Trial("ymcui/Chinese-ELECTRA#49", 2020, "optimizer-state-missing", "1.15", "graph_net(); " + SAVED, "1.15", CKPT, RESTORE, "graph_net(); [v1.get_variable(v.op.name + s, v.shape, trainable=False) for v in v1.trainable_variables() for s in ('/adam_m', '/adam_v')][0]; sess = started()", IS_FIRST),
    Trial("yunjey/domain-transfer-network#17", 2018, "built-twice", "1.12", "y = graph_net(); v1.train.AdamOptimizer().minimize(y); " + SAVED, "1.12", CKPT, RESTORE, "y = graph_net(); v1.train.AdamOptimizer().minimize(y); v1.train.AdamOptimizer().minimize(-y); sess = started()", IS_FIRST, again="y = graph_net(); v1.train.AdamOptimizer().minimize(y); sess = started(); " + RESTORE),
    Trial("tensorflow/models#6093", 2019, "optimizer-state-missing optimizer-state-differs", "1.12", "y = graph_net(); v1.train.RMSPropOptimizer(0.1).minimize(y); " + SAVED, "1.12", CKPT, RESTORE, "y = graph_net(); v1.train.MomentumOptimizer(0.1, 0.9).minimize(y); sess = started()", IS_FIRST),
    Trial("keras-team/keras#8546", 2017, "cut-short", "keras-2.2", SAVE_WEIGHTS + "; write(PATH, read(PATH)[:4096])", "keras-2.2", "resnet_weights.h5", LOAD_WEIGHTS, BUILD),
    Trial("asingh33/CNNGestureRecognizer#40", 2019, "git-lfs-pointer", "keras-2.2", f"write(PATH, {LFS})", "keras-2.2", "gestures.hdf5", LOAD_WEIGHTS, BUILD),
    Trial("AndyWangON/Brain-tumor-segmentation-using-deep-learning#8", 2019, "wrong-loader", "keras-2.2", SAVE_WEIGHTS, "keras-2.2", "weights-core.h5", before=BUILD),
    Trial("tensorflow/tensorflow#24128", 2018, "frozen-variable-in-use", "1.12", FROZEN_WHOLE, "1.12", "frozen.pb", PARSE, check=RUNS % "net/y"),
    Trial("Byronnar/tensorflow-serving-yolov3#77", 2020, "frozen-variable-in-use", "1.15", "y = tf.contrib.layers.batch_norm(graph_net(), is_training=v1.placeholder('bool', [], 'training'), updates_collections=None); tf.identity(y, name='out'); freeze(started(), PATH, 'out')", "1.15", "yolo.pb", PARSE, check=RUNS % "out"),
    Trial("hellochick/ICNet-tensorflow#128", 2020, "dimension-changed", "1.15", "graph_net(classes=150); " + SAVED, "1.15", CKPT, RESTORE, "graph_net(classes=13); sess = started()", IS_FIRST),
    Trial("jungokasai/graph_parser#1", 2019, "dimension-changed", "1.12", WORDS % 405 + SAVED, "1.12", CKPT, RESTORE, WORDS % 439 + "sess = started()", "restored(sess, 'run/model.ckpt', 'head')"),
    Trial("mozilla/DeepSpeech#2081", 2019, "dimension-changed", "1.12", "y = graph_net(classes=29); v1.train.AdamOptimizer().minimize(y); " + SAVED, "1.12", CKPT, RESTORE, "y = graph_net(classes=41); v1.train.AdamOptimizer().minimize(y); sess = started()", IS_FIRST),
    Trial("tensorflow/tensorflow#58691", 2022, "lambda-bytecode lambda-globals", "2.8", "def halve(x):\n    return x / 2\nkeep(chain((4,), layers.Dense(3), layers.Lambda(halve)), 4).save(PATH)", "2.15", "model.h5"),
]
# fmt: on
