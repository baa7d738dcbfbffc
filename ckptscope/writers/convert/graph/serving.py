"""What a SavedModel has beside its graph: variables with their saver, a signature, a main op and assets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import AssetFileDef, MetaGraphDef, NodeDef, SaverDef, TensorInfo, VariableDef
from ckptscope.graphs import shapes
from ckptscope.graphs.inference import differing_in_case
from ckptscope.graphs.ops import attribute_value
from ckptscope.writers.convert.graph.draft import GraphDraft, add_node, become
from ckptscope.writers.convert.graph.saved_values import SavedAs
from ckptscope.writers.convert.result import CopyEndpoint
from ckptscope.writers.rewrite.editing.body_editor import STRING, BodyEditor, control_inputs, fill_constant

SIGNATURE, TAG = "serving_default", "serve"
_BUNDLE_FORMAT = 2  # SaverDef.V2


def make_variables(draft: GraphDraft) -> None:
    """Of the stored constants. They are resource variables, the kind that both loaders take without a warning."""
    top, reads = draft.top(), {}
    with top.editing():
        for name, tensor in draft.stored.items():
            if (node := top.nodes[name]).op == "Const":
                dtype = NUMBERS[tensor.dtype]
                reads[name] = add_node(top, f"{name}/Read", "ReadVariableOp", control_inputs(node), dtype=dtype)
                top.redirect(name, reads[name].name)
                become(node, "VarHandleOp", (), dtype=dtype)
                node.attr["shape"].shape.CopyFrom(shapes.to_proto(tensor.shape))
                node.attr["shared_name"].s = name.encode()
    for name, read in reads.items():
        read.input.insert(0, name)


def add_saver(meta: MetaGraphDef, top: BodyEditor, variables: Mapping[str, SavedAs]) -> None:
    """With the collection of variables, from which `tf.saved_model.load` makes its objects."""
    if not variables:
        return
    scope = add_node(top, "save", "NoOp").name

    def constant(suffix: str, values: bytes | list[bytes]) -> str:
        node = add_node(top, f"{scope}/{suffix}", "Const")
        fill_constant(node, STRING, values)
        return node.name

    filename = add_node(top, f"{scope}/Const", "PlaceholderWithDefault", [constant("filename", b"model")], dtype=STRING)
    filename.attr["shape"].shape.SetInParent()
    keys, specs = (
        [text.encode("utf-8", "surrogateescape") for text in row] for row in zip(*variables.values(), strict=True)
    )
    where = [filename.name, constant("tensor_names", keys), constant("shape_and_slices", specs)]
    restore, save = (add_node(top, f"{scope}/{op}", op, where) for op in ("RestoreV2", "SaveV2"))
    assignments, records = [], meta.collection_def["variables"].bytes_list.value
    for position, name in enumerate(variables):
        dtype, is_resource = attribute_value(top.nodes[name], "dtype"), top.nodes[name].op == "VarHandleOp"
        read, assign, key = (
            ("ReadVariableOp", "AssignVariableOp", "dtype") if is_resource else ("Identity", "Assign", "T")
        )
        value = add_node(top, f"{name}/Save", read, [name], **{key: dtype}).name
        assignments.append(
            add_node(top, f"{name}/Restore", assign, [name, f"{restore.name}:{position}"], **{key: dtype}).name
        )
        save.input.append(value)
        for node in (restore, save):
            node.attr["dtypes"].list.type.append(dtype)
        record = VariableDef(variable_name=f"{name}:0", initializer_name=assignments[-1], snapshot_name=f"{value}:0")
        record.is_resource = is_resource
        records.append(record.SerializeToString())
    done = add_node(top, f"{scope}/control_dependency", "Identity", [filename.name, f"^{save.name}"], T=STRING)
    meta.saver_def.CopyFrom(
        SaverDef(
            filename_tensor_name=f"{filename.name}:0",
            save_tensor_name=f"{done.name}:0",
            restore_op_name=group(top, f"{scope}/restore_all", assignments).name,
            version=_BUNDLE_FORMAT,
        )
    )


def group(top: BodyEditor, name: str, members: Iterable[str]) -> NodeDef:
    return add_node(top, name, "NoOp", (f"^{member}" for member in members))


def _describe(info: TensorInfo, endpoint: CopyEndpoint) -> None:
    info.name, info.dtype = endpoint.tensor, NUMBERS.get(endpoint.dtype or "", 0)
    info.tensor_shape.CopyFrom(shapes.to_proto(endpoint.shape))


def _under_own_name(top: BodyEditor, output: CopyEndpoint) -> CopyEndpoint:
    if output.dtype not in NUMBERS:
        return output
    node = add_node(top, f"{SIGNATURE}/output", "Identity", [output.tensor], T=NUMBERS[output.dtype])
    return output._replace(tensor=f"{node.name}:0")


def make_servable(
    draft: GraphDraft, inputs: Sequence[CopyEndpoint], outputs: Sequence[CopyEndpoint], setup: Sequence[str]
) -> None:
    meta, top = draft.meta, draft.top()
    add_saver(meta, top, {name: SavedAs(name) for name in draft.stored})
    meta.meta_info_def.tags.append(TAG)
    signature = meta.signature_def[SIGNATURE]
    signature.method_name = "tensorflow/serving/predict"
    if differing_in_case(top.nodes):
        outputs = [_under_own_name(top, endpoint) for endpoint in outputs]
    for infos, endpoints in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for endpoint in endpoints:
            _describe(infos[endpoint.name], endpoint)
    if setup:
        meta.collection_def["saved_model_main_op"].node_list.value.append(group(top, "main_op", setup).name)
    for name, (filename, _) in draft.assets.items():
        record = AssetFileDef(tensor_info=TensorInfo(name=f"{name}:0"), filename=filename)
        packed = meta.collection_def["saved_model_assets"].any_list.value.add()
        packed.type_url, packed.value = "type.googleapis.com/tensorflow.AssetFileDef", record.SerializeToString()
