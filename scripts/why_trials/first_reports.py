"""The 80 reports that the rules were written for. 39 are from 2024 or later. Their causes are model-labelled."""

# ruff: noqa: E501, F403, F405
from .trial import *

AS_HDF5 = "keep(dense_net(), 4).save('a.h5'); os.rename('a.h5', PATH)"
AS_JSON = "m = keep(dense_net(), 4); m.save_weights('net.h5'); write(PATH, m.to_json().encode())"
FROM_JSON = "model = keras.models.model_from_json(open(PATH).read()); model.load_weights('net.h5')"
CACHE = "tfhub_modules/" + "5b" * 20
HUB = "import tensorflow_hub as hub\n"
TEXT = "import tensorflow_text as text; m = tf.Module(); m.f = tf.function(lambda x: text.%s(x), input_signature=[tf.TensorSpec([None], tf.string)]); tf.saved_model.save(m, PATH)"
BLOCK = "class Block(layers.Layer):\n    def __init__(self):\n        super().__init__(); self.%s = layers.Dense(3)\n    def call(self, x):\n        return self.%s(x)\n"
NO_VERSIONS = "W file_system_storage_path_source.cc:267] No versions of servable m found under base path /models/m"
BILSTM = "keep(chain((5, 4), layers.Bidirectional(layers.LSTM(3, recurrent_activation='sigmoid'))), 5, 4).save(PATH)"
WINDOWS = """import h5py, zipfile
keep(dense_net(), 4).save('a.keras'); zipfile.ZipFile('a.keras').extractall('a')
with h5py.File('a/model.weights.h5', 'r+') as f:
    for name in list(f['layers']): f.move('layers/' + name, 'layers\\\\' + name)
    del f['layers']
shutil.move(shutil.make_archive('b', 'zip', 'a'), PATH); shutil.rmtree('a'); os.remove('a.keras')"""

# fmt: off
TRIALS = [
    Trial("keras-team/keras#20081", 2024, OTHER_KERAS, "2.15", "keep(chain((4,), layers.Dense(3)), 4).save(PATH)", "keras3", "net.keras"),
    Trial("keras-team/keras#19151", 2024, OTHER_KERAS, "2.15", "keep(chain((8, 8, 3), layers.DepthwiseConv2D(3)), 8, 8, 3).save(PATH)", "keras3", "net.h5"),
    Trial("keras-team/keras#19898", 2024, OTHER_KERAS, "keras-2.2", BILSTM, "keras3", "net.h5"),
    Trial("tensorflow/tensorflow#65395", 2024, "keras-bug", "keras-3.0.5", BILSTM, "keras-3.0.5", "net.keras"),
    Trial("allenye66/Computer-Vision-Lip-Reading-2.0#4", 2024, "keras-bug", "2.15", SAVE_WEIGHTS, "keras-3.0.5", "net.h5", "model.load_weights(PATH, by_name=True)", BUILD),
    Trial("unicode-org/lstm_word_segmentation#28", 2024, OTHER_KERAS, "2.3", "keep(chain((5, 4), layers.LSTM(3), layers.Dense(2)), 5, 4).save(PATH, include_optimizer=False)", "keras3", "thai"),
    Trial("isikdogan/deepwatermap#12", 2024, OTHER_KERAS, "2.3", SAVE_WEIGHTS, "keras3", "checkpoints/cp.135.ckpt", LOAD_WEIGHTS, BUILD),
    Trial("ageron/handson-ml3#169", 2024, OTHER_KERAS, "2.8", SAVE, "keras3", "shakespeare"),
    Trial("ThomasMBury/ewstools#438", 2024, OTHER_KERAS, "2.3", SAVE, "keras3", "best_model.pkl"),
    Trial("m-lyon/dMRI-RCNN#4", 2025, OTHER_KERAS, "2.8", "keep(chain((5, 4), layers.Conv1D(3, 2), layers.BatchNormalization(), layers.LSTM(3)), 5, 4).save_weights(PATH)", "keras3", "b1000/weights", LOAD_WEIGHTS, "model = chain((5, 4), layers.Conv1D(3, 2), layers.BatchNormalization(), layers.LSTM(3))"),
    Trial("keras-team/keras#20019", 2024, "wrong-loader", "keras3", SAVE_WEIGHTS, "keras3", "net.weights.h5", before=BUILD),
    Trial("cbrnr/sleepecg#214", 2024, OTHER_KERAS, "2.8", "keep(chain((5, 4), layers.GRU(3)), 5, 4).save(PATH, save_traces=False)", "keras3", "classifier"),
    Trial("keras-team/keras#20259", 2024, "misleading-extension", "2.8", AS_HDF5, "keras3", "net.keras"),
    Trial("nicknochnack/LipNet#16", 2024, OTHER_KERAS, "2.8", "keep(dense_net(), 4).save_weights('w/checkpoint_1')", "keras3", "w/checkpoint_1", LOAD_WEIGHTS, BUILD),
    Trial("keras-team/tf-keras#780", 2024, "misleading-extension", "2.3", AS_HDF5, "keras-3.0.5", "model_74.keras"),
    Trial("IronSpiderMan/TongueDiagnosis#5", 2024, "git-lfs-pointer", "2.15", f"write(PATH, {LFS})", "keras3", "static/detector.keras"),
    Trial("keras-team/keras#21663", 2025, OTHER_KERAS, "2.15", SAVE, "2.8", "net.keras"),
    Trial("tensorflow/tensorflow#64685", 2024, OTHER_KERAS, "keras3", SAVE, "2.15", "mood.keras"),
    Trial("tensorflow/tensorflow#66381", 2024, OTHER_KERAS, "keras3", SAVE, "2.15", "net.h5"),
    Trial("javvi51/edocr2#2", 2025, OTHER_KERAS, "keras3", SAVE, "2.8", "dims.keras", LOAD_WEIGHTS, BUILD),
    Trial("akshaybahadur21/Socratic#5", 2024, "not-found", "2.15", "os.mkdir('models'); write('models/README', b'')", "keras3", "models/socratic.h5"),
    Trial("keras-team/keras#19274", 2024, "variable-left-empty", "keras-3.0.5", "tf.saved_model.save(keep(dense_net(), 4), PATH)", "keras-3.0.5", "model/1", "with v1.Session(graph=tf.Graph()) as s:\n    d = v1.saved_model.load(s, ['serve'], PATH).signature_def['serving_default']\n    s.run([o.name for o in d.outputs.values()], {i.name: np.ones((1, 4)) for i in d.inputs.values()})", check="d = next(iter(tf.saved_model.load('model-served/1').signatures.values())); same(lambda x: d(tf.constant(x)))"),
    Trial("keras-team/keras#19491", 2024, "keras-bug", "keras-3.2.0", "m = keep(keras.Sequential([keras.Input((10, 3)), layers.Conv1D(5, 3)]), 10, 3); m.layers[0].trainable = False; m.save(PATH)", "keras-3.2.0", "net.keras"),
    Trial("tensorflow/tensorflow#63853", 2024, "keras-bug keras-format", "keras-3.4.1", "keep(keras.Sequential([backbone(), layers.Flatten(), layers.Dense(2)]), 8, 8, 3).save(PATH)", "keras-3.4.1", "net.keras"),
    Trial("keras-team/keras#20342", 2024, "windows-separators", "2.15", WINDOWS, "2.15", "net.keras"),
    Trial("tensorflow/tensorflow#71570", 2024, "emptied-cache", "2.15", "os.makedirs(PATH + '/variables'); os.makedirs(PATH + '/assets')", "hub", CACHE, HUB + "hub.KerasLayer(PATH)", check="assert not os.path.exists(PATH)"),
    Trial("google-research/perch#732", 2025, "emptied-cache", "2.15", MODULE + "tf.saved_model.save(m, PATH); os.remove(PATH + '/saved_model.pb')", "hub", CACHE, HUB + "hub.load(PATH)", check="assert not os.path.exists(PATH)"),
    Trial("tensorflow/hub#905", 2024, "missing-hub-module", "hub", HUB + MODULE + "m.__call__ = m.f; tf.saved_model.save(m, 'encoder'); chain((4,), hub.KerasLayer('encoder'), layers.Dense(2)).save(PATH); shutil.rmtree('encoder')", "hub", "net.h5", HUB + "keras.models.load_model(PATH, custom_objects={'KerasLayer': hub.KerasLayer})"),
    Trial("keras-team/keras#19373", 2024, "variable-count-differs", "keras3", SAVE_WEIGHTS, "keras3", "net.weights.h5", LOAD_WEIGHTS, "class FastDense(layers.Dense): pass\nmodel = keras.Sequential([keras.Input((4,)), FastDense(5, activation='relu'), FastDense(3)])"),
    Trial("SGCODEX/Music-Recommendation-Using-Facial-Expressions#100", 2026, OTHER_KERAS, "2.8", "keep(chain((4,), layers.Dense(3)), 4).save(PATH)", "1.15", "net.h5"),
    Trial("keras-team/keras#23018", 2026, "variable-count-differs", "keras3", BLOCK % ("old", "old") + "keep(chain((4,), Block()), 4).save_weights(PATH)", "keras3", "task.weights.h5", LOAD_WEIGHTS, BLOCK % ("new", "new") + "model = chain((4,), Block())"),
    Trial("SayonB/Predicting-Pro-Chess-Moves#4", 2024, OTHER_KERAS, "1.12", AS_JSON, "keras3", "net.json", FROM_JSON),
    Trial("flatironinstitute/CaImAn#1332", 2024, OTHER_KERAS, "2.3", AS_JSON, "keras3", "net.json", FROM_JSON),
    Trial("keras-team/keras#21046", 2025, "custom-object", "keras3", "class Net(keras.Model):\n    def __init__(self, **kwargs):\n        super().__init__(**kwargs); self.d = layers.Dense(3)\n    def call(self, x):\n        return self.d(x)\nkeep(Net(), 4).save(PATH)", "keras3", "new (1).keras", before="class Net(keras.Model):\n    def __init__(self, **kwargs):\n        super().__init__(**kwargs); self.d = layers.Dense(3)\n    def call(self, x):\n        return self.d(x)"),
    Trial("googlecolab/colabtools#4753", 2024, "custom-object", "keras3", SCALE + "keras.saving.register_keras_serializable('Mine')(Scale)\nkeep(chain((4,), Scale(), layers.Dense(3)), 4).save(PATH); keras.saving.get_custom_objects().clear()", "keras3", "net.keras", before=SCALE),
    Trial("aertslab/CREsted#142", 2025, "custom-object", "keras3", SCALE + "keep(chain((4,), layers.Dense(3), Scale(3.0)), 4).save(PATH)", "keras3", "net.keras", before=SCALE),
    Trial("aertslab/CREsted#111", 2025, "custom-object", "keras3", "class LogLoss(keras.losses.Loss):\n    def call(self, a, b):\n        return a - b\nm = keep(dense_net(), 4); m.compile('sgd', LogLoss()); m.save(PATH)", "keras3", "25.keras"),
    Trial("KegangWangCCNU/PhysBench_Archived#13", 2024, "model-not-built", "2.15", SAVE_WEIGHTS, "keras3", "net.h5", LOAD_WEIGHTS, "class Net(keras.Model):\n    def __init__(self):\n        super().__init__(); self.a = layers.Dense(5, activation='relu'); self.b = layers.Dense(3)\n    def call(self, x):\n        return self.b(self.a(x))\nmodel = Net(); model.build((None, 4))"),
    Trial("CSBDeep/CSBDeep#82", 2024, "layer-count-differs", "keras3", "keep(chain((4,), layers.Dense(5), layers.Dense(5), layers.Dense(3)), 4).save(PATH)", "keras3", "best.h5", LOAD_WEIGHTS, BUILD),

    Trial("keras-team/keras#6248", 2017, OTHER_KERAS, "keras-1.2", "keep(chain((4,), layers.Dense(3)), 4).save(PATH)", "2.3", "net.h5"),
    Trial("googlecreativelab/teachablemachine-community#84", 2020, OTHER_KERAS, "2.3", "keep(keras.Sequential([keras.Input((4,)), layers.Dense(3)]), 4).save(PATH)", "1.12", "keras_model.h5"),
    Trial("googlecreativelab/teachablemachine-community#41", 2019, OTHER_KERAS, "1.15", "keep(chain((4,), layers.Dense(3)), 4).save(PATH)", "keras-2.2", "keras_model.h5"),
    Trial("nikicc/twitter-emotion-recognition#34", 2023, OTHER_KERAS, "keras-1.2", "keep(chain((5, 4), layers.LSTM(3)), 5, 4).save(PATH)", "2.15", "net.h5"),
    Trial("fizyr/keras-retinanet#1572", 2022, "unknown-argument", "2.8", "class BatchNormalization(layers.BatchNormalization):\n    def get_config(self):\n        return dict(super().get_config(), freeze=True)\nkeep(chain((4,), layers.Dense(3), BatchNormalization()), 4).save(PATH)", "2.8", "net.h5"),
    Trial("movchan74/street_to_shop_experiments#2", 2018, "lambda-bytecode", "keras-2.2", "keep(chain((4,), layers.Dense(3), layers.Lambda(lambda x: x / 2)), 4).save(PATH)", "2.15", "net.h5"),
    Trial("philipperemy/keract#69", 2022, "lambda-globals lambda-bytecode", "2.8", "K = keras.backend; keep(chain((4,), layers.Dense(3), layers.Lambda(lambda x: K.abs(x))), 4).save(PATH)", "2.8", "net.h5"),
    Trial("keras-team/keras#15759", 2021, "lambda-globals", "2.8", "factor = 3.0; keep(chain((4,), layers.Dense(3), layers.Lambda(lambda x: x * factor)), 4).save(PATH)", "2.8", "net.h5", before="factor = 3.0"),
    Trial("keras-team/keras#18284", 2023, "lambda-bytecode", "2.15", "keep(chain((4,), layers.Lambda(lambda x: x * 2), layers.Dense(1)), 4).save(PATH)", "2.15", "net.keras"),
    Trial("bedapudi6788/txt2txt#1", 2019, "variable-count-differs", "keras-2.2", "chain((5,), layers.Embedding(9, 4), layers.Dense(3)).save_weights(PATH)", "keras-2.2", "punctuation", LOAD_WEIGHTS, "model = chain((5, 4), layers.Bidirectional(layers.LSTM(2)), layers.Dense(3))"),
    Trial("xavysp/DexiNed#110", 2022, "layer-count-differs", "2.3", "chain((4,), layers.Dense(5, name='hidden'), layers.Dense(3, name='head'), layers.Dense(2)).save_weights(PATH)", "2.3", "net.h5", LOAD_WEIGHTS, BUILD, "import h5py; assert (model.get_weights()[0] == h5py.File(PATH, 'r')['hidden/hidden/kernel:0'][()]).all()"),
    Trial("imatge-upc/detection-2016-nipsws#32", 2020, "no-weights keras-format", "2.3", "import h5py\nwith h5py.File(PATH, 'w') as f:\n    f.attrs['nb_layers'] = 1; f['layer_0/param_0'] = np.ones((4, 5)); f['layer_0'].attrs['nb_params'] = 1", "2.3", "vgg16_weights.h5", LOAD_WEIGHTS, BUILD),
    Trial("keras-team/keras#4044", 2016, "optimizer-state-differs harmless-leftovers", "2.3", "import h5py\nm = dense_net(); m.compile('adam', 'mse'); m.fit(np.ones((2, 4)), np.ones((2, 3)), verbose=0); keep(m, 4).save(PATH)\nwith h5py.File(PATH, 'r+') as f:\n    a = f['optimizer_weights'].attrs; n = list(a['weight_names']); n[1], n[2] = n[2], n[1]; a['weight_names'] = n", "2.3", "net.h5"),
    Trial("tensorflow/tensorflow#36259", 2020, "custom-object", "2.3", "class OwnLoss(keras.losses.MeanSquaredError): pass\nm = keep(dense_net(), 4); m.compile('sgd', OwnLoss()); m.save(PATH)", "2.3", "model"),
    Trial("mgierlach/inc3-cnn-apartment-room-classification#5", 2020, "cut-short", "2.3", SAVE + "; write(PATH, read(PATH)[:6000])", "2.3", "weights.30.h5"),
    Trial("idealo/image-super-resolution#35", 2019, "git-lfs-pointer", "2.3", f"write(PATH, {LFS})", "keras-2.2", "weights/rdn.hdf5", LOAD_WEIGHTS, BUILD),
    Trial("dexXxed/abnormal-event-detection#7", 2021, "html-page", "2.3", f"write(PATH, {HTML})", "2.3", "c3d.h5", LOAD_WEIGHTS, BUILD),
    Trial("dchakour/Barcode-detection#3", 2021, "wrong-path", "2.3", "keep(dense_net(), 4).save_weights('w/yolo.tf')", "2.3", "w/yolo.tf.data-00000-of-00001", LOAD_WEIGHTS, BUILD),
    Trial("tensorflow/tensorflow#48670", 2021, "wrong-path", "2.3", "keep(dense_net(), 4).save('bird')", "2.3", "bird/saved_model.pb"),
    Trial("tensorflow/hub#849", 2022, "wrong-loader", "2.15", MODULE + "tf.saved_model.save(m, PATH)", "hub", "encoder", HUB + "with tf.Graph().as_default():\n    hub.Module(PATH)", check="assert model.v == 2"),
    Trial("tensorflow/tensorflow#51981", 2021, "emptied-cache", "2.8", "os.makedirs(PATH + '/variables')", "2.8", CACHE, LOAD, check="assert not os.path.exists(PATH)"),
    Trial("google/automl#472", 2020, "averages-missing", "1.15", SAVE_GRAPH, "1.15", "run/model.ckpt", "v1.train.Saver(tf.train.ExponentialMovingAverage(0.9).variables_to_restore()).restore(sess, PATH)", NEW_GRAPH, IS_RESTORED),
    Trial("horovod/horovod#348", 2020, "not-in-checkpoint", "1.15", SAVE_GRAPH, "1.15", "run/model.ckpt", RESTORE, "v1.train.get_or_create_global_step(); " + NEW_GRAPH, IS_RESTORED),
    Trial("tensorflow/models#5792", 2018, "averages-missing", "1.12", SAVE_GRAPH, "1.12", "run/model.ckpt", RESTORE, "graph_net(); tf.train.ExponentialMovingAverage(0.9).apply(v1.trainable_variables()); sess = started()", IS_RESTORED),
    Trial("tensorflow/tensorflow#17683", 2018, "wrong-loader", "1.12", EXPORT, "1.12", "export/saved_model.pb", PARSE, check="sess.run('net/y:0', {'x:0': np.ones((1, 4))})"),
    Trial("facebookresearch/DeepFovea#2", 2021, "wrong-loader", "1.15", "graph_net(); tf.io.write_graph(started().graph_def, '.', PATH)", "1.15", "input_graph.pb", PARSE, check="assert graph_def.node"),
    Trial("amiratag/ACE#5", 2019, "html-page", "1.15", f"write(PATH, {HTML})", "1.15", "graph.pb", PARSE),
    Trial("google-research/simclr#196", 2022, "wrong-loader", "2.8", SAVE, "2.8", "saved_model", LOAD + "\nmodel.summary()", check="same(model); model.summary()"),
    Trial("tensorflow/tensorflow#35795", 2020, "unknown-signature", "2.3", MODULE + "tf.saved_model.save(m, PATH, {'detect': m.f})", "2.3", "ssd", LOAD + "\nfunction = model.signatures['serving_default']", check="function(tf.ones((1, 4)))"),
    Trial("TannerGilbert/Tutorials#22", 2020, "unknown-tensor", "1.15", FREEZE, "1.15", "frozen.pb", "v1.get_default_graph().get_tensor_by_name('image_tensor:0')", PARSE, "v1.Session(graph=graph).run(outputs, {inputs[0]: np.ones((1, 4))})"),
    Trial("tensorflow/tensorflow#26128", 2019, "unknown-tensor", "1.12", FREEZE, "1.12", "frozen.pb", "v1.get_default_graph().get_tensor_by_name('x:0')", PARSE, "v1.Session(graph=graph).run('net/y:0', {'x:0': np.ones((1, 4))})"),
    Trial("keras-team/keras#7755", 2017, "unfed-placeholder", "1.12", "y = graph_net(); flag = v1.placeholder('bool', [], name='keras_learning_phase'); tf.identity(v1.layers.dropout(y, training=flag), name='out'); freeze(started(), PATH, 'out')", "1.12", "frozen.pb", "sess.run('import/out:0', feed_dict)", PARSE + "\nsess = v1.Session(); feed_dict = {'import/x:0': np.ones((1, 4))}", "sess.run('import/out:0', feed_dict)"),
    Trial("tensorflow/tensorflow#55568", 2022, "addon-op", "text", TEXT % "normalize_utf8", "text-unimported", "translator", LOAD, check="model.f(['a'])"),
    Trial("tensorflow/hub#705", 2020, "addon-op", "text", TEXT % "case_fold_utf8", "text-unimported", "preprocess", LOAD, check="model.f(['a'])"),
    Trial("tensorflow/serving#1831", 2023, "serving-layout", "2.8", SAVE, "2.8", "m", printed=NO_VERSIONS, use="model = tf.saved_model.load(PATH)"),
    Trial("tensorflow/serving#1250", 2019, "serving-layout", "1.15", EXPORT + "; os.renames('export', 'm/v0.1')", "2.8", "m", printed=NO_VERSIONS, use=LOAD, check="assert model.signatures"),
    Trial("tensorflow/models#3530", 2018, "wrong-loader", "1.15", "graph_net(); freeze(started(), 'frozen/1/saved_model.pb')", "1.15", "frozen/1", "sess = v1.Session(); v1.saved_model.load(sess, ['serve'], PATH)", check=""),
    Trial("tflearn/tflearn#517", 2016, "wrong-path", "1.12", SAVE_GRAPH, "1.12", "run/model.ckpt.data-00000-of-00001", RESTORE, NEW_GRAPH, IS_RESTORED),
    Trial("ShenakhtPajouh/gpt2-keras#1", 2019, "wrong-path", "1.15", SAVE_GRAPH, "1.15", "run/checkpoint", RESTORE, NEW_GRAPH, IS_RESTORED),
    Trial("tensorflow/tensorflow#13588", 2017, "empty-file cut-short", "1.12", SAVE_GRAPH + "; shutil.copytree('run', 'got'); write(PATH + '.index', b'')", "1.12", "got/model.ckpt", RESTORE, NEW_GRAPH, IS_RESTORED),
    Trial("balancap/SSD-Tensorflow#297", 2018, "wrong-path", "1.12", "os.makedirs(PATH); graph_net(); v1.train.Saver().save(started(), PATH + '/ssd.ckpt')", "1.12", "checkpoints/ssd.ckpt", RESTORE, NEW_GRAPH, "restored(sess, 'checkpoints/ssd.ckpt/ssd.ckpt', 'net/w1')"),
]
# fmt: on
