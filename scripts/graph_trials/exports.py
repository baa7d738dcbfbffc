"""Saves a tutorial's graph in one of the ways that people do, mistakes included. Each returns its case."""

import os

import numpy as np
import tensorflow as tf

from tutorials import VERSION, Tutorial, v1


def _estimator(model, folder):
    def model_fn(features, labels, mode):
        logits = model.logits(features["x"], mode == "train")
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"y": tf.nn.softmax(logits)})
        loss, train_op = model.train(logits, labels)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

    def receiver():
        x = v1.placeholder(tf.as_dtype(tf.constant(model.example).dtype), [None, *model.example.shape[1:]], "x")
        return tf.estimator.export.ServingInputReceiver({"x": x}, {"x": x})

    model.drop = lambda x, training: v1.layers.dropout(x, 0.3, training=training)
    estimator, choices = tf.estimator.Estimator(model_fn, os.path.join(folder, "run")), model.random.getstate()
    estimator.train(lambda: v1.data.Dataset.from_tensors(({"x": model.example}, np.array([0, 1]))), steps=1)
    model.random.setstate(choices)
    export = getattr(estimator, "export_saved_model", None) or estimator.export_savedmodel
    os.rename(export(os.path.join(folder, "export"), receiver), os.path.join(folder, "model"))
    return {"path": "model", "form": "saved_model", "feeds": {"x": model.example}, "tags": ["serve"]}


def _checkpoint(model, session, y, folder):
    saved = v1.trainable_variables() if model.pick(*["all_variables"] * 5, "trainable") == "trainable" else None
    v1.train.Saver(saved, save_relative_paths=True).save(session, os.path.join(folder, "model"))
    return {"path": "model", "form": "checkpoint"}


def _frozen(model, session, y, folder):
    kept = [y.op.name]
    if v1.get_collection("table_initializer") and model.pick("with_init", "with_init", "no_init") == "with_init":
        kept.append(v1.tables_initializer("init_tables").name)
    graph_def = session.graph.as_graph_def(add_shapes=model.pick("bare", "add_shapes") == "add_shapes")
    graph_def = v1.graph_util.convert_variables_to_constants(session, graph_def, kept)
    if model.pick(*["as_frozen"] * 4, "training_nodes_removed") != "as_frozen":
        graph_def = v1.graph_util.remove_training_nodes(graph_def, kept)
    with open(os.path.join(folder, "model.pb"), "wb") as sink:
        sink.write(graph_def.SerializeToString())
    names = {node.name for node in graph_def.node}
    feeds = {name: value for name, value in model.feeds.items() if name.partition(":")[0] in names}
    return {"path": "model.pb", "form": "graph_def", "init": kept[1:], "feeds": feeds}


def _saved_model(model, session, y, folder):
    inputs = {f"input_{n}": session.graph.get_tensor_by_name(name) for n, name in enumerate(model.feeds)}
    signature = v1.saved_model.signature_def_utils.predict_signature_def(inputs, {"y": y})
    builder, tags = v1.saved_model.builder.SavedModelBuilder(folder + "/model"), [model.pick(*["serve"] * 5, "mine")]
    has_main_op = model.pick("main_op", "main_op", "no_main_op") == "main_op"
    builder.add_meta_graph_and_variables(
        session,
        tags,
        {"serving_default": signature},
        v1.get_collection("saved_model_assets") + v1.get_collection("asset_filepaths"),
        main_op=v1.tables_initializer() if has_main_op else None,
        strip_default_attrs=model.pick("defaults", "stripped") == "stripped",
    )
    builder.save()
    return {"path": "model", "form": "saved_model", "feeds": dict(zip(inputs, model.feeds.values())), "tags": tags}


def write(random, folder):
    model = Tutorial(random, folder)
    form = model.pick(*["checkpoint"] * 4, *["frozen"] * 3, *["saved_model"] * 3, "estimator")
    uses_resources = model.pick("references", "references", "resources") == "resources"
    if VERSION >= (1, 15):
        is_new = uses_resources and model.pick("switches", "functions") == "functions"
        (v1.enable_control_flow_v2 if is_new else v1.disable_control_flow_v2)()
        (v1.enable_resource_variables if uses_resources else v1.disable_resource_variables)()
    if form == "estimator":
        return dict(_estimator(model, folder), traits=model.traits)
    with tf.Graph().as_default():
        v1.get_variable_scope().set_use_resource(uses_resources)
        x, labels = model.inputs()
        with tf.device(model.pick(*[""] * 10, "/cpu:0", "/gpu:0")):
            logits = model.logits(x, model.phase())
        y = tf.nn.softmax(logits, name="y")
        model.train(logits, labels)
        with v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
            session.run([v1.global_variables_initializer(), v1.tables_initializer()])
            case = {"feeds": model.feeds, "fetches": [y.name], "traits": model.traits}
            case.update(
                {"checkpoint": _checkpoint, "frozen": _frozen, "saved_model": _saved_model}[form](
                    model, session, y, folder
                )
            )
            if not model.is_random:
                case["output"] = session.run(y, model.feeds).tolist()
    return case
