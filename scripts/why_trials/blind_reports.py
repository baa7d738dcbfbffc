"""30 reports that were picked by symptom after the rules were written. Their causes are model-labelled."""

# ruff: noqa: E501, F403, F405
from .second_reports import CKPT, IS_FIRST, RUNS, SAVED
from .trial import *

TRAINED = "m = dense_net(); m.compile('adam', 'mse'); m.fit(np.ones((2, 4)), np.ones((2, 3)), verbose=0); keep(m, 4).save(PATH)"
DICE = "def dice(a, b):\n    return keras.backend.mean(a * b)\nm = keep(dense_net(), 4); m.compile('sgd', %s); m.save(PATH)"
SWISH = "def swish(x):\n    return x * keras.backend.sigmoid(x)\n"
# No CuDNN layer can be built here, so a plain one is stored under its name.
AS_CUDNN = """import h5py, json
chain((5, 4), layers.%s(3, name='rnn', %s), layers.Dense(2)).save(PATH)
with h5py.File(PATH, 'r+') as f:
    config = json.loads(f.attrs['model_config']); layer = config['config']['layers'][1]
    layer['class_name'] = 'CuDNN' + layer['class_name']; layer['config'] = {'name': 'rnn', 'units': 3}
    f.attrs['model_config'] = json.dumps(config).encode()
    group = f['model_weights/rnn/rnn']; bias = group['bias:0'][()].ravel(); del group['bias:0']
    group['bias:0'] = np.resize(bias, 2 * group['kernel:0'].shape[1])"""
PREDICTS = "assert model.predict(np.ones((1, 5, 4))).shape == (1, 2)"
PINNED = "; g = v1.train.export_meta_graph()\nfor n in g.graph_def.node: n.device = '/device:GPU:0'\nwrite(PATH + '.meta', g.SerializeToString())"
META = "sess = v1.Session(); v1.train.import_meta_graph(PATH + '.meta').restore(sess, PATH)"
DETECTOR = MODULE + "tf.saved_model.save(m, PATH, m.f)"
WIDE = "in_graph(); v1.get_variable('conv/weights', [3, 3, 2, 4]); v1.get_variable('fc/weights', [%d, 8]); "
BOXES = "in_graph(); v1.get_variable('conv/weights', [3, 3, 2, 4]); v1.get_variable('cls/weights', [3, 3, 4, %d]); v1.get_variable('cls/biases', [%d]); "
CELL = "in_graph(); v1.get_variable('decoder/%s/cell_0/lstm_cell/kernel', [4, 8]); v1.get_variable('decoder/%s/cell_0/lstm_cell/bias', [8]); "

# fmt: off
TRIALS = [
    Trial("stratospark/food-101-keras#24", 2020, OTHER_KERAS, "keras-1.2", "keep(chain((8, 8, 3), layers.Convolution2D(4, 3, 3), layers.BatchNormalization(), layers.Flatten(), layers.Dense(2)), 8, 8, 3).save(PATH)", "2.3", "food.hdf5"),
    Trial("googlecreativelab/teachablemachine-community#49", 2019, OTHER_KERAS, "1.15", "keep(keras.Sequential([backbone(), keras.Sequential([layers.Flatten(input_shape=(4, 4, 6)), layers.Dense(2)])]), 8, 8, 3).save(PATH)", "1.12", "keras_model.h5"),
    Trial("tensorflow/tensorflow#70866", 2024, OTHER_KERAS, "keras3", "a = layers.Input((8, 8, 3)); h = layers.Conv2D(2, 1)(a); keep(keras.Model(a, layers.BatchNormalization()(layers.Concatenate()([a, h]))), 8, 8, 3).save(PATH)", "2.15", "unet.keras"),
    Trial("keras-team/keras#18709", 2023, OTHER_KERAS, "2.15", SAVE, "keras3", "my_model", LOAD_WEIGHTS, BUILD),
    Trial("Hrushi11/Real-TIme-Skin-Type-Detection#1", 2024, "unknown-signature", "2.8", TRAINED, "keras3", "skin", "model = keras.layers.TFSMLayer(PATH)"),
    Trial("google-deepmind/nuclease_design#33", 2025, OTHER_KERAS, "2.15", SAVE_WEIGHTS, "keras3", "vae/weights", LOAD_WEIGHTS, BUILD),
    Trial("lvapeab/nmt-keras#126", 2020, "cudnn-layout", "keras-2.2", AS_CUDNN % ("GRU", "reset_after=True"), "keras-2.2", "epoch_1.h5", check=PREDICTS),
    Trial("tensorflow/tensorflow#20468", 2018, "cudnn-layout", "keras-2.2", AS_CUDNN % ("LSTM", ""), "1.15", "trader.h5", LOAD_MODEL + "; " + PREDICTS, check=PREDICTS),
    Trial("openai/pixel-cnn#9", 2017, "device-pin", "1.12", SAVE_GRAPH + PINNED, "1.12", CKPT, META, check="sess.run('net/y:0', {'x:0': np.ones((1, 4))})"),
    Trial("ierolsen/Brain-Tumor-Segmentation-BraTS-2019#1", 2022, "custom-object", "2.8", DICE % "dice", "2.8", "unet.h5"),
    Trial("ellisdg/3DUnetCNN#139", 2018, "custom-object", "keras-2.2", DICE % "'mse', metrics=[dice]", "keras-2.2", "tumor.h5"),
    Trial("qubvel/efficientnet#62", 2019, "custom-object unknown-class", "keras-2.2", SWISH + "keep(chain((4,), layers.Dense(3), layers.Activation(swish)), 4).save(PATH)", "keras-2.2", "b0.h5", before=SWISH),
    Trial("huyquoctrinh/MetaPolyp-CBMS2023#7", 2024, "custom-object", "2.15", DICE % "dice", "2.15", "polyp.h5"),
    Trial("tensorflow/tensorflow#55438", 2022, "wrong-loader", "2.8", SAVE, "2.8", "net", LOAD + "\nmodel.predict(np.ones((1, 4)))"),
    Trial("aieml/face-mask-detection-keras#3", 2021, "not-found wrong-path", "2.3", "keep(dense_net(), 4).save('model-015.model')", "2.3", "model-017.model", check=""),
    Trial("tensorflow/models#8990", 2020, "wrong-loader", "2.3", DETECTOR, "2.3", "ssd/saved_model", LOAD_MODEL + "\nmodel.summary()", check="model(tf.ones((1, 4)))"),
    Trial("FigmaAI/design-system-detector#1", 2022, "wrong-loader", "2.8", "tf.saved_model.save(keep(dense_net(), 4), PATH)", "2.8", "rico/saved_model", check="same(lambda x: model(tf.constant(x)))"),
    Trial("zhaipro/easy12306#29", 2021, "not-found", "2.3", "write('README.md', b'')", "2.3", "model.h5"),
    Trial("tensorflow/tensorflow#53661", 2022, "wrong-path", "2.8", "os.mkdir('app'); keep(dense_net(), 4).save('app/' + PATH)", "2.8", "final_model_weights.hdf5"),
    Trial("KelvinPuyam/Hand-Gesture-Recognition#3", 2024, "line-endings", "2.8", SAVE + "; write(PATH + '/keras_metadata.pb', read(PATH + '/keras_metadata.pb').replace(b'\\n', b'\\r\\n'))", "2.8", "gestures", LOAD_MODEL + "\nmodel.predict(np.ones((1, 4)))"),
    Trial("tensorflow/decision-forests#25", 2021, "wrong-loader", "2.3", SAVE, "2.3", "forest/tmp1", LOAD + "\nmodel.predict(np.ones((1, 4)))"),
    Trial("geektutu/tensorflow-tutorial-samples#1", 2019, "not-found", "2.3", "os.mkdir(PATH)", "2.3", "ckpt", "model.load_weights(tf.train.latest_checkpoint(PATH))", BUILD),
    Trial("matterport/Mask_RCNN#2182", 2020, "cut-short", "keras-2.2", SAVE_WEIGHTS + "; write(PATH, read(PATH)[:5000])", "keras-2.2", "mask_rcnn.h5", "model.load_weights(PATH, by_name=True)", BUILD),
    Trial("fchollet/deep-learning-models#64", 2017, "html-page", "keras-2.2", f"write(PATH, {HTML})", "keras-2.2", "vgg16_weights.h5", LOAD_WEIGHTS, BUILD),
    Trial("ISICV/ManTraNet#18", 2023, "variable-count-differs shapes-differ", "keras-2.2", "chain((8, 8, 3), chain((8, 8, 3), layers.Conv2D(2, 1, use_bias=False), layers.Conv2D(2, 1)), layers.Dense(1)).save_weights(PATH)", "keras-2.2", "trace.h5", LOAD_WEIGHTS, "model = chain((8, 8, 3), chain((8, 8, 3), layers.Conv2D(2, 1), layers.Conv2D(2, 1)), layers.Dense(1))", ""),
    Trial("tensorflow/tensorflow#35406", 2019, "frozen-variable-in-use", "1.15", "y = graph_net(); g = v1.get_variable('g', [3]); tf.identity(y * v1.assign(g, tf.ones(3)), name='out'); freeze(started(), PATH, 'out')", "1.15", "melgan.pb", PARSE, check=RUNS % "out"),
    Trial("google/seq2seq#363", 2020, "scope-changed", "1.15", CELL % ("multi_rnn_cell", "multi_rnn_cell") + SAVED, "1.15", CKPT, RESTORE, CELL % ("extended_multi_rnn_cell", "extended_multi_rnn_cell") + "sess = started()", IS_FIRST),
    Trial("VisualComputingInstitute/SiamR-CNN#6", 2020, "dimension-changed", "1.15", WIDE % 12 + SAVED, "1.15", CKPT, RESTORE, WIDE % 24 + "sess = started()", IS_FIRST),
    Trial("balancap/SSD-Tensorflow#88", 2017, "dimension-changed", "1.12", BOXES % (84, 84) + SAVED, "1.12", CKPT, RESTORE, BOXES % (24, 24) + "sess = started()", IS_FIRST),
    Trial("watsonyanghx/CNN_LSTM_CTC_Tensorflow#23", 2018, "frozen-variable-in-use", "1.12", "y = tf.contrib.layers.batch_norm(graph_net(), is_training=True, updates_collections=None); tf.identity(y, name='out'); freeze(started(), PATH, 'out')", "1.12", "ocr.pb", PARSE, check=RUNS % "out"),
]
# fmt: on
