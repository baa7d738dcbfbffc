# Written by scripts/make_proto_stubs.py from schema.desc. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf.internal.containers import MessageMap as _MessageMap
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer as _Messages
from google.protobuf.internal.containers import RepeatedScalarFieldContainer as _Scalars
from google.protobuf.internal.containers import ScalarMap as _ScalarMap
from google.protobuf.message import Message as _Message

class Any(_Message):
    type_url: _b.str
    value: _b.bytes
    def __init__(self, *, type_url: _t.Any = ..., value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["type_url", "value"]) -> _b.bool: ...

class AssetFileDef(_Message):
    tensor_info: TensorInfo
    filename: _b.str
    def __init__(self, *, tensor_info: _t.Any = ..., filename: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["tensor_info", "filename"]) -> _b.bool: ...

class AttrValue(_Message):
    class ListValue(_Message):
        s: _Scalars[_b.bytes]
        i: _Scalars[_b.int]
        f: _Scalars[_b.float]
        b: _Scalars[_b.bool]
        type: _Scalars[_b.int]
        shape: _Messages[TensorShapeProto]
        tensor: _Messages[TensorProto]
        func: _Messages[NameAttrList]
        def __init__(self, *, s: _t.Any = ..., i: _t.Any = ..., f: _t.Any = ..., b: _t.Any = ..., type: _t.Any = ..., shape: _t.Any = ..., tensor: _t.Any = ..., func: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["s", "i", "f", "b", "type", "shape", "tensor", "func"]) -> _b.bool: ...
    s: _b.bytes
    i: _b.int
    f: _b.float
    b: _b.bool
    type: _b.int
    shape: TensorShapeProto
    tensor: TensorProto
    list: AttrValue.ListValue
    func: NameAttrList
    placeholder: _b.str
    def __init__(self, *, s: _t.Any = ..., i: _t.Any = ..., f: _t.Any = ..., b: _t.Any = ..., type: _t.Any = ..., shape: _t.Any = ..., tensor: _t.Any = ..., list: _t.Any = ..., func: _t.Any = ..., placeholder: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["s", "i", "f", "b", "type", "shape", "tensor", "list", "func", "placeholder", "value"]) -> _b.bool: ...

class BoolValue(_Message):
    value: _b.bool
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class BoundedTensorSpecProto(_Message):
    name: _b.str
    shape: TensorShapeProto
    dtype: _b.int
    minimum: TensorProto
    maximum: TensorProto
    def __init__(self, *, name: _t.Any = ..., shape: _t.Any = ..., dtype: _t.Any = ..., minimum: _t.Any = ..., maximum: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "shape", "dtype", "minimum", "maximum"]) -> _b.bool: ...

class BundleEntryProto(_Message):
    dtype: _b.int
    shape: TensorShapeProto
    shard_id: _b.int
    offset: _b.int
    size: _b.int
    crc32c: _b.int
    slices: _Messages[TensorSliceProto]
    def __init__(self, *, dtype: _t.Any = ..., shape: _t.Any = ..., shard_id: _t.Any = ..., offset: _t.Any = ..., size: _t.Any = ..., crc32c: _t.Any = ..., slices: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["dtype", "shape", "shard_id", "offset", "size", "crc32c", "slices"]) -> _b.bool: ...

class BundleHeaderProto(_Message):
    num_shards: _b.int
    endianness: _b.int
    version: VersionDef
    def __init__(self, *, num_shards: _t.Any = ..., endianness: _t.Any = ..., version: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["num_shards", "endianness", "version"]) -> _b.bool: ...

class BytesValue(_Message):
    value: _b.bytes
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class CapturedTensor(_Message):
    name: _b.str
    concrete_function: _b.str
    def __init__(self, *, name: _t.Any = ..., concrete_function: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "concrete_function"]) -> _b.bool: ...

class CheckpointState(_Message):
    model_checkpoint_path: _b.str
    all_model_checkpoint_paths: _Scalars[_b.str]
    all_model_checkpoint_timestamps: _Scalars[_b.float]
    last_preserved_timestamp: _b.float
    def __init__(self, *, model_checkpoint_path: _t.Any = ..., all_model_checkpoint_paths: _t.Any = ..., all_model_checkpoint_timestamps: _t.Any = ..., last_preserved_timestamp: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["model_checkpoint_path", "all_model_checkpoint_paths", "all_model_checkpoint_timestamps", "last_preserved_timestamp"]) -> _b.bool: ...

class CollectionDef(_Message):
    class NodeList(_Message):
        value: _Scalars[_b.str]
        def __init__(self, *, value: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...
    class BytesList(_Message):
        value: _Scalars[_b.bytes]
        def __init__(self, *, value: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...
    class Int64List(_Message):
        value: _Scalars[_b.int]
        def __init__(self, *, value: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...
    class FloatList(_Message):
        value: _Scalars[_b.float]
        def __init__(self, *, value: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...
    class AnyList(_Message):
        value: _Messages[Any]
        def __init__(self, *, value: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...
    node_list: CollectionDef.NodeList
    bytes_list: CollectionDef.BytesList
    int64_list: CollectionDef.Int64List
    float_list: CollectionDef.FloatList
    any_list: CollectionDef.AnyList
    def __init__(self, *, node_list: _t.Any = ..., bytes_list: _t.Any = ..., int64_list: _t.Any = ..., float_list: _t.Any = ..., any_list: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["node_list", "bytes_list", "int64_list", "float_list", "any_list", "kind"]) -> _b.bool: ...

class CondContextDef(_Message):
    context_name: _b.str
    pred_name: _b.str
    pivot_name: _b.str
    branch: _b.int
    values_def: ValuesDef
    nested_contexts: _Messages[ControlFlowContextDef]
    def __init__(self, *, context_name: _t.Any = ..., pred_name: _t.Any = ..., pivot_name: _t.Any = ..., branch: _t.Any = ..., values_def: _t.Any = ..., nested_contexts: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["context_name", "pred_name", "pivot_name", "branch", "values_def", "nested_contexts"]) -> _b.bool: ...

class ControlFlowContextDef(_Message):
    cond_ctxt: CondContextDef
    while_ctxt: WhileContextDef
    def __init__(self, *, cond_ctxt: _t.Any = ..., while_ctxt: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["cond_ctxt", "while_ctxt", "ctxt"]) -> _b.bool: ...

class DictValue(_Message):
    fields: _MessageMap[_b.str, StructuredValue]
    def __init__(self, *, fields: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["fields"]) -> _b.bool: ...

class DoubleValue(_Message):
    value: _b.float
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class Event(_Message):
    wall_time: _b.float
    step: _b.int
    file_version: _b.str
    graph_def: _b.bytes
    summary: Summary
    log_message: LogMessage
    session_log: SessionLog
    tagged_run_metadata: TaggedRunMetadata
    meta_graph_def: _b.bytes
    source_metadata: SourceMetadata
    def __init__(self, *, wall_time: _t.Any = ..., step: _t.Any = ..., file_version: _t.Any = ..., graph_def: _t.Any = ..., summary: _t.Any = ..., log_message: _t.Any = ..., session_log: _t.Any = ..., tagged_run_metadata: _t.Any = ..., meta_graph_def: _t.Any = ..., source_metadata: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["wall_time", "step", "file_version", "graph_def", "summary", "log_message", "session_log", "tagged_run_metadata", "meta_graph_def", "source_metadata", "what"]) -> _b.bool: ...

class FingerprintDef(_Message):
    saved_model_checksum: _b.int
    graph_def_program_hash: _b.int
    signature_def_hash: _b.int
    saved_object_graph_hash: _b.int
    checkpoint_hash: _b.int
    uuid: _b.str
    version: VersionDef
    def __init__(self, *, saved_model_checksum: _t.Any = ..., graph_def_program_hash: _t.Any = ..., signature_def_hash: _t.Any = ..., saved_object_graph_hash: _t.Any = ..., checkpoint_hash: _t.Any = ..., uuid: _t.Any = ..., version: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["saved_model_checksum", "graph_def_program_hash", "signature_def_hash", "saved_object_graph_hash", "checkpoint_hash", "uuid", "version"]) -> _b.bool: ...

class FloatValue(_Message):
    value: _b.float
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class FullTypeDef(_Message):
    type_id: _b.int
    args: _Messages[FullTypeDef]
    s: _b.str
    i: _b.int
    def __init__(self, *, type_id: _t.Any = ..., args: _t.Any = ..., s: _t.Any = ..., i: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["type_id", "args", "s", "i", "attr"]) -> _b.bool: ...

class FunctionDef(_Message):
    class ArgAttrs(_Message):
        attr: _MessageMap[_b.str, AttrValue]
        def __init__(self, *, attr: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["attr"]) -> _b.bool: ...
    signature: OpDef
    attr: _MessageMap[_b.str, AttrValue]
    arg_attr: _MessageMap[_b.int, FunctionDef.ArgAttrs]
    resource_arg_unique_id: _ScalarMap[_b.int, _b.int]
    node_def: _Messages[NodeDef]
    ret: _ScalarMap[_b.str, _b.str]
    control_ret: _ScalarMap[_b.str, _b.str]
    def __init__(self, *, signature: _t.Any = ..., attr: _t.Any = ..., arg_attr: _t.Any = ..., resource_arg_unique_id: _t.Any = ..., node_def: _t.Any = ..., ret: _t.Any = ..., control_ret: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["signature", "attr", "arg_attr", "resource_arg_unique_id", "node_def", "ret", "control_ret"]) -> _b.bool: ...

class FunctionDefLibrary(_Message):
    function: _Messages[FunctionDef]
    gradient: _Messages[GradientDef]
    registered_gradients: _Messages[RegisteredGradient]
    def __init__(self, *, function: _t.Any = ..., gradient: _t.Any = ..., registered_gradients: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["function", "gradient", "registered_gradients"]) -> _b.bool: ...

class FunctionSpec(_Message):
    fullargspec: StructuredValue
    is_method: _b.bool
    input_signature: StructuredValue
    jit_compile: _b.int
    def __init__(self, *, fullargspec: _t.Any = ..., is_method: _t.Any = ..., input_signature: _t.Any = ..., jit_compile: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["fullargspec", "is_method", "input_signature", "jit_compile"]) -> _b.bool: ...

class GradientDef(_Message):
    function_name: _b.str
    gradient_func: _b.str
    def __init__(self, *, function_name: _t.Any = ..., gradient_func: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["function_name", "gradient_func"]) -> _b.bool: ...

class GraphDebugInfo(_Message):
    class FileLineCol(_Message):
        file_index: _b.int
        line: _b.int
        col: _b.int
        func: _b.str
        code: _b.str
        def __init__(self, *, file_index: _t.Any = ..., line: _t.Any = ..., col: _t.Any = ..., func: _t.Any = ..., code: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["file_index", "line", "col", "func", "code"]) -> _b.bool: ...
    class StackTrace(_Message):
        file_line_cols: _Messages[GraphDebugInfo.FileLineCol]
        frame_id: _Scalars[_b.int]
        def __init__(self, *, file_line_cols: _t.Any = ..., frame_id: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["file_line_cols", "frame_id"]) -> _b.bool: ...
    files: _Scalars[_b.str]
    frames_by_id: _MessageMap[_b.int, GraphDebugInfo.FileLineCol]
    traces_by_id: _MessageMap[_b.int, GraphDebugInfo.StackTrace]
    traces: _MessageMap[_b.str, GraphDebugInfo.StackTrace]
    name_to_trace_id: _ScalarMap[_b.str, _b.int]
    def __init__(self, *, files: _t.Any = ..., frames_by_id: _t.Any = ..., traces_by_id: _t.Any = ..., traces: _t.Any = ..., name_to_trace_id: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["files", "frames_by_id", "traces_by_id", "traces", "name_to_trace_id"]) -> _b.bool: ...

class GraphDef(_Message):
    node: _Messages[NodeDef]
    versions: VersionDef
    version: _b.int
    library: FunctionDefLibrary
    debug_info: GraphDebugInfo
    def __init__(self, *, node: _t.Any = ..., versions: _t.Any = ..., version: _t.Any = ..., library: _t.Any = ..., debug_info: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["node", "versions", "version", "library", "debug_info"]) -> _b.bool: ...

class HistogramProto(_Message):
    min: _b.float
    max: _b.float
    num: _b.float
    sum: _b.float
    sum_squares: _b.float
    bucket_limit: _Scalars[_b.float]
    bucket: _Scalars[_b.float]
    def __init__(self, *, min: _t.Any = ..., max: _t.Any = ..., num: _t.Any = ..., sum: _t.Any = ..., sum_squares: _t.Any = ..., bucket_limit: _t.Any = ..., bucket: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["min", "max", "num", "sum", "sum_squares", "bucket_limit", "bucket"]) -> _b.bool: ...

class Int32Value(_Message):
    value: _b.int
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class Int64Value(_Message):
    value: _b.int
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class KerasSavedMetadata(_Message):
    nodes: _Messages[KerasSavedObject]
    def __init__(self, *, nodes: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["nodes"]) -> _b.bool: ...

class KerasSavedObject(_Message):
    node_id: _b.int
    node_path: _b.str
    identifier: _b.str
    metadata: _b.str
    version: KerasVersionDef
    def __init__(self, *, node_id: _t.Any = ..., node_path: _t.Any = ..., identifier: _t.Any = ..., metadata: _t.Any = ..., version: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["node_id", "node_path", "identifier", "metadata", "version"]) -> _b.bool: ...

class KerasVersionDef(_Message):
    producer: _b.int
    min_consumer: _b.int
    bad_consumers: _Scalars[_b.int]
    def __init__(self, *, producer: _t.Any = ..., min_consumer: _t.Any = ..., bad_consumers: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["producer", "min_consumer", "bad_consumers"]) -> _b.bool: ...

class ListValue(_Message):
    values: _Messages[StructuredValue]
    def __init__(self, *, values: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["values"]) -> _b.bool: ...

class LogMessage(_Message):
    level: _b.int
    message: _b.str
    def __init__(self, *, level: _t.Any = ..., message: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["level", "message"]) -> _b.bool: ...

class MetaGraphDef(_Message):
    class MetaInfoDef(_Message):
        meta_graph_version: _b.str
        stripped_op_list: OpList
        any_info: Any
        tags: _Scalars[_b.str]
        tensorflow_version: _b.str
        tensorflow_git_version: _b.str
        stripped_default_attrs: _b.bool
        function_aliases: _ScalarMap[_b.str, _b.str]
        def __init__(self, *, meta_graph_version: _t.Any = ..., stripped_op_list: _t.Any = ..., any_info: _t.Any = ..., tags: _t.Any = ..., tensorflow_version: _t.Any = ..., tensorflow_git_version: _t.Any = ..., stripped_default_attrs: _t.Any = ..., function_aliases: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["meta_graph_version", "stripped_op_list", "any_info", "tags", "tensorflow_version", "tensorflow_git_version", "stripped_default_attrs", "function_aliases"]) -> _b.bool: ...
    meta_info_def: MetaGraphDef.MetaInfoDef
    graph_def: GraphDef
    saver_def: SaverDef
    collection_def: _MessageMap[_b.str, CollectionDef]
    signature_def: _MessageMap[_b.str, SignatureDef]
    asset_file_def: _Messages[AssetFileDef]
    object_graph_def: SavedObjectGraph
    def __init__(self, *, meta_info_def: _t.Any = ..., graph_def: _t.Any = ..., saver_def: _t.Any = ..., collection_def: _t.Any = ..., signature_def: _t.Any = ..., asset_file_def: _t.Any = ..., object_graph_def: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["meta_info_def", "graph_def", "saver_def", "collection_def", "signature_def", "asset_file_def", "object_graph_def"]) -> _b.bool: ...

class NameAttrList(_Message):
    name: _b.str
    attr: _MessageMap[_b.str, AttrValue]
    def __init__(self, *, name: _t.Any = ..., attr: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "attr"]) -> _b.bool: ...

class NamedTupleValue(_Message):
    name: _b.str
    values: _Messages[PairValue]
    def __init__(self, *, name: _t.Any = ..., values: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "values"]) -> _b.bool: ...

class NodeDef(_Message):
    class ExperimentalDebugInfo(_Message):
        original_node_names: _Scalars[_b.str]
        original_func_names: _Scalars[_b.str]
        def __init__(self, *, original_node_names: _t.Any = ..., original_func_names: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["original_node_names", "original_func_names"]) -> _b.bool: ...
    name: _b.str
    op: _b.str
    input: _Scalars[_b.str]
    device: _b.str
    attr: _MessageMap[_b.str, AttrValue]
    experimental_debug_info: NodeDef.ExperimentalDebugInfo
    experimental_type: FullTypeDef
    def __init__(self, *, name: _t.Any = ..., op: _t.Any = ..., input: _t.Any = ..., device: _t.Any = ..., attr: _t.Any = ..., experimental_debug_info: _t.Any = ..., experimental_type: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "op", "input", "device", "attr", "experimental_debug_info", "experimental_type"]) -> _b.bool: ...

class NoneValue(_Message):
    ...

class OpDef(_Message):
    class ArgDef(_Message):
        name: _b.str
        description: _b.str
        type: _b.int
        type_attr: _b.str
        number_attr: _b.str
        type_list_attr: _b.str
        handle_data: _Messages[ResourceHandleProto.DtypeAndShape]
        is_ref: _b.bool
        experimental_full_type: FullTypeDef
        def __init__(self, *, name: _t.Any = ..., description: _t.Any = ..., type: _t.Any = ..., type_attr: _t.Any = ..., number_attr: _t.Any = ..., type_list_attr: _t.Any = ..., handle_data: _t.Any = ..., is_ref: _t.Any = ..., experimental_full_type: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["name", "description", "type", "type_attr", "number_attr", "type_list_attr", "handle_data", "is_ref", "experimental_full_type"]) -> _b.bool: ...
    class AttrDef(_Message):
        name: _b.str
        type: _b.str
        default_value: AttrValue
        description: _b.str
        has_minimum: _b.bool
        minimum: _b.int
        allowed_values: AttrValue
        def __init__(self, *, name: _t.Any = ..., type: _t.Any = ..., default_value: _t.Any = ..., description: _t.Any = ..., has_minimum: _t.Any = ..., minimum: _t.Any = ..., allowed_values: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["name", "type", "default_value", "description", "has_minimum", "minimum", "allowed_values"]) -> _b.bool: ...
    name: _b.str
    input_arg: _Messages[OpDef.ArgDef]
    output_arg: _Messages[OpDef.ArgDef]
    control_output: _Scalars[_b.str]
    attr: _Messages[OpDef.AttrDef]
    deprecation: OpDeprecation
    summary: _b.str
    description: _b.str
    is_commutative: _b.bool
    is_aggregate: _b.bool
    is_stateful: _b.bool
    allows_uninitialized_input: _b.bool
    is_distributed_communication: _b.bool
    def __init__(self, *, name: _t.Any = ..., input_arg: _t.Any = ..., output_arg: _t.Any = ..., control_output: _t.Any = ..., attr: _t.Any = ..., deprecation: _t.Any = ..., summary: _t.Any = ..., description: _t.Any = ..., is_commutative: _t.Any = ..., is_aggregate: _t.Any = ..., is_stateful: _t.Any = ..., allows_uninitialized_input: _t.Any = ..., is_distributed_communication: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "input_arg", "output_arg", "control_output", "attr", "deprecation", "summary", "description", "is_commutative", "is_aggregate", "is_stateful", "allows_uninitialized_input", "is_distributed_communication"]) -> _b.bool: ...

class OpDeprecation(_Message):
    version: _b.int
    explanation: _b.str
    def __init__(self, *, version: _t.Any = ..., explanation: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["version", "explanation"]) -> _b.bool: ...

class OpList(_Message):
    op: _Messages[OpDef]
    def __init__(self, *, op: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["op"]) -> _b.bool: ...

class PairValue(_Message):
    key: _b.str
    value: StructuredValue
    def __init__(self, *, key: _t.Any = ..., value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["key", "value"]) -> _b.bool: ...

class QueueRunnerDef(_Message):
    queue_name: _b.str
    enqueue_op_name: _Scalars[_b.str]
    close_op_name: _b.str
    cancel_op_name: _b.str
    queue_closed_exception_types: _Scalars[_b.int]
    def __init__(self, *, queue_name: _t.Any = ..., enqueue_op_name: _t.Any = ..., close_op_name: _t.Any = ..., cancel_op_name: _t.Any = ..., queue_closed_exception_types: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["queue_name", "enqueue_op_name", "close_op_name", "cancel_op_name", "queue_closed_exception_types"]) -> _b.bool: ...

class RegisteredGradient(_Message):
    gradient_func: _b.str
    registered_op_type: _b.str
    def __init__(self, *, gradient_func: _t.Any = ..., registered_op_type: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["gradient_func", "registered_op_type"]) -> _b.bool: ...

class RegisteredSaver(_Message):
    name: _b.str
    object_name: _b.str
    def __init__(self, *, name: _t.Any = ..., object_name: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "object_name"]) -> _b.bool: ...

class RequestedExitCode(_Message):
    exit_code: _b.int
    def __init__(self, *, exit_code: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["exit_code"]) -> _b.bool: ...

class ResourceHandleProto(_Message):
    class DtypeAndShape(_Message):
        dtype: _b.int
        shape: TensorShapeProto
        def __init__(self, *, dtype: _t.Any = ..., shape: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["dtype", "shape"]) -> _b.bool: ...
    device: _b.str
    container: _b.str
    name: _b.str
    hash_code: _b.int
    maybe_type_name: _b.str
    dtypes_and_shapes: _Messages[ResourceHandleProto.DtypeAndShape]
    def __init__(self, *, device: _t.Any = ..., container: _t.Any = ..., name: _t.Any = ..., hash_code: _t.Any = ..., maybe_type_name: _t.Any = ..., dtypes_and_shapes: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["device", "container", "name", "hash_code", "maybe_type_name", "dtypes_and_shapes"]) -> _b.bool: ...

class SaveSliceInfoDef(_Message):
    full_name: _b.str
    full_shape: _Scalars[_b.int]
    var_offset: _Scalars[_b.int]
    var_shape: _Scalars[_b.int]
    def __init__(self, *, full_name: _t.Any = ..., full_shape: _t.Any = ..., var_offset: _t.Any = ..., var_shape: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["full_name", "full_shape", "var_offset", "var_shape"]) -> _b.bool: ...

class SaveableObject(_Message):
    save_function: _b.int
    restore_function: _b.int
    def __init__(self, *, save_function: _t.Any = ..., restore_function: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["save_function", "restore_function"]) -> _b.bool: ...

class SavedAsset(_Message):
    asset_file_def_index: _b.int
    def __init__(self, *, asset_file_def_index: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["asset_file_def_index"]) -> _b.bool: ...

class SavedBareConcreteFunction(_Message):
    concrete_function_name: _b.str
    argument_keywords: _Scalars[_b.str]
    allowed_positional_arguments: _b.int
    function_spec: FunctionSpec
    def __init__(self, *, concrete_function_name: _t.Any = ..., argument_keywords: _t.Any = ..., allowed_positional_arguments: _t.Any = ..., function_spec: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["concrete_function_name", "argument_keywords", "allowed_positional_arguments", "function_spec"]) -> _b.bool: ...

class SavedConcreteFunction(_Message):
    bound_inputs: _Scalars[_b.int]
    canonicalized_input_signature: StructuredValue
    output_signature: StructuredValue
    def __init__(self, *, bound_inputs: _t.Any = ..., canonicalized_input_signature: _t.Any = ..., output_signature: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["bound_inputs", "canonicalized_input_signature", "output_signature"]) -> _b.bool: ...

class SavedConstant(_Message):
    operation: _b.str
    def __init__(self, *, operation: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["operation"]) -> _b.bool: ...

class SavedFunction(_Message):
    concrete_functions: _Scalars[_b.str]
    function_spec: FunctionSpec
    def __init__(self, *, concrete_functions: _t.Any = ..., function_spec: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["concrete_functions", "function_spec"]) -> _b.bool: ...

class SavedModel(_Message):
    saved_model_schema_version: _b.int
    meta_graphs: _Messages[MetaGraphDef]
    def __init__(self, *, saved_model_schema_version: _t.Any = ..., meta_graphs: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["saved_model_schema_version", "meta_graphs"]) -> _b.bool: ...

class SavedObject(_Message):
    children: _Messages[TrackableObjectGraph.TrackableObject.ObjectReference]
    dependencies: _Messages[TrackableObjectGraph.TrackableObject.ObjectReference]
    slot_variables: _Messages[TrackableObjectGraph.TrackableObject.SlotVariableReference]
    user_object: SavedUserObject
    asset: SavedAsset
    function: SavedFunction
    variable: SavedVariable
    bare_concrete_function: SavedBareConcreteFunction
    constant: SavedConstant
    resource: SavedResource
    captured_tensor: CapturedTensor
    saveable_objects: _MessageMap[_b.str, SaveableObject]
    registered_name: _b.str
    serialized_user_proto: Any
    registered_saver: _b.str
    def __init__(self, *, children: _t.Any = ..., dependencies: _t.Any = ..., slot_variables: _t.Any = ..., user_object: _t.Any = ..., asset: _t.Any = ..., function: _t.Any = ..., variable: _t.Any = ..., bare_concrete_function: _t.Any = ..., constant: _t.Any = ..., resource: _t.Any = ..., captured_tensor: _t.Any = ..., saveable_objects: _t.Any = ..., registered_name: _t.Any = ..., serialized_user_proto: _t.Any = ..., registered_saver: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["children", "dependencies", "slot_variables", "user_object", "asset", "function", "variable", "bare_concrete_function", "constant", "resource", "captured_tensor", "saveable_objects", "registered_name", "serialized_user_proto", "registered_saver", "kind"]) -> _b.bool: ...

class SavedObjectGraph(_Message):
    nodes: _Messages[SavedObject]
    concrete_functions: _MessageMap[_b.str, SavedConcreteFunction]
    def __init__(self, *, nodes: _t.Any = ..., concrete_functions: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["nodes", "concrete_functions"]) -> _b.bool: ...

class SavedResource(_Message):
    device: _b.str
    def __init__(self, *, device: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["device"]) -> _b.bool: ...

class SavedSlice(_Message):
    name: _b.str
    slice: TensorSliceProto
    data: TensorProto
    def __init__(self, *, name: _t.Any = ..., slice: _t.Any = ..., data: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "slice", "data"]) -> _b.bool: ...

class SavedSliceMeta(_Message):
    name: _b.str
    shape: TensorShapeProto
    type: _b.int
    slice: _Messages[TensorSliceProto]
    def __init__(self, *, name: _t.Any = ..., shape: _t.Any = ..., type: _t.Any = ..., slice: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "shape", "type", "slice"]) -> _b.bool: ...

class SavedTensorSliceMeta(_Message):
    tensor: _Messages[SavedSliceMeta]
    versions: VersionDef
    def __init__(self, *, tensor: _t.Any = ..., versions: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["tensor", "versions"]) -> _b.bool: ...

class SavedTensorSlices(_Message):
    meta: SavedTensorSliceMeta
    data: SavedSlice
    def __init__(self, *, meta: _t.Any = ..., data: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["meta", "data"]) -> _b.bool: ...

class SavedUserObject(_Message):
    identifier: _b.str
    version: VersionDef
    metadata: _b.str
    def __init__(self, *, identifier: _t.Any = ..., version: _t.Any = ..., metadata: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["identifier", "version", "metadata"]) -> _b.bool: ...

class SavedVariable(_Message):
    dtype: _b.int
    shape: TensorShapeProto
    trainable: _b.bool
    synchronization: _b.int
    aggregation: _b.int
    name: _b.str
    device: _b.str
    experimental_distributed_variable_components: _Messages[SavedVariable]
    def __init__(self, *, dtype: _t.Any = ..., shape: _t.Any = ..., trainable: _t.Any = ..., synchronization: _t.Any = ..., aggregation: _t.Any = ..., name: _t.Any = ..., device: _t.Any = ..., experimental_distributed_variable_components: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["dtype", "shape", "trainable", "synchronization", "aggregation", "name", "device", "experimental_distributed_variable_components"]) -> _b.bool: ...

class SaverDef(_Message):
    filename_tensor_name: _b.str
    save_tensor_name: _b.str
    restore_op_name: _b.str
    max_to_keep: _b.int
    sharded: _b.bool
    keep_checkpoint_every_n_hours: _b.float
    version: _b.int
    def __init__(self, *, filename_tensor_name: _t.Any = ..., save_tensor_name: _t.Any = ..., restore_op_name: _t.Any = ..., max_to_keep: _t.Any = ..., sharded: _t.Any = ..., keep_checkpoint_every_n_hours: _t.Any = ..., version: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["filename_tensor_name", "save_tensor_name", "restore_op_name", "max_to_keep", "sharded", "keep_checkpoint_every_n_hours", "version"]) -> _b.bool: ...

class SerializedDType(_Message):
    datatype: _b.int
    def __init__(self, *, datatype: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["datatype"]) -> _b.bool: ...

class SessionLog(_Message):
    status: _b.int
    checkpoint_path: _b.str
    msg: _b.str
    def __init__(self, *, status: _t.Any = ..., checkpoint_path: _t.Any = ..., msg: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["status", "checkpoint_path", "msg"]) -> _b.bool: ...

class SignatureDef(_Message):
    inputs: _MessageMap[_b.str, TensorInfo]
    outputs: _MessageMap[_b.str, TensorInfo]
    method_name: _b.str
    defaults: _MessageMap[_b.str, TensorProto]
    def __init__(self, *, inputs: _t.Any = ..., outputs: _t.Any = ..., method_name: _t.Any = ..., defaults: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["inputs", "outputs", "method_name", "defaults"]) -> _b.bool: ...

class SourceMetadata(_Message):
    writer: _b.str
    def __init__(self, *, writer: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["writer"]) -> _b.bool: ...

class StringValue(_Message):
    value: _b.str
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class StructuredValue(_Message):
    none_value: NoneValue
    float64_value: _b.float
    int64_value: _b.int
    string_value: _b.str
    bool_value: _b.bool
    tensor_shape_value: TensorShapeProto
    tensor_dtype_value: _b.int
    tensor_spec_value: TensorSpecProto
    type_spec_value: TypeSpecProto
    bounded_tensor_spec_value: BoundedTensorSpecProto
    list_value: ListValue
    tuple_value: TupleValue
    dict_value: DictValue
    named_tuple_value: NamedTupleValue
    tensor_value: TensorProto
    numpy_value: TensorProto
    def __init__(self, *, none_value: _t.Any = ..., float64_value: _t.Any = ..., int64_value: _t.Any = ..., string_value: _t.Any = ..., bool_value: _t.Any = ..., tensor_shape_value: _t.Any = ..., tensor_dtype_value: _t.Any = ..., tensor_spec_value: _t.Any = ..., type_spec_value: _t.Any = ..., bounded_tensor_spec_value: _t.Any = ..., list_value: _t.Any = ..., tuple_value: _t.Any = ..., dict_value: _t.Any = ..., named_tuple_value: _t.Any = ..., tensor_value: _t.Any = ..., numpy_value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["none_value", "float64_value", "int64_value", "string_value", "bool_value", "tensor_shape_value", "tensor_dtype_value", "tensor_spec_value", "type_spec_value", "bounded_tensor_spec_value", "list_value", "tuple_value", "dict_value", "named_tuple_value", "tensor_value", "numpy_value", "kind"]) -> _b.bool: ...

class Summary(_Message):
    class Image(_Message):
        height: _b.int
        width: _b.int
        colorspace: _b.int
        encoded_image_string: _b.bytes
        def __init__(self, *, height: _t.Any = ..., width: _t.Any = ..., colorspace: _t.Any = ..., encoded_image_string: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["height", "width", "colorspace", "encoded_image_string"]) -> _b.bool: ...
    class Audio(_Message):
        sample_rate: _b.float
        num_channels: _b.int
        length_frames: _b.int
        encoded_audio_string: _b.bytes
        content_type: _b.str
        def __init__(self, *, sample_rate: _t.Any = ..., num_channels: _t.Any = ..., length_frames: _t.Any = ..., encoded_audio_string: _t.Any = ..., content_type: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["sample_rate", "num_channels", "length_frames", "encoded_audio_string", "content_type"]) -> _b.bool: ...
    class Value(_Message):
        node_name: _b.str
        tag: _b.str
        metadata: SummaryMetadata
        simple_value: _b.float
        obsolete_old_style_histogram: _b.bytes
        image: Summary.Image
        histo: HistogramProto
        audio: Summary.Audio
        tensor: TensorProto
        def __init__(self, *, node_name: _t.Any = ..., tag: _t.Any = ..., metadata: _t.Any = ..., simple_value: _t.Any = ..., obsolete_old_style_histogram: _t.Any = ..., image: _t.Any = ..., histo: _t.Any = ..., audio: _t.Any = ..., tensor: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["node_name", "tag", "metadata", "simple_value", "obsolete_old_style_histogram", "image", "histo", "audio", "tensor", "value"]) -> _b.bool: ...
    value: _Messages[Summary.Value]
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class SummaryDescription(_Message):
    type_hint: _b.str
    def __init__(self, *, type_hint: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["type_hint"]) -> _b.bool: ...

class SummaryMetadata(_Message):
    class PluginData(_Message):
        plugin_name: _b.str
        content: _b.bytes
        def __init__(self, *, plugin_name: _t.Any = ..., content: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["plugin_name", "content"]) -> _b.bool: ...
    plugin_data: SummaryMetadata.PluginData
    display_name: _b.str
    summary_description: _b.str
    data_class: _b.int
    def __init__(self, *, plugin_data: _t.Any = ..., display_name: _t.Any = ..., summary_description: _t.Any = ..., data_class: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["plugin_data", "display_name", "summary_description", "data_class"]) -> _b.bool: ...

class TaggedRunMetadata(_Message):
    tag: _b.str
    run_metadata: _b.bytes
    def __init__(self, *, tag: _t.Any = ..., run_metadata: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["tag", "run_metadata"]) -> _b.bool: ...

class TensorInfo(_Message):
    class CooSparse(_Message):
        values_tensor_name: _b.str
        indices_tensor_name: _b.str
        dense_shape_tensor_name: _b.str
        def __init__(self, *, values_tensor_name: _t.Any = ..., indices_tensor_name: _t.Any = ..., dense_shape_tensor_name: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name"]) -> _b.bool: ...
    class CompositeTensor(_Message):
        type_spec: TypeSpecProto
        components: _Messages[TensorInfo]
        def __init__(self, *, type_spec: _t.Any = ..., components: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["type_spec", "components"]) -> _b.bool: ...
    name: _b.str
    coo_sparse: TensorInfo.CooSparse
    composite_tensor: TensorInfo.CompositeTensor
    dtype: _b.int
    tensor_shape: TensorShapeProto
    def __init__(self, *, name: _t.Any = ..., coo_sparse: _t.Any = ..., composite_tensor: _t.Any = ..., dtype: _t.Any = ..., tensor_shape: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "coo_sparse", "composite_tensor", "dtype", "tensor_shape", "encoding"]) -> _b.bool: ...

class TensorProto(_Message):
    dtype: _b.int
    tensor_shape: TensorShapeProto
    version_number: _b.int
    tensor_content: _b.bytes
    half_val: _Scalars[_b.int]
    float_val: _Scalars[_b.float]
    double_val: _Scalars[_b.float]
    int_val: _Scalars[_b.int]
    string_val: _Scalars[_b.bytes]
    scomplex_val: _Scalars[_b.float]
    int64_val: _Scalars[_b.int]
    bool_val: _Scalars[_b.bool]
    dcomplex_val: _Scalars[_b.float]
    resource_handle_val: _Messages[ResourceHandleProto]
    variant_val: _Messages[VariantTensorDataProto]
    uint32_val: _Scalars[_b.int]
    uint64_val: _Scalars[_b.int]
    float8_val: _b.bytes
    def __init__(self, *, dtype: _t.Any = ..., tensor_shape: _t.Any = ..., version_number: _t.Any = ..., tensor_content: _t.Any = ..., half_val: _t.Any = ..., float_val: _t.Any = ..., double_val: _t.Any = ..., int_val: _t.Any = ..., string_val: _t.Any = ..., scomplex_val: _t.Any = ..., int64_val: _t.Any = ..., bool_val: _t.Any = ..., dcomplex_val: _t.Any = ..., resource_handle_val: _t.Any = ..., variant_val: _t.Any = ..., uint32_val: _t.Any = ..., uint64_val: _t.Any = ..., float8_val: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["dtype", "tensor_shape", "version_number", "tensor_content", "half_val", "float_val", "double_val", "int_val", "string_val", "scomplex_val", "int64_val", "bool_val", "dcomplex_val", "resource_handle_val", "variant_val", "uint32_val", "uint64_val", "float8_val"]) -> _b.bool: ...

class TensorShapeProto(_Message):
    class Dim(_Message):
        size: _b.int
        name: _b.str
        def __init__(self, *, size: _t.Any = ..., name: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["size", "name"]) -> _b.bool: ...
    dim: _Messages[TensorShapeProto.Dim]
    unknown_rank: _b.bool
    def __init__(self, *, dim: _t.Any = ..., unknown_rank: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["dim", "unknown_rank"]) -> _b.bool: ...

class TensorSliceProto(_Message):
    class Extent(_Message):
        start: _b.int
        length: _b.int
        def __init__(self, *, start: _t.Any = ..., length: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["start", "length", "has_length_hack"]) -> _b.bool: ...
    extent: _Messages[TensorSliceProto.Extent]
    def __init__(self, *, extent: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["extent"]) -> _b.bool: ...

class TensorSpecProto(_Message):
    name: _b.str
    shape: TensorShapeProto
    dtype: _b.int
    def __init__(self, *, name: _t.Any = ..., shape: _t.Any = ..., dtype: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["name", "shape", "dtype"]) -> _b.bool: ...

class TrackableObjectGraph(_Message):
    class TrackableObject(_Message):
        class ObjectReference(_Message):
            node_id: _b.int
            local_name: _b.str
            def __init__(self, *, node_id: _t.Any = ..., local_name: _t.Any = ...) -> None: ...
            def HasField(self, field_name: _t.Literal["node_id", "local_name"]) -> _b.bool: ...
        class SerializedTensor(_Message):
            name: _b.str
            full_name: _b.str
            checkpoint_key: _b.str
            def __init__(self, *, name: _t.Any = ..., full_name: _t.Any = ..., checkpoint_key: _t.Any = ...) -> None: ...
            def HasField(self, field_name: _t.Literal["name", "full_name", "checkpoint_key"]) -> _b.bool: ...
        class SlotVariableReference(_Message):
            original_variable_node_id: _b.int
            slot_name: _b.str
            slot_variable_node_id: _b.int
            def __init__(self, *, original_variable_node_id: _t.Any = ..., slot_name: _t.Any = ..., slot_variable_node_id: _t.Any = ...) -> None: ...
            def HasField(self, field_name: _t.Literal["original_variable_node_id", "slot_name", "slot_variable_node_id"]) -> _b.bool: ...
        children: _Messages[TrackableObjectGraph.TrackableObject.ObjectReference]
        attributes: _Messages[TrackableObjectGraph.TrackableObject.SerializedTensor]
        slot_variables: _Messages[TrackableObjectGraph.TrackableObject.SlotVariableReference]
        registered_saver: RegisteredSaver
        has_checkpoint_values: BoolValue
        def __init__(self, *, children: _t.Any = ..., attributes: _t.Any = ..., slot_variables: _t.Any = ..., registered_saver: _t.Any = ..., has_checkpoint_values: _t.Any = ...) -> None: ...
        def HasField(self, field_name: _t.Literal["children", "attributes", "slot_variables", "registered_saver", "has_checkpoint_values"]) -> _b.bool: ...
    nodes: _Messages[TrackableObjectGraph.TrackableObject]
    def __init__(self, *, nodes: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["nodes"]) -> _b.bool: ...

class TupleValue(_Message):
    values: _Messages[StructuredValue]
    def __init__(self, *, values: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["values"]) -> _b.bool: ...

class TypeSpecProto(_Message):
    type_spec_class: _b.int
    type_state: StructuredValue
    type_spec_class_name: _b.str
    num_flat_components: _b.int
    def __init__(self, *, type_spec_class: _t.Any = ..., type_state: _t.Any = ..., type_spec_class_name: _t.Any = ..., num_flat_components: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["type_spec_class", "type_state", "type_spec_class_name", "num_flat_components"]) -> _b.bool: ...

class UInt32Value(_Message):
    value: _b.int
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class UInt64Value(_Message):
    value: _b.int
    def __init__(self, *, value: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["value"]) -> _b.bool: ...

class ValuesDef(_Message):
    values: _Scalars[_b.str]
    external_values: _ScalarMap[_b.str, _b.str]
    def __init__(self, *, values: _t.Any = ..., external_values: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["values", "external_values"]) -> _b.bool: ...

class VariableDef(_Message):
    variable_name: _b.str
    initial_value_name: _b.str
    initializer_name: _b.str
    snapshot_name: _b.str
    save_slice_info_def: SaveSliceInfoDef
    is_resource: _b.bool
    trainable: _b.bool
    synchronization: _b.int
    aggregation: _b.int
    def __init__(self, *, variable_name: _t.Any = ..., initial_value_name: _t.Any = ..., initializer_name: _t.Any = ..., snapshot_name: _t.Any = ..., save_slice_info_def: _t.Any = ..., is_resource: _t.Any = ..., trainable: _t.Any = ..., synchronization: _t.Any = ..., aggregation: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["variable_name", "initial_value_name", "initializer_name", "snapshot_name", "save_slice_info_def", "is_resource", "trainable", "synchronization", "aggregation"]) -> _b.bool: ...

class VariantTensorDataProto(_Message):
    type_name: _b.str
    metadata: _b.bytes
    tensors: _Messages[TensorProto]
    def __init__(self, *, type_name: _t.Any = ..., metadata: _t.Any = ..., tensors: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["type_name", "metadata", "tensors"]) -> _b.bool: ...

class VersionDef(_Message):
    producer: _b.int
    min_consumer: _b.int
    bad_consumers: _Scalars[_b.int]
    def __init__(self, *, producer: _t.Any = ..., min_consumer: _t.Any = ..., bad_consumers: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["producer", "min_consumer", "bad_consumers"]) -> _b.bool: ...

class WatchdogConfig(_Message):
    timeout_ms: _b.int
    def __init__(self, *, timeout_ms: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["timeout_ms"]) -> _b.bool: ...

class WhileContextDef(_Message):
    context_name: _b.str
    parallel_iterations: _b.int
    back_prop: _b.bool
    swap_memory: _b.bool
    pivot_name: _b.str
    pivot_for_pred_name: _b.str
    pivot_for_body_name: _b.str
    loop_exit_names: _Scalars[_b.str]
    loop_enter_names: _Scalars[_b.str]
    values_def: ValuesDef
    maximum_iterations_name: _b.str
    nested_contexts: _Messages[ControlFlowContextDef]
    def __init__(self, *, context_name: _t.Any = ..., parallel_iterations: _t.Any = ..., back_prop: _t.Any = ..., swap_memory: _t.Any = ..., pivot_name: _t.Any = ..., pivot_for_pred_name: _t.Any = ..., pivot_for_body_name: _t.Any = ..., loop_exit_names: _t.Any = ..., loop_enter_names: _t.Any = ..., values_def: _t.Any = ..., maximum_iterations_name: _t.Any = ..., nested_contexts: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["context_name", "parallel_iterations", "back_prop", "swap_memory", "pivot_name", "pivot_for_pred_name", "pivot_for_body_name", "loop_exit_names", "loop_enter_names", "values_def", "maximum_iterations_name", "nested_contexts"]) -> _b.bool: ...

class WorkerHeartbeatRequest(_Message):
    shutdown_mode: _b.int
    watchdog_config: WatchdogConfig
    exit_code: RequestedExitCode
    def __init__(self, *, shutdown_mode: _t.Any = ..., watchdog_config: _t.Any = ..., exit_code: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["shutdown_mode", "watchdog_config", "exit_code"]) -> _b.bool: ...

class WorkerHeartbeatResponse(_Message):
    health_status: _b.int
    worker_log: _Messages[Event]
    hostname: _b.str
    def __init__(self, *, health_status: _t.Any = ..., worker_log: _t.Any = ..., hostname: _t.Any = ...) -> None: ...
    def HasField(self, field_name: _t.Literal["health_status", "worker_log", "hostname"]) -> _b.bool: ...
