"""Writes ckptscope/formats/port_schemas.json: the field numbers and enums of ONNX and TFLite.

Run it in an environment with the newest onnx and TensorFlow.
"""

import json
import re
from pathlib import Path

OUTPUT = Path(__file__).resolve().parent.parent / "ckptscope" / "formats" / "port_schemas.json"
MESSAGES = (
    "ModelProto", "GraphProto", "FunctionProto", "NodeProto", "AttributeProto", "TensorProto", "StringStringEntryProto",
    "ValueInfoProto", "TypeProto", "TypeProto.Tensor", "TensorShapeProto", "TensorShapeProto.Dimension",
)  # fmt: skip
TABLES = ("Model", "SubGraph", "Tensor", "Buffer", "Operator", "OperatorCode", "QuantizationParameters")


def onnx_schema():
    import onnx

    find = onnx.ModelProto.DESCRIPTOR.file.pool.FindMessageTypeByName
    schema = {name: {field.name: field.number for field in find(f"onnx.{name}").fields} for name in MESSAGES}
    return {**schema, "DataType": dict(onnx.TensorProto.DataType.items())}


class SlotRecorder:
    """Stands in for a flatbuffer builder, to learn which slot a generated function fills."""

    def __getattr__(self, _):
        return lambda slot, *_: setattr(self, "slot", slot)


def tflite_schema():
    from tensorflow.lite.python import schema_py_generated as generated

    schema = {table: {} for table in TABLES}
    for name, function in vars(generated).items():
        table, _, field = name.partition("Add")
        if table in schema and field:
            function(recorder := SlotRecorder(), 0)
            schema[table][re.sub(r"(?<=.)(?=[A-Z])", "_", field).lower()] = recorder.slot
    for enum in ("TensorType", "BuiltinOperator"):
        schema[enum] = {name: number for name, number in vars(getattr(generated, enum)).items() if name[0] != "_"}
    return schema


if __name__ == "__main__":
    OUTPUT.write_text(json.dumps({"onnx": onnx_schema(), "tflite": tflite_schema()}, indent=0) + "\n")
